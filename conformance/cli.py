"""The `torchconform` command."""

import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from torchconform import catalogue, configuration, declared, explanations, interrupts, shards
from torchconform.cache import cache_folder
from torchconform.gate.bisecting import bisect
from torchconform.gate.commands import accept_changes, gate, save_baseline
from torchconform.mnist.data import open_data
from torchconform.mnist.download import download
from torchconform.options import OPTIONS, WORKERS, Settings
from torchconform.publishing import EXIT_STATUS, publish
from torchconform.recording import record
from torchconform.remote import DeviceMissing
from torchconform.reporting import report
from torchconform.reports import folder
from torchconform.reports.errors import UserError
from torchconform.reports.text import one_line, printable
from torchconform.runner import run_suite
from torchconform.verdict import conclude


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


@main.command(params=[*OPTIONS, WORKERS])
@click.option("--if-available", is_flag=True, help="If the device is missing, say so and exit 0.")
@click.option(
    "--require-device",
    is_flag=True,
    envvar="TORCHCONFORM_REQUIRE_DEVICE",
    show_envvar=True,
    help="Overrule --if-available, for runners that are meant to have a GPU.",
)
@click.option(
    "--tx",
    "remotes",
    multiple=True,
    metavar="SPEC",
    help="Work on an xdist worker, such as ssh=HOST or socket=HOST:PORT, and not here. Repeatable.",
)
def run(
    workers: int | None,
    remotes: tuple[str, ...],
    if_available: bool,
    require_device: bool,
    **options: Any,
) -> None:
    """Check that a torch build does what its documentation says."""
    settings = Settings.of(**options)
    folder.check_writable(settings.folder)
    if catalogue.checks()["mnist"] in shards.checks_of(settings.selection) and not remotes:
        open_data(settings.selection.data)  # bad data is refused now, and not after a long run
    try:
        results = run_suite(settings, workers, remotes)
    except DeviceMissing as missing:
        if require_device or not if_available:
            raise
        reason = f"{settings.selection.device.upper()} was not run: {missing}"
        results = conclude(settings.selection, [], {}, [reason])
        results.share = shards.share([], {}, [reason]) if settings.selection.shard else None
        publish(results, settings.folder)
        return
    if all(rule.status == "not-applicable" for rule in results.rules) and not options["shard"]:
        raise UserError(f"no rule of this selection applies to this build on {options['device']}")
    sys.exit(publish(results, settings.folder))


_TRAINING_OPTIONS = ("torch", "device", "seed", "preload", "data", "out")


@main.command(params=[option for option in OPTIONS if option.name in _TRAINING_OPTIONS])
@click.option("--download", "fetch", is_flag=True, help="Fetch MNIST, into --data or a cache.")
@click.option("--epochs", type=click.IntRange(1), help="By default, enough for about 300 steps.")
def mnist(fetch: bool, data: str | None, **options: Any) -> None:
    """Train a small network on digits, and check each stage of it."""
    if fetch:
        data = data or str(cache_folder() / "mnist")
    settings = Settings.of(ops=["mnist"], data=data, **options)
    folder.check_writable(settings.folder)
    if fetch and data:
        download(Path(data))
    open_data(data)
    sys.exit(publish(run_suite(settings, workers=0), settings.folder))


@main.command(params=[option for option in OPTIONS if option.name == "declare"])
@click.argument("name", required=False)
def explain(name: str | None, declare: tuple[str, ...]) -> None:
    """Show an operation's rules, examples, misconceptions and known divergences; or list all."""
    declared.load(declare)
    click.echo(explanations.entry(name) if name else explanations.overview())


for command in (gate, accept_changes, record, save_baseline, bisect, report):
    main.add_command(command)
