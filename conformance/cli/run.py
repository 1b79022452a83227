"""The command `run`."""

import sys
from typing import Any

import click

from torchconform.base.errors import UserError
from torchconform.builds.remote import DeviceMissing
from torchconform.checks.mnist.data import open_data
from torchconform.reports import folder
from torchconform.suite import shards
from torchconform.suite.options import OPTIONS, REMOTES, WORKERS
from torchconform.suite.publishing import publish
from torchconform.suite.runner import run_suite
from torchconform.suite.settings import Settings
from torchconform.suite.verdict import conclude


@click.command("run", params=[*OPTIONS, WORKERS, REMOTES])
@click.option("--if-available", is_flag=True, help="If the device is missing, say so and exit 0.")
@click.option(
    "--require-device",
    is_flag=True,
    envvar="TORCHCONFORM_REQUIRE_DEVICE",
    show_envvar=True,
    help="Overrule --if-available, for runners that are meant to have a GPU.",
)
def command(
    workers: int | None,
    remotes: tuple[str, ...],
    if_available: bool,
    require_device: bool,
    **options: Any,
) -> None:
    """Check that a torch build does what its documentation says."""
    settings = Settings.of(**options)
    folder.check_writable(settings.folder)
    if any(check.name == "mnist" for check in shards.checks_of(settings)) and not remotes:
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
