"""The `torchconform` command."""

import os
import sys
from contextlib import suppress
from typing import Any

import click

from torchconform.base import interrupts
from torchconform.base.errors import UserError
from torchconform.base.text import one_line, printable
from torchconform.cli.accept import accept_changes
from torchconform.cli.baseline import save_baseline
from torchconform.cli.bisect import bisect
from torchconform.cli.explain import explain
from torchconform.cli.gate import gate
from torchconform.cli.mnist import mnist
from torchconform.cli.record import record
from torchconform.cli.report import report
from torchconform.cli.run import run
from torchconform.suite import configuration
from torchconform.suite.publishing import EXIT_STATUS


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            with interrupts.raised():
                return super().invoke(ctx)
        except (click.ClickException, click.exceptions.Exit):
            raise
        except (UserError, KeyboardInterrupt) as error:
            message = printable(str(error)) or "interrupted"
        except Exception as error:
            if os.environ.get("TORCHCONFORM_DEBUG"):
                raise
            cause = one_line(f"{type(error).__name__}: {error}")
            message = f"unexpected {cause} (TORCHCONFORM_DEBUG=1 shows the traceback)"
        with suppress(OSError):  # the output may go to a full disk
            click.echo(f"Error: {message}", err=True)
        sys.exit(EXIT_STATUS["INCOMPLETE"])


@click.group(cls=_Commands, context_settings={"show_default": True})
@click.version_option(package_name="torchconform")
@click.pass_context
def main(context: click.Context) -> None:
    """Judge a PyTorch build against a NumPy model of its documentation.

    Exit status: 0 PASS, 1 FAIL or BLOCK, 2 a usage error or INCOMPLETE, 3 REVIEW.

    [tool.torchconform] in pyproject.toml gives the options their defaults.
    """
    name = str(context.invoked_subcommand)
    context.default_map = {name: configuration.defaults(main.commands[name].params)}


for command in (run, mnist, explain, gate, accept_changes, record, save_baseline, bisect, report):
    main.add_command(command)
