"""The command `record`."""

import contextlib
import json
import os
import resource
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import click

from torchconform.base import interrupts
from torchconform.base.errors import UserError
from torchconform.base.files import check_replaceable
from torchconform.builds.interpreters import find_python
from torchconform.gate.program.program import name_program
from torchconform.gate.recording import assemble
from torchconform.gate.workload import encoded, read
from torchconform.suite.options import OPTIONS
from torchconform.suite.publishing import save
from torchconform.worker.recorder.processes import LAUNCH


@click.command(
    "record",
    params=[option for option in OPTIONS if option.name == "torch"],
    context_settings={"allow_interspersed_args": False, "ignore_unknown_options": True},
)
@click.option(
    "-o",
    "output",
    required=True,
    type=click.Path(dir_okay=False, readable=False, path_type=Path),
    help="Where the workload goes.",
)
@click.argument("command", nargs=-1, type=click.UNPROCESSED, metavar="(SCRIPT|-m MODULE) [ARG]...")
def command(torch: str | None, output: Path, command: tuple[str, ...]) -> None:
    """Run a program, and note its torch calls for `gate --workload`.

    The exit status is the program's.
    """
    program = name_program(command)
    python = find_python(torch)
    check_replaceable(output, "workload", read)
    with tempfile.TemporaryDirectory(prefix="torchconform-", ignore_cleanup_errors=True) as logs:
        status = _run([python, LAUNCH, json.dumps({"role": "record", "logs": logs}), *command])
        with interrupts.ignored():
            workload = assemble(Path(logs), program, status)
            spare = _last_complete(output) if status else {}
            save({**spare, output: encoded(workload)})
    total = sum(call.count for call in workload.calls)
    click.echo(f"Recorded {total:,} calls, {len(workload.calls):,} distinct: {output}", err=True)
    for sentence in workload.unseen:
        click.echo(f"  {sentence}", err=True)
    for path in spare:
        click.echo(f"Last complete recording: {path}", err=True)
    _exit_as(status)


def _last_complete(output: Path) -> dict[Path, bytes]:
    """A copy to keep, if the program ran to its end in the workload that is there now."""
    with contextlib.suppress(UserError):
        if read(output).status == 0:
            return {output.with_suffix(f".last-complete{output.suffix}"): output.read_bytes()}
    return {}


def _run(command: list[str]) -> int:
    """Outlive the program whatever it is sent, so as to write its workload."""
    with subprocess.Popen(command, close_fds=False) as program:
        before = {
            number: signal.signal(number, lambda number, _: program.send_signal(number))
            for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2)
        }
        # The terminal sends Ctrl-C to the program as well.
        before[signal.SIGINT] = signal.signal(signal.SIGINT, signal.SIG_IGN)
        status = program.wait()
    for number, handler in before.items():
        signal.signal(number, handler)
    return status


def _exit_as(status: int) -> None:
    if status < 0:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        if -status != signal.SIGKILL:
            signal.signal(-status, signal.SIG_DFL)
        os.kill(os.getpid(), -status)
    sys.exit(status)
