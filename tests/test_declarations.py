"""What every operation's declaration must satisfy."""

import sys

import pytest

from torchconform.builds.remote import Worker
from torchconform.reference.core.parse import parse
from torchconform.reference.core.source import step_lines
from torchconform.registry import built_in
from torchconform.reports.results import Selection
from torchconform.search.trial import attempt
from torchconform.spec.bench import Bench


@pytest.fixture(scope="module")
def bench():
    with Worker(sys.executable) as worker:
        yield Bench(worker, Selection(), built_in())


def test_every_model_is_declared():
    declared = set(built_in().operations)
    assert {model.op for model in built_in().models.values()} <= declared


def test_the_witnesses_exercise_every_rule(bench):
    unwitnessed = []
    for name, operation in built_in().operations.items():
        rulings = [attempt(bench, case, 60).ruling for case in operation.witnesses]
        judged = {pair for ruling in rulings for pair in ruling.judged}
        for context in bench.contexts_among(operation.rules.values()):
            ruling = attempt(bench, operation.witness_in(context), 60).ruling
            judged |= {(name, context)} if ruling.outcome == "unsupported" else ruling.judged
        unwitnessed += [
            rule.id
            for aspect, rule in operation.rules.items()
            if bench.holds(rule)
            and not (judged if not operation.spellings else (name, aspect) in judged)
        ]
    assert unwitnessed == []


def test_every_divergence_names_real_rules_and_has_a_reproducer():
    rules = {
        rule.id for operation in built_in().operations.values() for rule in operation.rules.values()
    }
    assert len({known.id for known in built_in().divergences}) == len(built_in().divergences)
    for known in built_in().divergences:
        assert set(known.rules) <= rules, known.id
        assert step_lines(parse(known.reproducer)), known.id


@pytest.mark.parametrize(("shift", "counts"), [(2, True), (-1, False)])
def test_values_that_the_docs_leave_open_do_not_count_as_judged(bench, shift, counts):
    ruling = attempt(bench, parse(f"tensor([1, 2]) << tensor([{shift}, {shift}])"), 60).ruling
    assert ruling.outcome == "passed"
    assert any(aspect == "values" for _, aspect in ruling.judged) == counts
