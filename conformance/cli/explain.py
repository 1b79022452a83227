"""The command `explain`."""

import click

from torchconform.checks import explanations
from torchconform.registry import load
from torchconform.suite.options import OPTIONS


@click.command("explain", params=[option for option in OPTIONS if option.name == "declare"])
@click.argument("name", required=False)
def command(name: str | None, declare: tuple[str, ...]) -> None:
    """Show an operation's rules, examples, misconceptions and known divergences; or list all."""
    registry = load(declare)
    click.echo(explanations.entry(registry, name) if name else explanations.overview(registry))
