"""Leaves no process and no value behind, however the gate ends.

Run as a script it is a watchdog, which cleans up when its input closes. So it imports nothing else.
"""

import contextlib
import os
import shutil
import signal
import stat
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

MARK = "TORCHCONFORM_RUN"  # a variable that each process of a run inherits: its folder


@contextlib.contextmanager
def scratch_folder() -> Iterator[Path]:
    folder = Path(tempfile.mkdtemp(prefix="torchconform-")).resolve()
    command = [sys.executable, "-I", "-S", __file__, str(folder)]
    watchdog = subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True)
    try:
        yield folder
    finally:
        watchdog.communicate()


def processes_of(folder: Path) -> list[int]:
    """Launchers such as torchrun put their children into sessions of their own."""
    mark, found = os.fsencode(f"{MARK}={folder}/"), []
    for name in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError):
            variables = Path("/proc", name, "environ").read_bytes().split(b"\0")
            if any(variable.startswith(mark) for variable in variables):
                found.append(int(name))
    return found


def send(folder: Path, number: int) -> bool:
    """Whether any process was there."""
    found = processes_of(folder)
    for process in found:
        with contextlib.suppress(OSError):
            os.kill(process, number)
    return bool(found)


def kill(folder: Path) -> None:
    for _ in range(100):  # one may fork while another is killed
        if not send(folder, signal.SIGKILL):
            break


def remove(folder: Path) -> None:
    kill(folder)
    for parent, inner, _ in os.walk(folder):
        for path in (os.path.join(parent, name) for name in inner):
            if not os.path.islink(path):
                os.chmod(path, stat.S_IRWXU)
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    sys.stdin.read()
    remove(Path(sys.argv[1]))
