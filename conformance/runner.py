"""Drives the suite's pytest items, with a progress display."""

import contextlib
import io
import os
import sys
from collections.abc import Callable
from pathlib import Path
from unittest import mock

import msgspec
import pytest

from torchconform import catalogue
from torchconform.interpreters import find_python
from torchconform.options import Settings
from torchconform.plugin import Collector
from torchconform.progress import ticking
from torchconform.reports.results import Results

_HERE = Path(__file__).parent
_MOST_WORKERS = 8  # by default: each holds a torch in memory
_ISOLATED = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_ADDOPTS": "", "PYTEST_PLUGINS": ""}


class _Ticker:
    def __init__(self, tick: Callable[[], None], collector: Collector) -> None:
        self._tick, self._collector = tick, collector

    def pytest_runtest_logfinish(self) -> None:
        if not self._collector.error:  # or else the items only repeat that error
            self._tick()


def run_suite(settings: Settings, workers: int | None) -> Results:
    """Raises UserError if the torch under test cannot be had."""
    total = len(catalogue.select(settings.selection.ops))
    find_python(settings.torch)  # a release is installed here, where its progress shows
    workers = processes_for(total, workers)
    arguments = [
        *(str(_HERE / "test_suite.py"), "-c", str(_HERE / "suite.ini"), f"--rootdir={_HERE}"),
        *("-p", "torchconform.plugin", "-p", "xdist.plugin", "--capture=no", "--maxschedchunk=1"),
        f"-n{workers if workers > 1 else 0}",
        f"--conform-settings={msgspec.json.encode(settings).decode()}",
    ]
    collector, chatter = Collector(settings), io.StringIO()
    with (
        ticking(total) as tick,
        contextlib.redirect_stdout(chatter),
        mock.patch.dict(os.environ, _ISOLATED),
    ):
        pytest.main(arguments, plugins=[collector, _Ticker(tick, collector)])
    if collector.error:
        raise collector.error
    if os.environ.get("TORCHCONFORM_DEBUG"):  # pytest's own output, tracebacks included
        print(chatter.getvalue(), file=sys.stderr)
    collector.names = [check.name for check in catalogue.select(settings.selection.ops)]
    return collector.results()


def processes_for(items: int, asked: int | None) -> int:
    return max(min(items, min(_cores(), _MOST_WORKERS) if asked is None else asked), 1)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
