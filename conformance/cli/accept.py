"""The command `accept`."""

from pathlib import Path

import click

from torchconform.base.errors import UserError
from torchconform.base.text import counted, unknown
from torchconform.cli.gate_options import ACCEPTED
from torchconform.gate import accepted
from torchconform.reports import folder


@click.command("accept")
@click.argument("ids", nargs=-1, required=True, metavar="ID...")
@click.option("--reason", required=True, help="Why these changes can be lived with.")
@click.option(
    "--results", "out", default="torchconform-out", metavar="DIR", help="The gate's results."
)
@ACCEPTED
def command(ids: tuple[str, ...], reason: str, out: str, accepted_path: Path) -> None:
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
