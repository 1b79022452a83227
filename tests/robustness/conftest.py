"""Starting torch takes seconds, so the commands run in this process, and share one worker."""

import errno
import json
import os
import signal
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest
from click.testing import CliRunner
from hypothesis import strategies as st

from torchconform.base import interrupts
from torchconform.builds import remote
from torchconform.builds.launcher import Launcher
from torchconform.builds.remote import Worker
from torchconform.cli.main import main
from torchconform.suite import job, scheduler


@pytest.fixture(autouse=True)
def real_launchers(monkeypatch):
    monkeypatch.setattr(remote, "Launcher", Launcher)


@pytest.fixture(scope="session")
def plan(tmp_path_factory):
    return tmp_path_factory.mktemp("sabotage") / "plan.py"


@pytest.fixture(scope="session")
def environment(plan):
    return {
        "PYTHONPATH": str(Path(__file__).parent),
        "SABOTAGE": str(plan),
        "PYTHONWARNINGS": "error",
    }


@pytest.fixture(scope="session")
def shared_worker(plan, environment):
    plan.write_text("")
    with pytest.MonkeyPatch.context() as patch:
        for name, value in environment.items():
            patch.setenv(name, value)
        patch.setattr(remote, "Launcher", Launcher)
        worker = Worker(sys.executable, preload=["sabotage"])
    with worker:
        yield worker


@pytest.fixture
def sabotage(shared_worker, plan, environment, monkeypatch):
    """Takes code for `sabotage.py`, and gives the worker, which the commands then use too."""

    def install(code):
        plan.write_text(f"JUDGE = {os.getpid()}\nimport signal, sys, time, warnings\n{code}")
        plan.with_suffix(".done").unlink(missing_ok=True)
        shared_worker.discard()
        return shared_worker

    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(shared_worker, "close", lambda: None)
    monkeypatch.setattr(shared_worker, "_loss", "")
    monkeypatch.setattr(shared_worker, "_kills", [])
    monkeypatch.setattr(job, "Worker", lambda *_: shared_worker)
    monkeypatch.setattr(scheduler, "_MOST_WORKERS", 1)
    install("")
    return install


@pytest.fixture
def tool(tmp_path, monkeypatch):
    """Runs a command in a folder of its own, and fails if that ends in a traceback."""

    def run(*words):
        done = CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)
        assert "Traceback" not in done.output
        file = Path("torchconform-out/results.json")
        results = json.loads(file.read_text()) if file.exists() else None
        return SimpleNamespace(status=done.exit_code, output=done.output, results=results)

    for name in ("project é", "temporary"):
        (tmp_path / name).mkdir()
    monkeypatch.chdir(tmp_path / "project é")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))
    monkeypatch.setenv("TORCHCONFORM_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("TORCHCONFORM_DEBUG", raising=False)
    # A job that a shell started in the background ignores SIGINT, and one under nohup SIGHUP.
    before = {each: signal.signal(each, signal.default_int_handler) for each in interrupts.SIGNALS}
    yield run
    for each, handler in before.items():
        signal.signal(each, handler)


@pytest.fixture
def fill_disk(monkeypatch):
    """From then on, no file under the folder takes a byte."""

    def fill(folder):
        def opened(path, mode="r", *args, **kwargs):
            stream = usual(path, mode, *args, **kwargs)
            if "x" in mode and path.absolute().is_relative_to(folder):
                stream.close()
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            return stream

        monkeypatch.setattr(Path, "open", opened)

    usual = Path.open
    return fill


@pytest.fixture(scope="session")
def damaged():
    """A strategy for copies of nested lists and dicts, with one part replaced or taken out."""
    leaves = st.none() | st.booleans() | st.floats() | st.text(max_size=3)
    leaves |= st.sampled_from([-1, 0, 1, 7, 2**31, 2**62, -(2**62), 2**64 - 1])
    values = leaves | st.lists(leaves, max_size=3) | st.dictionaries(st.text(max_size=2), leaves)

    def paths(value, path=()):
        if isinstance(value, dict | list):
            for key in value if isinstance(value, dict) else range(len(value)):
                yield (*path, key)
                yield from paths(value[key], (*path, key))

    def changed(value, path, new):
        copy, (key, *rest) = value.copy(), path
        if rest or new is not ...:
            copy[key] = changed(value[key], rest, new) if rest else new
        else:
            del copy[key]
        return copy

    return lambda whole: st.builds(
        changed, st.just(whole), st.sampled_from(list(paths(whole))), values | st.just(...)
    )
