"""The command `baseline`."""

from pathlib import Path
from typing import Any

import click

from torchconform.base import files
from torchconform.base.errors import UserError
from torchconform.builds.interpreters import find_python
from torchconform.cli.gate_options import FILE, options_but
from torchconform.gate import baseline
from torchconform.gate import workload as workloads
from torchconform.gate.sections import sections
from torchconform.suite import pool
from torchconform.suite.publishing import save
from torchconform.suite.runner import processes_for
from torchconform.suite.settings import Settings


@click.command("baseline", params=options_but("out", "data", "shard"))
@click.option("-o", "--output", type=FILE, required=True, help="The baseline file to write.")
def command(output: Path, workload: Path | None, workers: int | None, **options: Any) -> None:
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
