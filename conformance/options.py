"""The options of a run, which `torchconform run` and plain pytest share."""

from pathlib import Path
from typing import Any

import click
import msgspec

from torchconform.check import PROFILES
from torchconform.reports.results import Selection


class Settings(msgspec.Struct, kw_only=True):
    selection: Selection
    torch: str | None = None
    out: str = "torchconform-out"

    @staticmethod
    def of(torch: str | None, out: str, no_pinned: bool = False, **chosen: Any) -> "Settings":
        """From the values of OPTIONS."""
        selection = msgspec.convert({**chosen, "pinned": not no_pinned}, Selection)
        return Settings(selection=selection, torch=torch, out=out)

    @property
    def folder(self) -> Path:
        return Path(self.out)


def _factor(text: str) -> float:
    if not 0 < (factor := float(text)) < 1e6:
        raise ValueError(f"{text} is not a number between 0 and a million")
    return factor


OPTIONS = [
    click.Option(
        ["--torch"],
        metavar="T",
        help="The torch to test: a Python executable, an environment's folder or a release number. "
        "The default is the tool's own Python.",
    ),
    click.Option(["--device"], type=str.lower, default="cpu", metavar="NAME", help="cpu or cuda."),
    click.Option(
        ["--profile"],
        type=click.Choice(list(PROFILES), case_sensitive=False),
        default="standard",
        help="How many cases to generate.",
    ),
    click.Option(["--seed"], default=0, help="The same seed gives the same cases."),
    click.Option(
        ["--op", "ops"],
        multiple=True,
        metavar="NAME",
        help="Check only this operation. Repeatable.",
    ),
    click.Option(
        ["--preload"],
        multiple=True,
        metavar="MODULE",
        help="Import this module in the worker, after torch. Repeatable.",
    ),
    click.Option(
        ["--scale"],
        type=_factor,
        default=1.0,
        metavar="FACTOR",
        help="Multiply the number of generated cases.",
    ),
    click.Option(["--no-pinned"], is_flag=True, help="Leave out every fixed case."),
    click.Option(
        ["--data"],
        type=click.Path(resolve_path=True, readable=False),
        envvar="TORCHCONFORM_MNIST",
        show_envvar=True,
        metavar="DIR",
        help="The folder with MNIST's files. Without it the smoke test generates digits.",
    ),
    click.Option(["--out"], default="torchconform-out", metavar="DIR", help="Where results go."),
]
WORKERS = click.Option(
    ["-n", "workers"], type=click.IntRange(0), help="Processes; by default one per core."
)
