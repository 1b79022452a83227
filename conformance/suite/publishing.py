"""The last step of a command: write the results, show them, and say how to exit."""

import shutil
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from rich.console import Console

from torchconform.base import interrupts
from torchconform.base.cache import cache_folder
from torchconform.base.errors import EXIT_STATUS, UserError
from torchconform.base.files import Unwritable, write_atomically
from torchconform.base.text import first_few, printable
from torchconform.reports import folder, terminal
from torchconform.reports.results import Results


def publish(results: Results, out: Path, fail_on: str = "review") -> int:
    """If `out` cannot take the results, they are shown and saved elsewhere before it is raised."""
    console = _Console()
    with interrupts.ignored():
        try:
            kept = folder.write(results, out)
        except Unwritable as error:
            results.incomplete.append(str(error))
            if results.verdict not in ("FAIL", "BLOCK"):
                results.verdict = "INCOMPLETE"
            refuge = _elsewhere(lambda place: folder.write(results, place))
            with suppress(OSError):  # the output may go to the same disk
                terminal.show(results, console, refuge)
            raise _not_saved(error, refuge) from None
        terminal.show(results, console, out)
        for note in _notes(kept):
            console.print(printable(note), markup=False, highlight=False, soft_wrap=True)
    return exit_status(results, fail_on)


def exit_status(results: Results, fail_on: str) -> int:
    return 0 if (results.verdict, fail_on) == ("REVIEW", "block") else EXIT_STATUS[results.verdict]


def save(files: dict[Path, bytes]) -> None:
    """For a baseline or a workload, which is the last of `files`."""
    with interrupts.ignored():
        try:
            write_atomically(files)
        except Unwritable as error:
            path, data = list(files.items())[-1]
            refuge = _elsewhere(lambda place: write_atomically({place / path.name: data}))
            raise _not_saved(error, refuge) from None


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """A reader such as `head` has seen enough. Rich would exit with 1, which means FAIL."""
        with suppress(SystemExit):
            super().on_broken_pipe()


def _notes(kept: list[Path]) -> list[str]:
    notes = [f"Last complete results: {path}" for path in kept if path.name == folder.LAST_COMPLETE]
    if others := [str(path) for path in kept if path.name != folder.LAST_COMPLETE]:
        notes.append(f"Set aside, not being this run's: {first_few(others, 3)}")
    return notes


def _elsewhere(write: Callable[[Path], object]) -> Path | None:
    """A new folder that took what `write` writes: among the temporary files, or in the cache."""
    for parent in (None, cache_folder()):
        with suppress(OSError):
            if parent:
                parent.mkdir(parents=True, exist_ok=True)
            place = Path(tempfile.mkdtemp(prefix="torchconform-rescued-", dir=parent))
            try:
                write(place)
                return place
            except Unwritable:
                shutil.rmtree(place)
    return None


def _not_saved(error: Unwritable, refuge: Path | None) -> UserError:
    rescue = f"it is saved in {refuge} instead" if refuge else "no other place had room either"
    return UserError(f"{error}; {rescue}")
