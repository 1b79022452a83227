"""Drives the suite's pytest items, with a progress display."""

import contextlib
import io
import os
import sys
from collections.abc import Callable, Sequence
from unittest import mock

import msgspec
import pytest

from torchconform.base import interrupts
from torchconform.base.progress import ticking
from torchconform.builds.interpreters import find_python
from torchconform.reports.results import Results
from torchconform.suite import shards
from torchconform.suite.collector import Collector
from torchconform.suite.settings import Settings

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
SAFE_PATH = {"PYTHONSAFEPATH": "1"}
_ISOLATED = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_ADDOPTS": "", "PYTEST_PLUGINS": ""}


class _Ticker:
    def __init__(self, tick: Callable[[], None], collector: Collector) -> None:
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


def run_suite(settings: Settings, workers: int | None, remotes: Sequence[str] = ()) -> Results:
    """`remotes` are xdist's `--tx`. Raises UserError if the torch under test cannot be had."""
    names = [check.name for check in shards.checks_of(settings)]
    total = len(names)
    arguments = [*_ARGUMENTS, f"--conform-settings={msgspec.json.encode(settings).decode()}"]
    if remotes:
        isolated = "".join(f"//env:{name}={value}" for name, value in _ISOLATED.items())
        arguments += ["--dist=load", *(f"--tx={remote}{isolated}" for remote in remotes)]
    else:
        find_python(settings.torch)  # a release is installed here, where its progress shows
        workers = processes_for(total, workers)
        arguments.append(f"-n{workers if workers > 1 else 0}")
    collector, chatter = Collector(settings), io.StringIO()
    try:
        with (
            ticking(total) as tick,
            contextlib.redirect_stdout(chatter),
            mock.patch.dict(os.environ, _ISOLATED | SAFE_PATH),
        ):
            pytest.main(arguments, plugins=[collector, _Ticker(tick, collector), _Impatience()])
    except KeyboardInterrupt:  # as pytest starts, or a second one as it winds up
        collector.trouble.append(interrupts.INTERRUPTED)
    with interrupts.ignored():
        if collector.error and collector.refused:
            raise collector.error
        if collector.error:  # in full, since the summary may shorten it
            print(f"Error: {collector.error}", file=sys.stderr)
        if os.environ.get("TORCHCONFORM_DEBUG"):  # pytest's own output, tracebacks included
            print(chatter.getvalue(), file=sys.stderr)
        collector.names = names
        return collector.results()


def processes_for(items: int, asked: int | None) -> int:
    return max(min(items, min(_cores(), _MOST_WORKERS) if asked is None else asked), 1)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
