"""Does a job as pytest items: in this process, or on xdist's workers here or elsewhere."""

import contextlib
import io
import os
import pickle
import sys
from collections.abc import Callable, Sequence
from typing import Any
from unittest import mock

import pytest

from torchconform.base import interrupts
from torchconform.base.progress import ticking
from torchconform.builds.interpreters import find_python
from torchconform.suite.collector import Collector
from torchconform.suite.job import Job, Outcome

JOB = pytest.StashKey[Job[Any]]()

#: They name no path, so they hold on another machine, and no pytest settings of a user's apply.
_ARGUMENTS = (
    *("--pyargs", "torchconform.test_suite", f"--config-file={os.devnull}", "--noconftest"),
    f"--rootdir={os.path.dirname(os.devnull)}",  # outside it, ids are the same on every machine
    *("-p", "torchconform.plugin", "-p", "xdist.plugin", "-p", "no:cacheprovider", "-Wignore"),
    *("--import-mode=importlib", "--assert=plain", "--capture=no", "--maxschedchunk=1"),
    *("-p", "no:unraisableexception"),  # it would take the hook from `interrupts`
)
_MOST_WORKERS = 8  # by default: each holds a torch in memory
#: For the tool's own processes, which would otherwise import from the working folder first.
_SAFE_PATH = {"PYTHONSAFEPATH": "1"}
_ISOLATED = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_ADDOPTS": "", "PYTEST_PLUGINS": ""}
_HANDED_OVER = "torchconform_job"


def schedule(
    job: Job[Outcome], workers: int | None, remotes: Sequence[str] = ()
) -> Collector[Outcome]:
    """`remotes` are xdist's `--tx`. Raises UserError if a torch cannot be had."""
    if remotes:
        isolated = "".join(f"//env:{name}={value}" for name, value in _ISOLATED.items())
        places = ["--dist=load", *(f"--tx={remote}{isolated}" for remote in remotes)]
    else:
        for torch in job.torches:
            find_python(torch)  # a release is installed here, where its progress shows
        workers = processes_for(len(job.names), workers)
        places = [f"-n{workers if workers > 1 else 0}"]
    collector, chatter = Collector(job), io.StringIO()
    try:
        with (
            ticking(len(job.names)) as tick,
            contextlib.redirect_stdout(chatter),
            mock.patch.dict(os.environ, _ISOLATED | _SAFE_PATH),
        ):
            plugins = [collector, _Handover(job), _Ticker(tick, collector), _Impatience()]
            pytest.main([*_ARGUMENTS, *places], plugins=plugins)
    except KeyboardInterrupt:  # as pytest starts, or a second one as it winds up
        collector.pytest_keyboard_interrupt()
    with interrupts.ignored():
        if collector.error and collector.refused:
            raise collector.error
        if collector.error:  # in full, since the summary may shorten it
            print(f"Error: {collector.error}", file=sys.stderr)
        if os.environ.get("TORCHCONFORM_DEBUG"):  # pytest's own output, tracebacks included
            print(chatter.getvalue(), file=sys.stderr)
        return collector


def scheduled_job(config: pytest.Config) -> Job[Any] | None:
    """The one that `schedule` gave this process. Plain pytest has none."""
    sent = getattr(config, "workerinput", {}).get(_HANDED_OVER)
    return pickle.loads(sent) if sent else config.stash.get(JOB, None)


def processes_for(items: int, asked: int | None) -> int:
    return max(min(items, min(_cores(), _MOST_WORKERS) if asked is None else asked), 1)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class _Handover:
    def __init__(self, job: Job[Any]) -> None:
        self._job = job

    @pytest.hookimpl(tryfirst=True)
    def pytest_configure(self, config: pytest.Config) -> None:
        config.stash[JOB] = self._job

    def pytest_configure_node(self, node: Any) -> None:
        """A worker runs whatever code its leader sends, so a pickle asks for no more trust."""
        node.workerinput[_HANDED_OVER] = pickle.dumps(self._job)


class _Ticker:
    def __init__(self, tick: Callable[[], None], collector: Collector[Any]) -> None:
        self._tick, self._collector = tick, collector

    def pytest_runtest_logfinish(self) -> None:
        if not self._collector.error:  # or else the items only repeat that error
            self._tick()


class _Impatience:
    """After Ctrl-C, xdist would wait for its busy workers longer than a cancelled job may live."""

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        self._leader = session.config.pluginmanager.get_plugin("dsession")

    def pytest_keyboard_interrupt(self) -> None:
        if manager := getattr(self._leader, "nodemanager", None):
            manager.EXIT_TIMEOUT = 0.5
