"""The table of models and each registry are whole from the start, and never change."""

import runpy
import subprocess
import sys

import pytest

from torchconform.base.errors import UserError
from torchconform.checks import catalogue
from torchconform.gate.modelled.recipes import Recipe
from torchconform.reference.core import pointwise, semantics
from torchconform.reference.core.program import Program
from torchconform.reference.core.source import step_lines
from torchconform.registry import built_in, load


@pytest.fixture
def declaring(tmp_path, monkeypatch):
    """Writes a module that declares `library.scale`, and gives its path."""
    monkeypatch.syspath_prepend(tmp_path)

    def write(module, name, value=1):
        (path := tmp_path / f"{module}.py").write_text(
            "from torchconform import declare\n"
            "@declare('library.scale', dtypes=['float64'])\n"
            f"def {name}(x): return x * 0 + {value}"
        )
        return str(path)

    return write


def test_the_models_are_there_whatever_was_imported():
    program = """if True:
        from torchconform.reference.core.case import step
        assert step("Tensor.half").model.op == "half"
    """
    subprocess.run([sys.executable, "-c", program], check=True)


def test_every_model_that_a_family_defines_is_in_the_table(monkeypatch):
    """One whose name is bound again, or that no name holds, would be missed."""
    table, defined = semantics.built_in_models(), []

    def noting(spellings, **_):
        defined.extend(spellings.split())
        return lambda function: function

    for module in (semantics, pointwise):
        monkeypatch.setattr(module, "models", noting)
    for _, family in semantics.modules_in("torchconform.reference"):
        runpy.run_path(family.__file__)
    assert sorted(defined) == sorted(table)


def test_nothing_can_be_added_to_a_registry():
    registry = built_in()
    tables = registry.families, registry.operations, registry.models, catalogue.checks(registry)
    for table in (*tables, registry.own, semantics.built_in_models()):
        with pytest.raises(TypeError):
            table["more"] = None


def test_two_registries_do_not_see_each_others_operations(declaring):
    first, second = load([declaring("a", "two", 2)]), load([declaring("b", "three", 3)])
    for registry, name, other, value in [(first, "two", "three", 2), (second, "three", "two", 3)]:
        assert registry.operations.keys() - built_in().operations.keys() == {name}
        assert [check.name for check in catalogue.select(registry, ["scale"])] == [name]
        with pytest.raises(UserError, match=other):
            catalogue.select(registry, [other])
        witness = registry.operations[name].witnesses[0]
        stored = Recipe.of(witness).case(registry.own)
        for case in (witness, stored):
            assert step_lines(case) == ["import library\ny0 = library.scale(x0)"]
            assert value in Program().run(case.steps[0]).values
        with pytest.raises(ValueError, match="no operation takes"):
            Recipe.of(witness).case()
    assert "library.scale" not in built_in().models
    assert not {"two", "three"} & load([]).operations.keys()


def test_one_registry_has_a_name_and_a_function_once(declaring):
    first = declaring("a", "one")
    assert len(load([first, first]).own) == 1
    with pytest.raises(UserError, match=r"b\.py:2: the name one is taken"):
        load([first, declaring("b", "one")])
    with pytest.raises(UserError, match=r"c\.py:2: library\.scale has a model already: one"):
        load([first, declaring("c", "other")])
    assert list(load([first]).own) == ["library.scale"]


def test_a_user_s_operation_takes_the_place_of_ours_of_its_name_or_function(tmp_path):
    (path := tmp_path / "mine.py").write_text(
        "from torchconform import declare\n"
        "@declare('library.silu')\ndef silu(x): return x\n"
        "@declare('torch.nn.functional.mish')\ndef my_mish(x): return x"
    )
    registry = load([str(path)])
    [check] = catalogue.select(registry, ["silu"])
    assert check.operation.own and not registry.reproduced_by(check.operation)
    assert built_in().operations.keys() - registry.operations.keys() == {"mish"}
    assert "F.silu" not in registry.models and registry.models["F.mish"].op == "my_mish"
