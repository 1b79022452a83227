"""The command `baseline`."""

from pathlib import Path
from typing import Any

import click

from torchconform.base import files
from torchconform.cli.gate_options import FILE, options_but
from torchconform.gate import baseline
from torchconform.suite.gates import measure_build
from torchconform.suite.publishing import save
from torchconform.suite.settings import Settings


@click.command("baseline", params=options_but("out", "data", "shard"))
@click.option("-o", "--output", type=FILE, required=True, help="The baseline file to write.")
def command(
    output: Path,
    workload: Path | None,
    workers: int | None,
    remotes: tuple[str, ...],
    **options: Any,
) -> None:
    """Save one side of a gate, for a machine that has only the other torch."""
    settings = Settings.of(out=str(output.parent), **options)
    files.check_replaceable(output, "baseline", baseline.read)
    whole = measure_build(settings.torch, workload, settings.selection, workers, remotes)
    save({output: whole.encoded()})
    megabytes = output.stat().st_size / 1e6
    click.echo(f"Saved torch {whole.build.torch} in {output} ({megabytes:.1f} MB).")
