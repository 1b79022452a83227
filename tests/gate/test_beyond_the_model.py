"""The sections on streams, names and saved files. A preloaded module makes the new build differ."""

import sys

import numpy as np
import pytest

from torchconform.base.errors import UserError
from torchconform.builds.remote import Worker
from torchconform.gate import names, saved, streams
from torchconform.gate.draws import DRAWS
from torchconform.registry import built_in
from torchconform.reports.results import Selection
from torchconform.scripts.setup import Setup
from torchconform.spec.bench import Bench

UPGRADE = """
import os, sys, torch
import torch.nn.functional as F

rand, randperm, load = torch.rand, torch.randperm, torch.load
torch.rand = lambda *a, **k: rand(*a, **k).nextafter(torch.tensor(2, dtype=k["dtype"]))
torch.randperm = lambda *a, **k: randperm(*a, **k).flip(0)
poisson = torch.poisson
torch.poisson = lambda rates: (poisson(rates), rand(1))[0]
F.rrelu = lambda *a, **k: os._exit(7)

del F.celu, F.math, F.Optional
F.leaky_relu = lambda input, negative_slope=0.2, inplace=False: input
F.relu6 = lambda input: input
F.elu = lambda input, **options: input
del torch.nn.utils.rnn

def lossy(file, **options):
    assert options in ({}, {"weights_only": True})
    value = load(file, **options)
    return value.float() if getattr(value, "dtype", None) == torch.float64 else value

torch.load = lossy
torch.optim.SGD.load_state_dict = lambda self, state: None
"""
SECTIONS = [streams.RandomStreams(), names.PublicNames(), saved.SavedFiles()]


@pytest.fixture(scope="module")
def old():
    with Worker(sys.executable) as worker:
        yield Bench(worker, Selection(), built_in())


@pytest.fixture(scope="module")
def upgrade(tmp_path_factory):
    folder = tmp_path_factory.mktemp("upgrade")
    (folder / "upgrade.py").write_text(UPGRADE)
    return str(folder)


@pytest.fixture(scope="module")
def new(upgrade):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", upgrade)
        worker = Worker(sys.executable, preload=["upgrade"])
    with worker:
        yield Bench(worker, Selection(), built_in())


@pytest.fixture
def compare(old, new, upgrade, run_script):
    """Also checks that each reproducer passes on old and fails on new."""

    def run(section):
        comparison = section.compare(section.measure(old), new, None)
        for change in comparison.changes:
            assert (
                run_script(change.script, fresh=change is comparison.changes[0]).ending == "passes"
            )
            ran = run_script(change.script, "upgrade", PYTHONPATH=upgrade)
            assert ran.ending == ("exit 7" if change.op == "rrelu" else "AssertionError"), (
                ran.stderr
            )
        return comparison

    return run


@pytest.mark.parametrize("section", SECTIONS, ids=lambda section: section.name)
def test_a_build_against_itself_has_no_change(section, old):
    found = section.compare(section.measure(old), old, old)
    assert (found.changes, found.rounding, found.incomplete, found.not_tested) == ([], [], [], [])


@pytest.mark.parametrize("section", SECTIONS, ids=lambda section: section.name)
def test_a_damaged_measurement_is_refused(section, old):
    with pytest.raises(UserError, match="damaged"):
        section.compare(b"not a measurement", old, None)


def test_other_numbers_other_consumption_a_crash_and_rounding_are_told_apart(compare, monkeypatch):
    draws = {op: DRAWS[op][:2] for op in ("rand", "randn", "randperm", "rrelu", "poisson")}
    monkeypatch.setattr(streams, "DRAWS", draws)
    found = compare(streams.RandomStreams())
    kinds = {change.op: change.kind for change in found.changes}
    assert kinds == {"randperm": "random", "poisson": "random", "rrelu": "regression"}
    assert [(each.op, each.cases) for each in found.rounding] == [("rand", 2)]
    assert found.streams == 7


@pytest.mark.parametrize(
    ("epsilon", "element", "gap", "is_rounding"),
    [
        (2.0**-23, 0, 20, True),  # as between the AVX2 and the plain kernel of randn
        (2.0**-23, 0, 80, False),  # though that is under one ulp of the tail
        (2.0**-23, -1, 15 * 500, True),
        (2.0**-23, -1, 17 * 500, False),
        (2.0**-52, 0, 80, False),
        (2.0**-10, 0, 2, True),
        (2.0**-10, 0, 3, False),
    ],
)
def test_how_far_rounding_moves_a_draw(epsilon, element, gap, is_rounding):
    values = np.array([0.0] * 499 + [500.0])  # of mean size 1
    old = streams.Stream(values.tobytes(), epsilon, [])
    values[element] += gap * epsilon
    ulps = old.ulps_from(streams.Stream(values.tobytes(), epsilon, []))
    assert (ulps.max() <= old.allowed_ulps) == is_rounding


def test_a_crash_of_the_old_build_leaves_the_gate_incomplete(old, new, monkeypatch):
    monkeypatch.setattr(streams, "DRAWS", {op: DRAWS[op][:1] for op in ("randn", "rrelu")})
    section = streams.RandomStreams()
    [reason] = section.compare(section.measure(new), old, None).incomplete
    assert "rrelu" in reason


def test_only_a_modules_own_names_count(compare, monkeypatch):
    monkeypatch.setattr(names, "NAMESPACES", ["torch.nn.functional", "torch.nn.utils.rnn"])
    found = compare(names.PublicNames())
    assert sorted((change.kind, change.call) for change in found.changes) == [
        ("behaviour", "torch.nn.functional.leaky_relu(negative_slope)"),
        ("regression", "torch.nn.functional.celu"),
        ("regression", "torch.nn.functional.relu6(inplace)"),
    ]


def test_a_groups_id_changes_with_its_members():
    gone = [names.NameDifference(f"torch.{name}", None, "present", "absent") for name in "ab"]
    assert (
        names._change("torch", gone, Setup()).id == names._change("torch", gone[::-1], Setup()).id
    )
    assert names._change("torch", gone, Setup()).id != names._change("torch", gone[:1], Setup()).id


def test_other_contents_and_a_dropped_optimiser_state_are_regressions(compare):
    found = compare(saved.SavedFiles())
    assert [(change.kind, change.message.rpartition(": ")[2]) for change in found.changes] == [
        ("regression", "float64"),
        ("regression", "SGD"),
    ]


def test_a_default_of_load_that_refuses_more_is_a_regression(old, tmp_path, monkeypatch):
    (tmp_path / "lenient.py").write_text(
        "import functools, torch\ntorch.load = functools.partial(torch.load, weights_only=False)"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    section = saved.SavedFiles()
    with Worker(sys.executable, preload=["lenient"]) as worker:
        [change] = section.compare(
            section.measure(Bench(worker, Selection(), built_in())), old, None
        ).changes
    assert (change.op, change.kind, "by default" in change.message) == ("load", "regression", True)
