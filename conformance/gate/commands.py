"""The commands `gate` and `baseline`."""

import sys
import time
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from torchconform import configuration, shards
from torchconform import workload as workloads
from torchconform.gate import accepted, baseline, pool, verdict
from torchconform.gate.program.command import gate_program
from torchconform.gate.program.program import Program
from torchconform.gate.sections import sections
from torchconform.interpreters import find_python
from torchconform.options import FAIL_ON, OPTIONS, SHARE, WORKERS, Settings, is_typed
from torchconform.publishing import publish, save
from torchconform.reports import files, folder
from torchconform.reports.errors import UserError
from torchconform.reports.results import Change, Selection
from torchconform.reports.text import counted, unknown
from torchconform.runner import processes_for

_FILE = click.Path(dir_okay=False, path_type=Path)
_WORKLOAD = click.Option(["--workload"], type=_FILE, help="A program's calls, from `record`.")
_ACCEPTED = click.option(
    "--accepted",
    "accepted_path",
    type=_FILE,
    default=accepted.DEFAULT_PATH,
    help="The file of accepted changes.",
)


def _options_but(*names: str) -> list[click.Parameter]:
    return [*(option for option in OPTIONS if option.name not in names), WORKERS, _WORKLOAD]


@click.command(params=[*_options_but("torch", "data"), FAIL_ON, SHARE])
@click.option(
    "--old",
    required=True,
    envvar="TORCHCONFORM_OLD",
    show_envvar=True,
    metavar="T",
    help="The torch in use, or a baseline file.",
)
@click.option("--new", required=True, metavar="T", help="The torch to upgrade to.")
@click.option("--accept", is_flag=True, help="Accept all changes to review, but none that blocks.")
@_ACCEPTED
@click.option(
    "--time-limit",
    type=click.FloatRange(0, 1e6, min_open=True),
    metavar="SECONDS",
    help="Stop each run of the program after so long, and compare its start.",
)
@click.option("--real-values", is_flag=True, help="Put the program's own values into reproducers.")
@click.option("--no-program", is_flag=True, help="Leave out the program that the settings name.")
@click.argument("command", nargs=-1, metavar="[-- (SCRIPT|-m MODULE) [ARG]...]")
def gate(
    old: str,
    new: str,
    workload: Path | None,
    accept: bool,
    accepted_path: Path,
    fail_on: str,
    workers: int | None,
    command: tuple[str, ...],
    share: tuple[Path, ...],
    time_limit: float | None,
    real_values: bool,
    no_program: bool,
    **options: Any,
) -> None:
    """Say what an upgrade changes, and on which line of your program.

    The program after -- runs several times on each build, in copies of the working folder. What it
    does outside that folder is real, each time.
    """
    started, clock = datetime.now(UTC), time.monotonic()
    instead = {
        "--no-program": no_program,
        "--workload": workload and is_typed("workload"),
        "--shard": options["shard"],
        "a baseline": baseline.is_baseline(old),
    }
    program = None
    if other := next((name for name, is_given in instead.items() if is_given), None):
        if command and is_typed("command"):
            raise UserError(f"a program is run on two live builds, so it does not go with {other}")
    elif command:
        place = Path.cwd() if is_typed("command") else configuration.folder()
        program = Program(command, place, share, time_limit, real_values)
        if click.get_current_context().get_parameter_source("profile") is ParameterSource.DEFAULT:
            options["profile"] = "quick"
    if program is None and (is_typed("time_limit") or is_typed("share") or real_values):
        raise UserError("--time-limit, --share and --real-values need a program, after --")
    settings = Settings.of(torch=None, **options)
    selection = settings.selection
    acceptances = accepted.read(accepted_path)  # a bad file is refused before a long run
    folder.check_writable(settings.folder)
    if accept:
        files.check_writable(accepted_path)
    if program:
        evidence = gate_program(program, old, new, selection, workers)
    else:
        evidence = _gate_builds(old, new, workload, selection, workers)
    evidence.accepted = acceptances
    if accept:
        found = verdict.open_changes(verdict.conclude(selection, evidence))
        _accept([each for each in found if each.demands == "REVIEW"], accepted_path, evidence)
    results = verdict.conclude(selection, evidence)
    results.started = started.isoformat(timespec="seconds")
    results.seconds = round(time.monotonic() - clock, 1)
    sys.exit(publish(results, settings.folder, fail_on))


def _gate_builds(
    old: str, new: str, workload: Path | None, selection: Selection, workers: int | None
) -> verdict.Evidence:
    recorded = workloads.read(workload) if workload else None
    digest = workloads.digest(recorded) if recorded else None
    names = shards.part_of(list(sections(selection, recorded)), selection)
    inputs: dict[str, bytes | None] = dict.fromkeys(names)
    if saved := baseline.read(Path(old)) if baseline.is_baseline(old) else None:
        saved.check_fits(selection, digest)
        inputs = {name: saved.sections[name] for name in names if name in saved.sections}

    job = pool.Job(selection, recorded, None if saved else find_python(old), find_python(new))
    with pool.Pool(job, processes_for(len(inputs), workers)) as processes:
        old_build, new_build = processes.builds()
        done, trouble = pool.gather(processes, pool.compare, inputs)
    old_build = saved.build if saved else old_build
    assert old_build and new_build
    return verdict.Evidence(
        old=old_build,
        new=new_build,
        baseline=old if saved else None,
        workload=digest,
        workload_file=str(workload or ""),
        comparisons={name: done.get(name) for name in names},
        unmeasured=[name for name in names if name not in inputs],
        trouble=trouble,
    )


def _accept(reviewed: list[Change], path: Path, evidence: verdict.Evidence) -> None:
    """A failure must not cost the results."""
    if not reviewed:
        return
    try:
        accepted.add(path, reviewed, accepted.upgrade_of(evidence.old, evidence.new))
        click.echo(f"Accepted {len(reviewed)} more in {path}. Fill in the reasons.")
        evidence.accepted = accepted.read(path)
    except UserError as error:
        evidence.trouble.append(f"--accept failed: {error}")


@click.command("accept")
@click.argument("ids", nargs=-1, required=True, metavar="ID...")
@click.option("--reason", required=True, help="Why these changes can be lived with.")
@click.option(
    "--results", "out", default="torchconform-out", metavar="DIR", help="The gate's results."
)
@_ACCEPTED
def accept_changes(ids: tuple[str, ...], reason: str, out: str, accepted_path: Path) -> None:
    """Accept changes that a gate found, as they are now."""
    if not reason.strip():
        raise UserError("--reason is empty")
    results = folder.read(Path(out))
    if not (results.gate and results.build):
        raise UserError(f"{out} holds the results of no gate")
    by_id = {change.id: change for change in results.changes}
    for id in set(ids) - by_id.keys():
        raise UserError(unknown("change", id, by_id))
    accepted.read(accepted_path)  # a bad file is not added to
    changes = [by_id[id] for id in dict.fromkeys(ids)]
    accepted.add(
        accepted_path, changes, accepted.upgrade_of(results.gate.old, results.build), reason
    )
    click.echo(f"Accepted {counted(len(changes), 'change')} in {accepted_path}.")


@click.command("baseline", params=_options_but("out", "data", "shard"))
@click.option("-o", "--output", type=_FILE, required=True, help="The baseline file to write.")
def save_baseline(output: Path, workload: Path | None, workers: int | None, **options: Any) -> None:
    """Save one side of a gate, for a machine that has only the other torch."""
    settings = Settings.of(out=str(output.parent), **options)
    selection, program = settings.selection, workloads.read(workload) if workload else None
    inputs: dict[str, bytes | None] = dict.fromkeys(sections(selection, program))
    files.check_replaceable(output, "baseline", baseline.read)
    job = pool.Job(selection, program, find_python(settings.torch), None)
    with pool.Pool(job, processes_for(len(inputs), workers)) as processes:
        build, _ = processes.builds()
        done, trouble = pool.gather(processes, pool.measure, inputs)
    if trouble:
        raise UserError(f"no baseline was written: {trouble[0]}")
    assert build
    digest = workloads.digest(program) if program else None
    measured = {name: done[name] for name in inputs}
    whole = baseline.Baseline(build=build, selection=selection, workload=digest, sections=measured)
    save({output: whole.encoded()})
    click.echo(f"Saved torch {build.torch} in {output} ({output.stat().st_size / 1e6:.1f} MB).")
