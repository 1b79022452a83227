"""The program that is gated, and how it may be spoken of."""

import re
from dataclasses import dataclass
from pathlib import Path

import click

from torchconform.base.errors import UserError

NOTICE = (
    "{} will run several times on each build, in copies of the working folder. What it does "
    "outside that folder is real, each time."
)
WITHHELD = "..."
_OPTION = re.compile(r"--?[A-Za-z][\w.-]*(=|$)")
_SETTING = re.compile(r"-?\d{0,6}(\.\d{1,6})?(e-?\d+)?|127\.0\.0\.1|true|false|cpu|cuda", re.I)


@dataclass(frozen=True)
class Program:
    command: tuple[str, ...]  # a script or `-m MODULE`, with its arguments
    folder: Path  # the working folder
    share: tuple[Path, ...] = ()  # its parts that are not copied
    time_limit: float | None = None
    real_values: bool = False

    def __post_init__(self) -> None:
        name_program(self.command, self.folder)  # refuses one that is not there

    @property
    def name(self) -> str:
        """With a launcher such as torchrun, the script that it starts."""
        scripts = [word for word in self.public_command[2:] if word.endswith(".py")]
        name = name_program(self.command, self.folder)
        return " ".join([name, *scripts[:1]]) if self.command[0] == "-m" else name

    @property
    def public_command(self) -> list[str]:
        """For files. An argument may be a password, so text that names no file is withheld."""
        lead = 1 + (self.command[0] == "-m")
        return [*self.command[:lead], *map(self._public, self.command[lead:])]

    def _public(self, word: str) -> str:
        option = found[0] if (found := _OPTION.match(word)) else ""
        value = word.removeprefix(option)
        is_source = value.endswith(".py") and len(value) < 200 and (self.folder / value).is_file()
        return (
            word
            if self.real_values or is_source or _SETTING.fullmatch(value)
            else option + WITHHELD
        )


def name_program(command: tuple[str, ...], folder: Path = Path()) -> str:
    match command:
        case ("-m", module, *_):
            return f"-m {module}"
        case () | ("-m",):
            raise click.UsageError("give a SCRIPT or -m MODULE to run")
    if not (folder / command[0]).is_file():
        raise UserError(f"cannot run {command[0]}: there is no such file")
    return click.format_filename(command[0], shorten=True)
