"""The command `bisect`: the first of several builds on which a script behaves differently."""

from pathlib import Path

import click

from torchconform.base.errors import UserError
from torchconform.gate.bisecting import Bisection
from torchconform.gate.program.program import Program
from torchconform.suite.options import OPTIONS, SHARE


class _WithProgram(click.Command):
    """Click would not say which of the arguments stood after `--`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        split = args.index("--") if "--" in args else len(args)
        rest = super().parse_args(ctx, args[:split])
        ctx.params["program"] = tuple(args[split + 1 :])
        return rest


@click.command(
    "bisect", cls=_WithProgram, params=[*(x for x in OPTIONS if x.name == "preload"), SHARE]
)
@click.argument("builds", nargs=-1, required=True, metavar="[WHAT] T T... [-- PROGRAM [ARG]...]")
@click.option(
    "--results",
    type=click.Path(file_okay=False, path_type=Path),
    default="torchconform-out",
    help="The results folder that has the change or finding.",
)
@click.option("--every", is_flag=True, help="Skip no release, though that installs more.")
@click.option("--status-only", is_flag=True, help="Ignore what the script prints.")
@click.option(
    "--timeout",
    type=click.FloatRange(0, 1e6, min_open=True),
    default=120.0,
    help="Seconds after which the script counts as hung.",
)
def command(
    builds: tuple[str, ...],
    program: tuple[str, ...],
    share: tuple[Path, ...],
    results: Path,
    every: bool,
    status_only: bool,
    timeout: float,
    preload: tuple[str, ...],
) -> None:
    """Name the first build that behaves unlike the first of the list.

    WHAT is a script, a change's id, or a finding's rule or reproducer. In its place, a program
    after -- runs as in the gate: with its arguments, in copies of the working folder.
    """
    what, builds = ("", builds) if program else (builds[0], builds[1:])
    if len(builds) < 2:
        raise UserError("bisect needs at least two builds, in order")
    bisection = Bisection(builds, preload, timeout, every, status_only)
    if program:
        bisection.of_program(Program(program, Path.cwd(), share))
    else:
        bisection.of_script(what, results)
