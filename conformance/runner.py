"""Drives the suite's pytest items, with a progress display."""

import contextlib
import io
import os
from pathlib import Path
from unittest import mock

import msgspec
import pytest
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn

from torchconform import catalogue
from torchconform.options import Settings
from torchconform.plugin import Collector
from torchconform.reports.results import Results

_HERE = Path(__file__).parent
_MOST_WORKERS = 8  # by default: each holds a torch in memory
_ISOLATED = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_ADDOPTS": "", "PYTEST_PLUGINS": ""}


class _Ticker:
    def __init__(self, progress: Progress, total: int) -> None:
        self._progress, self._task = progress, progress.add_task("Checking", total=total)
        self._total, self._done = total, 0

    def pytest_runtest_logfinish(self) -> None:
        self._progress.advance(self._task)
        self._done += 1
        if self._progress.disable and self._done % 20 == 0:  # a log gets plain lines
            self._progress.console.print(f"{self._done} of {self._total} checks done")


def run_suite(settings: Settings, workers: int | None) -> Results:
    """Raises UserError if the torch under test cannot be had."""
    total = len(catalogue.select(settings.selection.ops))
    workers = min(total, min(_cores(), _MOST_WORKERS) if workers is None else workers)
    arguments = [
        *(str(_HERE / "test_suite.py"), "-c", str(_HERE / "suite.ini"), f"--rootdir={_HERE}"),
        *("-p", "torchconform.plugin", "-p", "xdist.plugin", "--capture=no", "--maxschedchunk=1"),
        f"-n{workers if workers > 1 else 0}",
        f"--conform-settings={msgspec.json.encode(settings).decode()}",
    ]
    collector, console, chatter = Collector(settings), Console(stderr=True), io.StringIO()
    columns = (*Progress.get_default_columns()[:2], MofNCompleteColumn(), TimeElapsedColumn())
    display = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
    with display, contextlib.redirect_stdout(chatter), mock.patch.dict(os.environ, _ISOLATED):
        pytest.main(arguments, plugins=[collector, _Ticker(display, total)])
    if collector.error:
        raise collector.error
    if os.environ.get("TORCHCONFORM_DEBUG"):  # pytest's own output, tracebacks included
        console.out(chatter.getvalue(), highlight=False)
    collector.names = [check.name for check in catalogue.select(settings.selection.ops)]
    return collector.results()


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
