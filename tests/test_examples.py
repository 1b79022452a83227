from dataclasses import replace
from pathlib import Path

import pytest
from click.testing import CliRunner

from torchconform.checks import catalogue
from torchconform.checks.examples.misconceptions import MISCONCEPTIONS
from torchconform.checks.examples.worked import EXAMPLES, REFUSED
from torchconform.cli.main import main
from torchconform.registry import built_in


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.op)
def test_the_model_gives_the_stated_answer_and_no_other(example):
    assert example.op in catalogue.checks(built_in())
    assert example.holds_in_model()
    assert not replace(
        example, answer=-7 if example.answer == REFUSED else REFUSED
    ).holds_in_model()
    assert not replace(example, answer=(99,)).holds_in_model()


def test_every_misconception_is_tied_to_a_rule():
    rules = {rule.id for check in catalogue.checks(built_in()).values() for rule in check.rules}
    assert {each.rule for each in MISCONCEPTIONS} - rules == set()


def test_a_counterexample_is_its_own_reproducer(run_script):
    [source] = [each.script for each in MISCONCEPTIONS if each.rule == "cat.accepts-valid"]
    assert run_script(source, fresh=True).ending == "passes"
    faults = str(Path(__file__).with_name("faults"))
    ran = run_script(source, "broken", PYTHONPATH=faults, BROKEN="strict")
    assert (ran.ending, ran.line) == ("RuntimeError", source.splitlines()[-1])


def test_explain_shows_every_check():
    listed = CliRunner().invoke(main, ["explain"]).output.split()
    for name, check in catalogue.checks(built_in()).items():
        assert name in listed
        shown = CliRunner().invoke(main, ["explain", name], catch_exceptions=False).output
        assert all(rule.id in shown and rule.docs in shown for rule in check.rules)


def test_explain_shows_misconceptions_and_divergences():
    shown = CliRunner().invoke(main, ["explain", "cat"]).output
    assert "vectors take only dim 0" in shown
    assert "cat-empty-ignores-dim" in shown
