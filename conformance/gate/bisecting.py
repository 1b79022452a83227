"""Finds the first of several builds on which a script or a program behaves differently."""

import os
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import click

from torchconform.base.errors import UserError
from torchconform.base.text import one_line, printable
from torchconform.builds.interpreters import present_python, release_in
from torchconform.builds.remote import Worker
from torchconform.gate import behaviour
from torchconform.gate.behaviour import Behaviour
from torchconform.gate.program import cleanup, environments
from torchconform.gate.program.environments import Environment
from torchconform.gate.program.program import NOTICE, Program
from torchconform.gate.program.runs import Runner
from torchconform.reports import folder
from torchconform.reports.results import Change, Finding, Selection


@dataclass
class Bisection:
    builds: Sequence[str]
    preload: Sequence[str]
    timeout: float
    every: bool  # whether to skip no release
    status_only: bool

    def of_script(self, name: str, results: Path) -> None:
        """`name` is a file, or stands for a reproducer in `results`."""
        script = Path(name) if os.path.isfile(name) else _reproducer(name, results)
        self._search(name, partial(behaviour.of_script, script, self.preload, self.timeout), None)

    def of_program(self, program: Program) -> None:
        with cleanup.scratch_folder() as scratch:
            runner = Runner(program, Selection(preload=[*self.preload]), scratch)
            model = environments.first_given(self.builds)
            click.echo(printable(NOTICE.format(program.name)), err=True)
            self._search(program.name, partial(behaviour.of_program, runner, self.timeout), model)

    def _search(
        self, what: str, run: Callable[[str], Behaviour], model: Environment | None
    ) -> None:
        """A release gets the packages of `model`."""
        builds, status_only = self.builds, self.status_only
        seen: dict[int, Behaviour] = {}
        present = {
            place
            for place, build in enumerate(builds)
            if present_python(build) and not (model and release_in(build))
        }

        def observe(place: int) -> Behaviour:
            python = environments.python_like(builds[place], model)
            with Worker(
                python, preload=self.preload
            ) as worker:  # a torch that is broken is no answer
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

        place = first_differing(len(builds), differs, range(len(builds)) if self.every else present)
        if place is None:
            click.echo(f"None differs from {builds[0]}.")
            return
        click.echo(f"The first that differs from {builds[0]} is {builds[place]}.")
        for label, text in zip(("before", "after"), behaviour.contrast(first, seen[place])):
            click.echo(f"  {label}: {one_line(text)}")
        if skipped := [builds[each] for each in range(place) if each not in seen]:
            listed = ", ".join(skipped)
            click.echo(f"Not tried: {listed}. --every finds a change that came and went.")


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
