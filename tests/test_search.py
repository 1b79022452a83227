"""The whole path from generator to reproducer, against a torch that is broken on purpose."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from torchconform.builds.remote import Worker
from torchconform.checks import catalogue
from torchconform.registry import built_in
from torchconform.reports.results import Selection
from torchconform.search import crash_budget, eager
from torchconform.spec.bench import Bench
from torchconform.spec.profiles import PROFILES

FAULTS = str(Path(__file__).with_name("faults"))


@pytest.fixture
def findings(monkeypatch):
    def run(fault, profile="standard"):
        monkeypatch.setenv("PYTHONPATH", FAULTS)
        monkeypatch.setenv("BROKEN", fault)
        monkeypatch.setattr(eager, "SHRINK_SECONDS", 1.0)
        with Worker(sys.executable, preload=["broken"]) as worker:
            selection = Selection(profile=profile, scale=300 / PROFILES[profile].cases)
            report = catalogue.checks(built_in())["cat"].run(Bench(worker, selection, built_in()))
        return [finding for finding in report.findings if not finding.known]

    return run


def exit_status(script, prelude=""):
    command = [sys.executable, "-c", prelude + script]
    return subprocess.run(command, env=os.environ, capture_output=True).returncode


@pytest.mark.parametrize(
    ("fault", "rule", "kind"),
    [
        ("order", "cat.values", "wrong-value"),
        ("alias", "cat.returns-copy", "aliasing"),
        ("lenient", "cat.rejects-empty", "accepts-invalid"),
        ("strict", "cat.accepts-valid", "refuses-valid"),
        ("gradient", "cat.gradient", "wrong-grad"),
        ("mutate", "cat.keeps-inputs", "input-changed"),
    ],
)
def test_a_fault_is_found_and_its_reproducer_tells_broken_from_sound(findings, fault, rule, kind):
    found = next(each for each in findings(fault) if (each.rule, each.kind) == (rule, kind))
    assert found.repeats
    assert exit_status(found.script, "import broken\n") != 0
    assert exit_status(found.script) == 0


@pytest.mark.parametrize(
    ("fault", "line"),
    [
        ("second", "create_graph=True"),
        ("threads", "torch.set_num_threads(5)"),
        ("capability", "ATEN_CPU_CAPABILITY"),
    ],
)
def test_the_deep_profile_finds_what_needs_more_than_a_plain_call(findings, fault, line):
    found = next(each for each in findings(fault, "deep") if line in each.call)
    assert exit_status(found.script, "import broken\n") != 0
    assert exit_status(found.script) == 0


def test_a_crash_does_not_hide_the_next_bug(findings):
    found = {finding.kind: finding for finding in findings("abort")}
    assert "SIGABRT" in found["crash"].message
    assert "should be" in found["wrong-value"].message


def test_a_hang_is_a_finding(findings, monkeypatch):
    monkeypatch.setattr(Bench, "patience", 2.0)
    monkeypatch.setattr(crash_budget, "MOST_LOSSES", 3)
    assert {finding.kind for finding in findings("hang")} == {"hang"}


def test_a_torch_that_prints_is_not_at_fault(findings):
    assert findings("noisy") == []
