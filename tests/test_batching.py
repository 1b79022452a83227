"""Cases go to the worker several at a time, and each must still get its own outcome."""

import sys
from pathlib import Path

import pytest

from torchconform.builds.remote import Worker
from torchconform.reference.core.parse import parse
from torchconform.registry import built_in
from torchconform.reports.results import Selection
from torchconform.search.batching import AT_ONCE, Batcher
from torchconform.spec.bench import Bench

PID = "from os import getpid as outcome"


@pytest.fixture
def bench(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).with_name("faults")))
    monkeypatch.setenv("BROKEN", "abort")  # on a cat of one tensor
    with Worker(sys.executable, preload=["broken"]) as worker:
        yield Bench(worker, Selection(), built_in())


def test_a_crash_or_an_error_belongs_to_its_own_case(bench):
    texts = {
        "crash": "torch.cat([counting({0})])",
        "error": "torch.cat([counting({0}), counting(1, 1)]).neg()",
        "fine": "torch.cat([counting({0}), counting(0)]).neg()",
    }
    kinds = ["fine", "crash", "crash", "error", "fine", "fine", "error"] * (AT_ONCE // 4)
    cases = [parse(texts[kind].format(k + 1)) for k, kind in enumerate(kinds)]
    outcomes = [
        "crash" if seen.death else "error" if seen.snapshots[-1].error else seen.snapshots[1]
        for seen in Batcher(bench).observe_each(cases)
    ]
    assert [each if isinstance(each, str) else each.tensors["y1"].shape for each in outcomes] == [
        (k + 1,) if kind == "fine" else kind for k, kind in enumerate(kinds)
    ]


def test_no_case_follows_one_that_is_known_to_damage_memory_in_its_worker(bench):
    known = next(
        each for each in built_in().divergences if each.corrupts and each.applies_to(bench)
    )
    batcher, pids = Batcher(bench), []
    for text in ("counting(2).neg()", "counting(2).neg()", known.reproducer):
        batcher.observe(parse(text))
        pids.append(bench.worker.ask("scripts.outcome", 60, source=PID))
    assert pids[0] == pids[1] != pids[2]
