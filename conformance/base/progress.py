"""A progress display: a bar in a terminal, and plain lines in a log."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, SpinnerColumn, TimeElapsedColumn

_LOGGED_EVERY = 20
_LOGGED_SECONDS = 15.0


@contextmanager
def ticking(total: int) -> Iterator[Callable[[], None]]:
    """Gives a function to call after each of `total` checks."""
    console = Console(stderr=True)
    columns = (*Progress.get_default_columns()[:2], MofNCompleteColumn(), TimeElapsedColumn())
    display = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
    task = display.add_task("Checking", total=total)

    def tick() -> None:
        display.advance(task)
        done = int(display.tasks[0].completed)
        if display.disable and done % _LOGGED_EVERY == 0:
            console.print(f"{done} of {total} checks done")

    with display:
        yield tick


class Stages:
    """For work whose length is not known."""

    def __init__(self, display: Progress) -> None:
        self._display, self._task = display, display.add_task("", total=None)

    def begin(self, stage: str) -> None:
        self._stage, self._began = stage, time.monotonic()
        self._due = _LOGGED_SECONDS
        self._display.reset(self._task, description=stage)
        if self._display.disable:
            self._display.console.print(stage, highlight=False)

    def tick(self, detail: str) -> None:
        text = f"{self._stage}: {detail}" if detail else self._stage
        self._display.update(self._task, description=text)
        if self._display.disable and (seconds := time.monotonic() - self._began) > self._due:
            self._due += _LOGGED_SECONDS
            self._display.console.print(f"{text} ({seconds:.0f} s)", highlight=False)


@contextmanager
def stages() -> Iterator[Stages]:
    console = Console(stderr=True)
    columns = (SpinnerColumn(), Progress.get_default_columns()[0], TimeElapsedColumn())
    display = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
    with display:
        yield Stages(display)
