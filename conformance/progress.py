"""A progress display: a bar in a terminal, and plain lines in a log."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn

_LOGGED_EVERY = 20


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
