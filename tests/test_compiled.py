"""Programs under torch.compile: faults that eager mode lacks, and what may not pass."""

import sys
from pathlib import Path

import pytest

from torchconform.base.errors import UserError
from torchconform.builds.remote import TaskFailed, Worker
from torchconform.checks import catalogue
from torchconform.gate.modelled.section import ModelledOperation
from torchconform.judge.compiled.plan import Plan
from torchconform.judge.compiled.prediction import predict
from torchconform.reference.core.parse import parse
from torchconform.registry import built_in
from torchconform.reports.results import Selection
from torchconform.search.trial import attempt
from torchconform.spec.bench import Bench

ASKED = Selection(mode="aot_eager", profile="quick")


@pytest.fixture(scope="module")
def miscompiling(tmp_path_factory):
    choice = tmp_path_factory.mktemp("fault") / "name"
    choice.touch()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(Path(__file__).with_name("faults")))
        patch.setenv("FAULT", str(choice))
        worker = Worker(sys.executable, preload=["miscompiled"], mode="aot_eager")

    def choose(fault):
        choice.write_text(fault)
        worker.discard()
        return Bench(worker, ASKED, built_in())

    with worker:
        yield choose


@pytest.mark.parametrize(
    ("fault", "outcome", "rule"),
    [
        ("", "passed", None),
        ("break", "unsupported", None),
        ("alias", "failed", "neg.returns-copy"),
        ("mutation", "failed", "neg.keeps-inputs"),
    ],
)
def test_sharing_mutation_and_a_fall_back_are_seen(miscompiling, fault, outcome, rule):
    trial = attempt(miscompiling(fault), parse("torch.neg(counting(2, 3).t())"), 60)
    assert (trial.ruling.outcome, trial.failure and trial.failure.rule.id) == (outcome, rule)


def test_a_finding_has_a_reproducer_that_tells_broken_from_sound(miscompiling):
    bench = miscompiling("value")
    found = catalogue.checks(built_in())["neg"].run(bench).findings
    wrong = next(each for each in found if (each.rule, each.known) == ("neg.values", False))
    with pytest.raises(TaskFailed, match="AssertionError"):
        bench.worker.ask("scripts.run", 60, source=wrong.script)
    miscompiling("").worker.ask("scripts.run", 60, source=wrong.script)


def test_the_gate_sees_a_regression_of_the_compiler(miscompiling):
    section = ModelledOperation(built_in().operations["neg"])
    measured = section.measure(miscompiling(""))
    changes = section.compare(measured, miscompiling("value"), None).changes
    assert {change.kind for change in changes} == {"regression"}
    assert all("torch.compile(program" in change.script for change in changes)


def test_what_inductor_compiles_only_in_pieces_is_unsupported():
    with Worker(sys.executable, mode="inductor") as worker:
        bench = Bench(worker, Selection(mode="inductor"), built_in())
        if not bench.is_among("<2.14"):
            pytest.skip("later releases compile this in one graph")
        assert (
            attempt(bench, parse("counting(2).take(tensor(0))"), 60).ruling.outcome == "unsupported"
        )


def test_a_compiler_that_is_switched_off_is_no_pass(monkeypatch):
    monkeypatch.setenv("TORCHDYNAMO_DISABLE", "1")
    with pytest.raises(UserError, match="without compiling"):
        Worker(sys.executable, mode="aot_eager")


def test_only_what_no_step_reads_is_returned_and_layouts_stay_outside():
    plan = Plan.of(parse("x = counting(4)\nx.as_strided((2,), (1,), 1).add_(1)\n(x * 2).sum()"))
    assert (plan.arguments, plan.results) == (["x0", "y0"], ["y1", "y3"])


@pytest.mark.parametrize(
    ("text", "judged"),
    [
        ("(counting(3) * 2).sum()", True),
        ("counting(3).exp().sum()", False),  # the sum builds on rounding
        ("(tensor([1.0], dtype=torch.float16) / 3) * 3", False),  # which a compiler may skip
        ("(counting(2, 3).t() * 2).stride()", False),
        ("torch.cat([counting(2), counting(2, 2)])", False),
    ],
)
def test_a_program_that_builds_on_an_open_choice_is_not_judged(text, judged):
    assert bool(predict(parse(text), "cpu")) == judged
