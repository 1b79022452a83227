"""Shards and remote workers give what a single run gives."""

import contextlib
import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import hypothesis
import pytest

from torchconform.reports.folder import read
from torchconform.reports.results import Selection
from torchconform.suite import shards
from torchconform.suite.collector import Collector, tell
from torchconform.suite.runner import Checking, results_of

MAIN = [sys.executable, "-c", "from torchconform.cli.main import main; main()"]
RUN = ["run", "--profile=quick", "--preload=broken"]
RUN += ["--op=cat", "--op=stack", "--op=split", "--op=examples"]  # the last meets cat's fault too
FAULTY = {"PYTHONPATH": str(Path(__file__).with_name("faults")), "BROKEN": "alias"}
SERVER = """
import socket, sys
from execnet.gateway_base import get_execmodel
from execnet.script import socketserver
socketserver.execmodel = get_execmodel("thread")
socketserver.startserver(socket.socket(fileno=int(sys.argv[1])), loop=False)
"""


def command(folder, *words):
    environment = os.environ | FAULTY
    return subprocess.run(
        [*MAIN, *words], cwd=folder, env=environment, capture_output=True, text=True
    )


def substance(out):
    results = json.loads((out / "results.json").read_text())
    for each in results["coverage"]:
        del each["seconds"]
    del results["build"]["executable"]  # each machine spells it from its own folder
    scripts = {path.name: path.read_text() for path in (out / "repro").iterdir()}
    return {key: results[key] for key in results if key not in ("started", "seconds")}, scripts


@pytest.fixture(scope="module")
def command_here(run_here):
    return lambda folder, *words: run_here(folder, *words, **FAULTY)


@pytest.fixture(scope="module")
def folder(tmp_path_factory, command_here):
    folder = tmp_path_factory.mktemp("machines")
    assert command_here(folder, *RUN, "-n0", "--out=single").returncode == 1
    return folder


def test_merged_shards_are_a_single_run_and_a_missing_one_is_named(folder, command_here):
    for index in (1, 2, 3):
        command_here(folder, *RUN, "-n0", f"--shard={index}/3", f"--out={index}")
    merged = command(folder, "report", "3", "1/results.json", "2", "--out=merged")
    assert merged.returncode == 1
    assert substance(folder / "merged") == substance(folder / "single")

    passing = [k for k in "123" if substance_verdict(folder / k) == "PASS"]
    partial = command_here(folder, "report", *passing, "--out=partial")
    assert partial.returncode == 2
    assert "of 3 is missing" in partial.stdout
    twice = command_here(folder, "report", "1", "1", "--out=twice")
    assert (twice.returncode, "given twice" in twice.stderr) == (2, True)

    given = [(folder / k, read(folder / k)) for k in "123"]
    assert [each.hypothesis for each in shards.merged(given)] == [hypothesis.__version__]
    given[0][1].hypothesis = "6.0.0"
    apart = shards.merged(given)
    assert [each.hypothesis for each in apart] == ["6.0.0", hypothesis.__version__]
    assert "shard 1 of 3 is missing" in apart[1].incomplete


def test_machines_with_different_releases_of_hypothesis_are_no_pass():
    collector = Collector(Checking(Selection(), [None], []))
    for release in ("6.179.0", "6.140.0"):
        item = SimpleNamespace(
            nodeid="::test_rules[cat]", when="setup", failed=False, user_properties=[]
        )
        tell(item, builds=[], hypothesis=release)
        collector.pytest_runtest_logreport(item)
    results = results_of(collector, [])
    assert (results.verdict, results.hypothesis) == ("INCOMPLETE", "6.140.0, 6.179.0")


def substance_verdict(out):
    return json.loads((out / "results.json").read_text())["verdict"]


@contextlib.contextmanager
def socket_worker(home):
    home.mkdir()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        words = [sys.executable, "-c", SERVER, str(listener.fileno())]
        quiet = {"stdout": subprocess.DEVNULL, "env": os.environ | FAULTY}
        with subprocess.Popen(words, cwd=home, pass_fds=[listener.fileno()], **quiet) as server:
            try:
                yield f"--tx=socket=127.0.0.1:{listener.getsockname()[1]}"
            finally:
                server.kill()


def test_socket_workers_in_their_own_folders_are_a_single_run(folder):
    with socket_worker(folder / "a") as first, socket_worker(folder / "b") as second:
        ran = command(folder, *RUN, first, second, "--out=remote")
    assert ran.returncode == 1, ran.stdout + ran.stderr
    assert substance(folder / "remote") == substance(folder / "single")
    assert not [path for home in "ab" for path in (folder / home).rglob("results.json")]


def test_a_baseline_and_a_gate_find_their_builds_on_the_worker_and_send_it_their_files(tmp_path):
    workload = str(Path(__file__).with_name("samples") / "workload-1.json")
    selection = ["--profile=quick", "--op=cat", "--preload=broken", "--workload=calls.json"]
    shutil.copy(workload, tmp_path / "calls.json")

    def remotely(fault, *words):
        """On a worker that has the only `./python`, and none of the files."""
        python = tmp_path / fault / "pyexecnetcache" / "python"  # where xdist works
        with socket_worker(tmp_path / fault) as worker:
            python.parent.mkdir()
            python.write_text(f'#!/bin/sh\nBROKEN={fault} exec "{sys.executable}" "$@"')
            python.chmod(0o755)
            return command(tmp_path, *words, *selection, worker)

    saved = remotely("alias", "baseline", "--torch=./python", "-o", "old.json")
    assert saved.returncode == 0, saved.stderr
    gated = remotely("order", "gate", "--old=old.json", "--new=./python")
    assert gated.returncode in (1, 3), gated.stdout + gated.stderr
    results = json.loads((tmp_path / "torchconform-out" / "results.json").read_text())
    assert (results["incomplete"], results["gate"]["workload"]["file"]) == ([], "calls.json")
    assert {"regression", "fix"} <= {change["kind"] for change in results["changes"]}


def test_a_gate_whose_machines_have_different_builds_is_incomplete(tmp_path):
    (tmp_path / "renamed.py").write_text(
        "import os, torch\ntorch.__version__ = '2.99.0+' + os.environ['PYTEST_XDIST_WORKER']"
    )
    words = ["--profile=quick", "--scale=0.1", "--op=cat", "--op=t", "--preload=renamed"]
    builds = ["--old", sys.executable, "--new", sys.executable]
    gated = command(tmp_path, "gate", *builds, *words, "--tx=2*popen")
    assert gated.returncode == 2
    assert "different builds: 2.99.0+gw0, 2.99.0+gw1" in gated.stdout


def test_a_program_is_not_sent_to_a_worker(tmp_path, command_here):
    (tmp_path / "train.py").touch()
    gated = command_here(tmp_path, "gate", "--old=a", "--new=b", "--tx=popen", "--", "train.py")
    assert (gated.returncode, "does not go with --tx" in gated.stderr) == (2, True)


@pytest.mark.parametrize("words", [RUN, ["gate", "--old=a", "--new=b"], ["baseline", "-o=old"]])
def test_a_worker_that_cannot_be_reached_is_no_pass(tmp_path, words):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        ran = command(tmp_path, *words, f"--tx=socket=127.0.0.1:{closed.getsockname()[1]}")
    assert ran.returncode == 2
    assert "refused" in ran.stdout + ran.stderr
    assert "Traceback" not in ran.stdout + ran.stderr


@pytest.mark.parametrize("shard", ["0/2", "3/2", "1", "a/b", "1/9"])
def test_a_bad_shard_is_refused(tmp_path, command_here, shard):
    ran = command_here(tmp_path, *RUN, f"--shard={shard}")
    assert ran.returncode == 2
    assert shard in ran.stderr
