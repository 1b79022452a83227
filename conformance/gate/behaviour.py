"""How a script or a program behaves on one build, as far as `bisect` compares it."""

import contextlib
import os
import re
import signal
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

from torchconform.gate.program import environments, plain
from torchconform.gate.program.runs import Runner

_MOST_OUTPUT = 2**24
_ADDRESS = re.compile(r" at 0x[0-9a-f]+")
_PRELOADING = """\
import importlib, runpy, sys, torch
script, *modules = sys.argv[1:]
for module in modules:
    importlib.import_module(module)
sys.argv = [script]
runpy.run_path(script, run_name="__main__")
"""


@dataclass(frozen=True)
class Behaviour:
    ending: str
    output: str


def of_program(runner: Runner, seconds: float, python: str) -> Behaviour:
    build = environments.probe(python)
    run = runner.plain(build, seconds, lambda _: None)
    plain.check_packages(run, "tried", build, build)
    runner.discard(run)
    if run.status is None:
        return Behaviour(f"hangs (no end within {seconds:g} s)", "")
    raised = "".join(f" ({each.type})" for each in run.events.failures[:1])
    ending = _ending(run.status, "") + raised
    return Behaviour(ending, _ADDRESS.sub("", run.printed(_MOST_OUTPUT)))


def of_script(script: Path, preload: Sequence[str], seconds: float, python: str) -> Behaviour:
    """Unlike a program, it runs in the working folder itself, with no seed set and no recorder."""
    arguments = ["-c", _PRELOADING] * bool(preload) + [str(script.absolute()), *preload]
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        process = subprocess.Popen(
            [python, "-B", "-u", *arguments],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=errors,
            env={"PYTHONHASHSEED": "0", **os.environ},
            start_new_session=True,
        )
        try:
            status = process.wait(seconds)
        except subprocess.TimeoutExpired:
            return Behaviour(f"hangs (no end within {seconds:g} s)", "")
        finally:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        printed, said = (
            os.pread(file.fileno(), _MOST_OUTPUT, 0).decode(errors="replace")
            for file in (output, errors)
        )
    return Behaviour(_ending(status, said), _ADDRESS.sub("", printed))


def _ending(status: int, errors: str) -> str:
    """An exception's class counts. Its message does not, nor its traceback, which has paths."""
    if status < 0:
        return f"crashes ({signal.strsignal(-status)})"
    _, has_traceback, frames = errors.rpartition("Traceback (most recent call last):\n")
    raised = re.search(r"^[\w.]+", frames, re.MULTILINE) if status and has_traceback else None
    return f"exits with status {status}" + (f" ({raised[0]})" if raised else "")


def contrast(old: Behaviour, new: Behaviour) -> tuple[str, str]:
    lines = zip_longest(old.output.splitlines(), new.output.splitlines(), fillvalue="nothing")
    for before, after in lines:
        if before != after:
            return f"{old.ending}, printing {before}", f"{new.ending}, printing {after}"
    return old.ending, new.ending
