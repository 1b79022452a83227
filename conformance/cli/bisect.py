"""The command `bisect`: the first of several builds on which a script behaves differently."""

import contextlib
import os
import re
import signal
import subprocess
import tempfile
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import zip_longest
from pathlib import Path

import click

from torchconform.base.errors import UserError
from torchconform.base.text import one_line, printable
from torchconform.builds.interpreters import present_python, release_in
from torchconform.builds.remote import Worker
from torchconform.gate.program import cleanup, environments, plain
from torchconform.gate.program.program import NOTICE, Program
from torchconform.gate.program.runs import Runner
from torchconform.reports import folder
from torchconform.reports.results import Change, Finding, Selection
from torchconform.suite.options import OPTIONS, SHARE

_MOST_OUTPUT = 2**24
_ADDRESS = re.compile(r" at 0x[0-9a-f]+")
_PRELOADING = """\
import importlib, runpy, sys, torch
script, *modules = sys.argv[1:]
for module in modules:
    importlib.import_module(module)
sys.argv = [script]
runpy.run_path(script, run_name="__main__")
"""


@dataclass(frozen=True)
class Behaviour:
    ending: str
    output: str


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
    seen: dict[int, Behaviour] = {}
    model = None
    if program:
        scratch = click.get_current_context().with_resource(cleanup.scratch_folder())
        runner = Runner(Program(program, Path.cwd(), share), Selection(preload=[*preload]), scratch)
        what, model = runner.program.name, environments.first_given(builds)
        run = partial(_run_program, runner, timeout)
        click.echo(printable(NOTICE.format(what)), err=True)
    else:
        script = Path(what) if os.path.isfile(what) else _reproducer(what, results)
        run = partial(_run, script, preload, timeout)
    present = {
        place
        for place, build in enumerate(builds)
        if present_python(build) and not (model and release_in(build))
    }

    def observe(place: int) -> Behaviour:
        python = environments.python_like(builds[place], model)
        with Worker(python, preload=preload) as worker:  # a torch that is broken is no answer
            release = worker.build.torch
        seen[place] = found = run(python)
        click.echo(one_line(f"{builds[place]} (torch {release}): {found.ending}"))
        return found

    first, again = observe(0), run(environments.python_like(builds[0], model))
    if first.ending != again.ending:
        raise UserError(f"{what} does not repeat on {builds[0]}: the second run {again.ending}")
    if first.output != again.output and not status_only:
        click.echo("Its output varies from run to run, so only the exit status is compared.")
        status_only = True

    def differs(place: int) -> bool:
        found = observe(place)
        return (replace(found, output=first.output) if status_only else found) != first

    place = first_differing(len(builds), differs, range(len(builds)) if every else present)
    if place is None:
        click.echo(f"None differs from {builds[0]}.")
        return
    click.echo(f"The first that differs from {builds[0]} is {builds[place]}.")
    for label, text in zip(("before", "after"), _contrast(first, seen[place])):
        click.echo(f"  {label}: {one_line(text)}")
    if skipped := [builds[each] for each in range(place) if each not in seen]:
        click.echo(f"Not tried: {', '.join(skipped)}. --every finds a change that came and went.")


def first_differing(
    count: int, differs: Callable[[int], bool], free: Collection[int]
) -> int | None:
    """Tries the `free` places in order, and halves the rest. None only when all were tried."""
    alike, limit = {0}, count
    while untried := [place for place in range(limit) if place not in alike]:
        last_alike = max(place for place in alike if place < limit)
        between = [place for place in untried if place > last_alike]
        if at_hand := [place for place in untried if place in free]:
            place = at_hand[0]
        elif candidates := between or (untried if limit == count else []):
            place = candidates[len(candidates) // 2]
        else:
            break
        if differs(place):
            limit = place
        else:
            alike.add(place)
    return limit if limit < count else None


def _reproducer(name: str, place: Path) -> Path:
    if not (place / folder.RESULTS).exists():
        raise UserError(f"{name} is not a file, and {place} has no results to look it up in")
    results = folder.read(place)
    entries: list[tuple[str, Change | Finding]] = [(each.id, each) for each in results.changes]
    entries += [(each.rule, each) for each in results.findings]
    scripts = sorted(
        {
            each.repro
            for key, each in entries
            if each.repro and name in (key, each.repro, Path(each.repro).stem)
        }
    )
    if not scripts:
        raise UserError(f"{name} is neither a file nor a change or finding in {place}")
    if len(scripts) > 1:
        raise UserError(f"{name} has several reproducers; name one of {', '.join(scripts)}")
    if not (script := place / scripts[0]).is_file():
        raise UserError(f"the reproducer {script} is missing")
    return script


def _run_program(runner: Runner, seconds: float, python: str) -> Behaviour:
    build = environments.probe(python)
    run = runner.plain(build, seconds, lambda _: None)
    plain.check_packages(run, "tried", build, build)
    runner.discard(run)
    if run.status is None:
        return Behaviour(f"hangs (no end within {seconds:g} s)", "")
    raised = "".join(f" ({each.type})" for each in run.events.failures[:1])
    ending = _ending(run.status, "") + raised
    return Behaviour(ending, _ADDRESS.sub("", run.printed(_MOST_OUTPUT)))


def _run(script: Path, preload: Sequence[str], seconds: float, python: str) -> Behaviour:
    arguments = ["-c", _PRELOADING] * bool(preload) + [str(script.absolute()), *preload]
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        process = subprocess.Popen(
            [python, "-B", "-u", *arguments],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=errors,
            env={"PYTHONHASHSEED": "0", **os.environ},
            start_new_session=True,
        )
        try:
            status = process.wait(seconds)
        except subprocess.TimeoutExpired:
            return Behaviour(f"hangs (no end within {seconds:g} s)", "")
        finally:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        printed, said = (
            os.pread(file.fileno(), _MOST_OUTPUT, 0).decode(errors="replace")
            for file in (output, errors)
        )
    return Behaviour(_ending(status, said), _ADDRESS.sub("", printed))


def _ending(status: int, errors: str) -> str:
    """An exception's class counts. Its message does not, nor its traceback, which has paths."""
    if status < 0:
        return f"crashes ({signal.strsignal(-status)})"
    _, has_traceback, frames = errors.rpartition("Traceback (most recent call last):\n")
    raised = re.search(r"^[\w.]+", frames, re.MULTILINE) if status and has_traceback else None
    return f"exits with status {status}" + (f" ({raised[0]})" if raised else "")


def _contrast(old: Behaviour, new: Behaviour) -> tuple[str, str]:
    lines = zip_longest(old.output.splitlines(), new.output.splitlines(), fillvalue="nothing")
    for before, after in lines:
        if before != after:
            return f"{old.ending}, printing {before}", f"{new.ending}, printing {after}"
    return old.ending, new.ending
