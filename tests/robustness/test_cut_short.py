"""Ctrl-C, killed processes and a full disk."""

import json
import os
import re
import signal
import sys
import tempfile
import time
from pathlib import Path

import pytest

from torchconform import plugin
from torchconform.base import interrupts
from torchconform.base.errors import UserError
from torchconform.gate.sections import ModelledOperation
from torchconform.reports import folder
from torchconform.suite import collector, scheduler

SMALL = ["--op=cat", "--op=stack", "--profile=quick", "--scale=0.1"]
RUN = ["run", *SMALL, "-n0"]
GATE = ["gate", *SMALL, "--old", sys.executable, "--new", sys.executable]
BASELINE = ["baseline", *SMALL, "-o", "old.json"]
EARLIER = (Path(__file__).parents[1] / "samples" / "baseline-1.json").read_text()
OUT = Path("torchconform-out")
SAMPLES = Path(__file__).parent.parent / "samples"


def signal_in(function, name, target="JUDGE"):
    owner, _, function = function.rpartition(".")
    action = f"once() and os.kill({target}, signal.{name})"
    return f"before({owner}, {function!r}, lambda: {action})\n"


def passed(results):
    return {rule["op"] for rule in results["rules"] if rule["status"] == "passed"}


def files_in(place):
    return {path: path.read_bytes() for path in place.rglob("*") if path.is_file()}


@pytest.fixture
def earlier(tool):
    """The complete results that are in the folder already."""
    tool("report", SAMPLES / "results-1-gate.json")
    results = folder.read(OUT)
    results.incomplete = []
    folder.write(results, OUT)
    return (OUT / "results.json").read_bytes()


@pytest.mark.parametrize(
    ("command", "name"), [(RUN, "SIGINT"), (RUN, "SIGTERM"), (RUN, "SIGHUP"), (GATE, "SIGTERM")]
)
def test_an_interrupted_run_saves_what_it_finished(tool, sabotage, earlier, command, name):
    sabotage(signal_in("torch.stack", name))
    done = tool(*command)
    assert (done.status, done.results["verdict"]) == (2, "INCOMPLETE")
    assert "the run was interrupted" in done.results["incomplete"]
    assert passed(done.results) == {"cat"}
    assert (OUT / "results.last-complete.json").read_bytes() == earlier
    assert "results.last-complete.json" in done.output


def test_an_interrupted_training_is_incomplete(tool, sabotage, earlier):
    sabotage("from torchconform.worker import mnist\n" + signal_in("mnist.load_splits", "SIGTERM"))
    done = tool("mnist")
    assert (done.status, done.results["verdict"]) == (2, "INCOMPLETE")
    assert (OUT / "results.last-complete.json").read_bytes() == earlier


def test_an_interrupted_baseline_leaves_the_earlier_one(tool, sabotage):
    Path("old.json").write_text(EARLIER)
    sabotage(signal_in("torch.stack", "SIGINT"))
    done = tool(*BASELINE)
    assert (done.status, Path("old.json").read_text()) == (2, EARLIER)
    assert "no baseline was written: the run was interrupted" in done.output


def test_one_interrupt_is_raised_even_if_python_drops_it_or_more_follow():
    class Dropping:
        def __del__(self):
            signal.raise_signal(signal.SIGTERM)

    with interrupts.raised():
        with pytest.raises(KeyboardInterrupt):
            Dropping()
            time.sleep(30)
        signal.raise_signal(signal.SIGTERM)


def test_a_signal_does_not_stop_the_saving(tool, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: signal.raise_signal(signal.SIGTERM))
    assert tool("report", SAMPLES / "results-1.json").results["verdict"] == "FAIL"


@pytest.mark.parametrize(
    ("command", "name"), [(RUN, "SIGKILL"), (RUN, "SIGTERM"), (GATE, "SIGKILL")]
)
def test_a_kill_that_does_not_repeat_is_no_finding(tool, sabotage, command, name):
    sabotage(signal_in("torch.stack", name, "os.getpid()"))
    done = tool(*command)
    assert (done.status, done.results["verdict"]) == (2, "INCOMPLETE")
    [reason] = done.results["incomplete"]
    assert re.match(f"stack.*killed by {name}, probably from outside", reason)
    assert passed(done.results) == {"cat", "stack"}


def test_a_kill_in_a_script_or_at_the_start_is_tried_again(sabotage):
    kill = "once() and os.kill(os.getpid(), signal.SIGKILL)"
    for code in (kill, f"before(torch, 'ones', lambda: {kill})"):
        worker = sabotage(code)
        assert worker.ask("scripts.run", 15, source="import torch; torch.ones(1)") is None
        assert len(worker.take_kills()) == 1


def test_a_kill_in_the_training_is_no_finding(tool, sabotage):
    sabotage(
        "from torchconform.worker import mnist\n"
        "class Idle: __getattr__ = lambda *_: lambda **_: {}\n"
        "mnist.pipeline = lambda **_: once() and os.kill(os.getpid(), 9) or {}\n"
        "sys.modules['torchvision'] = None\n"
        "sys.modules['torchconform.worker.mnist_parts'] = Idle()"
    )
    done = tool("mnist")
    assert (done.status, done.results["findings"]) == (2, [])
    assert "probably from outside" in done.results["incomplete"][0]


def test_a_kill_that_repeats_is_a_crash(tool, sabotage):
    sabotage("before(torch, 'unbind', lambda: os.kill(os.getpid(), 9))")
    done = tool("run", "--op=unbind", "--profile=quick", "--scale=0.01", "-n0")
    assert done.status == 1
    assert {(each["kind"], each["repeats"]) for each in done.results["findings"]} == {
        ("crash", True)
    }


def test_a_killed_parent_is_started_afresh(tool, sabotage):
    sabotage("before(torch, 'stack', lambda: once() and os.killpg(0, signal.SIGKILL))")
    done = tool(*RUN)
    assert (done.status, passed(done.results)) == (2, {"cat", "stack"})
    assert "lost with its parent" in done.results["incomplete"][0]


def test_a_worker_that_cannot_be_restarted_costs_no_finished_check(tool, sabotage):
    sabotage(
        "assert not PLAN.with_suffix('.done').exists(), 'the driver is gone'\n"
        + signal_in("torch.stack", "SIGKILL", "os.getpid()")
    )
    done = tool(*RUN, "--if-available")
    assert (done.status, passed(done.results)) == (2, {"cat"})
    assert "the driver is gone" in done.results["incomplete"][0]


def test_a_killed_process_of_the_gate_is_named_and_costs_no_other_section(tool):
    Path("killer.py").write_text(
        "import os, torch\n"
        "judge = open(f'/proc/{os.getppid()}/stat').read().rpartition(')')[2].split()[1]\n"
        "torch.stack = lambda *_, **__: os.kill(int(judge), 9)"
    )
    done = tool(*GATE, "--preload=killer", "-n2")
    assert (done.status, passed(done.results)) == (2, {"cat"})
    lost, unfinished = done.results["incomplete"]
    assert re.match(r"the process gw\d was lost", lost)
    assert re.fullmatch(r"stack did not finish: worker 'gw\d' crashed", unfinished)


def test_a_gate_that_is_interrupted_in_its_first_section_names_its_builds(tool, sabotage):
    sabotage(signal_in("torch.cat", "SIGINT"))
    done = tool(*GATE)
    assert (done.status, passed(done.results)) == (2, set())
    assert done.results["gate"]["old"]["torch"] == done.results["build"]["torch"]


@pytest.mark.parametrize("error", [UserError("no good"), KeyError("no good")])
def test_a_section_that_raises_costs_no_other(tool, sabotage, monkeypatch, error):
    def measure(section, old):
        if section.name == "cat":
            raise error
        return usual(section, old)

    usual = ModelledOperation.measure
    monkeypatch.setattr(ModelledOperation, "measure", measure)
    done = tool(*GATE)
    assert (done.status, passed(done.results)) == (2, {"stack"})
    [reason] = done.results["incomplete"]
    assert re.match("cat did not finish: .*no good", reason)


def test_a_section_that_pytest_drops_never_passes(tool, sabotage, monkeypatch):
    monkeypatch.setattr(scheduler, "_ARGUMENTS", [*scheduler._ARGUMENTS, "-k", "not stack"])
    done = tool(*GATE)
    assert (done.status, done.results["incomplete"]) == (2, ["stack did not run"])
    assert "no baseline was written: stack did not run" in tool(*BASELINE).output


@pytest.mark.parametrize("command", [RUN, GATE])
def test_on_a_full_disk_the_results_are_shown_and_saved_elsewhere(
    tool, sabotage, earlier, fill_disk, command
):
    before = files_in(OUT)
    fill_disk(Path.cwd())
    done = tool(*command)
    assert (done.status, files_in(OUT)) == (2, before)
    assert "INCOMPLETE" in done.output
    [refuge] = re.findall("No space left on device; it is saved in (.*) instead", done.output)
    rescued = json.loads(Path(refuge, "results.json").read_text())
    assert (rescued["verdict"], passed(rescued)) == ("INCOMPLETE", {"cat", "stack"})


def test_with_no_room_anywhere_the_results_are_still_shown(tool, fill_disk, tmp_path):
    fill_disk(tmp_path)
    done = tool("report", SAMPLES / "results-1.json")
    assert (done.status, files_in(tmp_path)) == (2, {})
    assert "cat.values" in done.output
    assert "no other place had room" in done.output


def test_on_a_full_disk_a_baseline_is_saved_elsewhere(tool, sabotage, fill_disk):
    Path("old.json").write_text(EARLIER)
    fill_disk(Path.cwd())
    done = tool(*BASELINE)
    assert (done.status, Path("old.json").read_text()) == (2, EARLIER)
    [refuge] = re.findall("it is saved in (.*) instead", done.output)
    assert list(json.loads(Path(refuge, "old.json").read_text())["sections"]) == ["cat", "stack"]


def test_the_ids_of_items_hold_no_path(tool, sabotage, monkeypatch):
    """Machines with the tool in different places must collect the same items."""
    ids = []
    monkeypatch.setattr(collector, "name_in", ids.append)
    monkeypatch.chdir(Path(plugin.__file__).parent.parent)
    tool(*RUN, "--out", tempfile.gettempdir())
    assert set(ids) == {"::test_rules[cat]", "::test_rules[stack]"}


def test_an_unexpected_error_is_one_line(tool, monkeypatch):
    monkeypatch.setattr("torchconform.cli.run.run_suite", lambda *_: {}["two\nlines"])
    done = tool(*RUN)
    [line] = done.output.splitlines()
    assert (done.status, "KeyError" in line, "TORCHCONFORM_DEBUG=1" in line) == (2, True, True)
    monkeypatch.setenv("TORCHCONFORM_DEBUG", "1")
    with pytest.raises(KeyError):
        tool(*RUN)
