"""A seed fixes the cases, and the patches of Hypothesis that see to it reach no other test."""

import importlib
from random import Random

import hypothesis
import pytest
from hypothesis import strategies as st
from hypothesis.internal.conjecture import engine, providers

from torchconform.base.errors import UserError
from torchconform.reference.core.source import step_lines
from torchconform.registry import built_in
from torchconform.search.generation import explore


def fingerprint(case):
    return (*step_lines(case), *((x.shape, x.strides, x.dtype.name, x.data) for x in case.inputs))


def drawn():
    variants = []
    explore(built_in().operations["cat"].generator.examples(), 0, 20, variants.extend)
    return variants


def drawn_in_a_users_test(strategy):
    found = []

    @hypothesis.seed(0)
    @hypothesis.settings(max_examples=300, database=None, deadline=None)
    @hypothesis.given(strategy)
    def test(example):
        found.append(example)

    test()
    return found


@pytest.fixture
def plant(tmp_path, monkeypatch):
    """Imports a module with constants that fit the 32 bytes which cases are drawn from."""

    def plant():
        name, random = f"constants_of_{tmp_path.name}", Random(tmp_path.name)
        constants = [random.randbytes(32) for _ in range(20)]
        (tmp_path / f"{name}.py").write_text(f"KEYS = {constants}")
        monkeypatch.syspath_prepend(tmp_path)
        importlib.import_module(name)
        return set(constants)

    return plant


def test_neither_an_import_nor_a_users_test_changes_the_cases(plant):
    before = [fingerprint(case) for case, _ in drawn()]
    plant()
    drawn_in_a_users_test(st.binary(min_size=32, max_size=32))
    assert [fingerprint(case) for case, _ in drawn()] == before


def test_a_users_test_still_gets_local_constants(plant):
    planted = plant()
    drawn()
    assert planted & set(drawn_in_a_users_test(st.binary(min_size=32, max_size=32)))


def test_no_example_is_a_mutation_of_another_but_in_a_users_test():
    def share_of_repeats(pairs):
        keys = [key for pair in pairs for key in pair]
        return 1 - len(set(keys)) / len(keys)

    pairs, ours = st.tuples(*[st.binary(min_size=31, max_size=31)] * 2), []
    explore(pairs, 0, 300, ours.append)
    assert share_of_repeats(ours) < 0.2 < share_of_repeats(drawn_in_a_users_test(pairs))


def test_few_cases_are_repeats():
    cases = [fingerprint(case) for case, _ in drawn()]
    assert len(set(cases)) > 0.85 * len(cases)


@pytest.mark.parametrize(
    ("owner", "name"),
    [
        (providers, "_get_local_constants"),
        (providers, "CONSTANTS_CACHE"),
        (engine.ConjectureRunner, "generate_mutations_from"),
    ],
)
def test_a_hypothesis_that_lacks_a_patched_name_is_refused(owner, name, monkeypatch):
    monkeypatch.delattr(owner, name)
    with pytest.raises(UserError, match=f"Hypothesis {hypothesis.__version__} lacks .*{name}"):
        drawn()


def test_the_decisions_behind_a_case_give_it_again():
    for case, decisions in drawn():
        again, _ = built_in().operations["cat"].generator.replay(decisions)
        assert fingerprint(again) == fingerprint(case)
