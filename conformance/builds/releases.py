"""Installs a torch release, once, into an environment of its own in the cache."""

import contextlib
import fcntl
import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import IO

import click
from packaging.version import InvalidVersion, Version
from uv import find_uv_bin

from torchconform.base.cache import cache_folder
from torchconform.base.errors import UserError
from torchconform.base.text import one_line
from torchconform.builds import indexes

OLDEST = (2, 1)
_FIRST_WITH_NUMPY_2 = (2, 3)
#: Before each of these releases, there are wheels up to this Python.
_NEWEST_PYTHON = {(2, 2): (3, 11), (2, 6): (3, 12), (2, 9): (3, 13)}
_FINISHED = "finished"  # a file, written last
_PROGRESS = re.compile(r"\s*(Resolved|Downloading|Downloaded|Prepared|Installed|Bytecode) ")
_SECRET = re.compile(r"(?<=://)[^\s/]*@|\?[\w.-]+=[^\s)`'\"]*")  # of a URL: its login and query
_VERSION = "import numpy, torch; print(torch.__version__)"

Fill = Callable[[Callable[..., None]], None]  # gets a function that runs uv


def parse(text: str) -> Version | None:
    """The release that `text` names, such as 2.7.1 or 2.7.1+cpu. 2.7 is 2.7.0."""
    try:
        version = Version(re.sub(r"^(v?\d+\.\d+)(?=$|\+)", r"\1.0", text))
    except InvalidVersion:
        return None
    return version if len(version.release) == 3 and not version.epoch else None


def is_version(text: str) -> bool:
    try:
        return bool(Version(text))
    except InvalidVersion:
        return False


def installed(release: Version) -> Path | None:
    return _finished(_folder(release))


def install(release: Version) -> Path:
    def fill(uv: Callable[..., None]) -> None:
        wanted = _python_for(release)
        base = sys.executable if wanted == sys.version_info[:2] else "{}.{}".format(*wanted)
        # The worker writes no bytecode, and without any torch is slow to import.
        options = ["--python", str(folder / "bin" / "python"), "--compile-bytecode"]
        uv("venv", "--no-project", "--python", base, str(folder))
        uv("pip", "install", *options, *requirements(release))

    folder = _folder(release)
    return build_once(release, folder, fill)


def requirements(release: Version) -> list[str]:
    return [f"torch=={release}", "numpy<2" if release.release < _FIRST_WITH_NUMPY_2 else "numpy"]


def build_once(release: Version, folder: Path, fill: Fill) -> Path:
    """The Python of the environment in `folder`, which `fill` makes with uv if it is not there."""
    if release.release < OLDEST:
        raise UserError(f"torch {release} is too old: torchconform needs 2.1 or newer")
    try:
        if python := _finished(folder):
            return python
        folder.parent.mkdir(parents=True, exist_ok=True)
        with open(f"{folder}.lock", "w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                click.echo(f"Waiting for another install of torch {release}", err=True)
                fcntl.flock(lock, fcntl.LOCK_EX)
            return _finished(folder) or _build(release, folder, lock, fill)
    except (OSError, _Failed) as error:
        said = _SECRET.sub("", str(error))
        raise UserError(one_line(f"cannot install torch {release}: {said}", 700)) from None


def _finished(folder: Path) -> Path | None:
    """Its Python, if its install ran to the end."""
    python = folder / "bin" / "python"
    return python if (folder / _FINISHED).exists() and python.exists() else None


class _Failed(Exception):
    pass


def _python_for(release: Version) -> tuple[int, int]:
    limits = [python for before, python in _NEWEST_PYTHON.items() if release.release < before]
    return min([sys.version_info[:2], *limits])


def _folder(release: Version) -> Path:
    return cache_folder() / "releases" / "{}-py{}.{}".format(release, *_python_for(release))


def _build(release: Version, folder: Path, lock: IO[str], fill: Fill) -> Path:
    click.echo(f"Installing torch {release} into {folder}", err=True)
    python = folder / "bin" / "python"
    (folder / _FINISHED).unlink(missing_ok=True)
    shutil.rmtree(folder, ignore_errors=True)
    try:
        fill(partial(_uv, lock, *indexes.from_pip()))
        _verify(python, release)
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    (folder / _FINISHED).touch()
    return python


def _uv(lock: IO[str], pips_indexes: str, environment: dict[str, str], *arguments: str) -> None:
    """uv holds the lock too, so that it keeps others out even if this process is killed."""
    said = []
    piped = ["--constraint", "-"] if arguments[0] == "pip" else []  # `ps` would show a password
    with subprocess.Popen(
        [find_uv_bin(), "--color", "never", *arguments, *piped],
        env=environment,
        pass_fds=[lock.fileno()],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
    ) as process:
        try:
            assert process.stdin
            with contextlib.suppress(BrokenPipeError), process.stdin:
                process.stdin.write(pips_indexes)
            for line in process.stdout or ():
                if _PROGRESS.match(line):
                    click.echo(f"  {one_line(_SECRET.sub('', line))}", err=True)
                elif not line.startswith("Using "):
                    said.append(re.sub(r"^\W*(error:)?", "", line))
        except BaseException:
            process.kill()
            raise
    if process.returncode:
        raise _Failed(" ".join(said) or f"uv ended with status {process.returncode}")


def _verify(python: Path, release: Version) -> None:
    done = subprocess.run(
        [python, "-I", "-B", "-c", _VERSION], capture_output=True, errors="replace"
    )
    if done.returncode:
        reason = done.stderr.strip().rpartition("\n")[2] or f"status {done.returncode}"
        raise _Failed(f"it does not import: {reason}")
    found = done.stdout.strip().rpartition("\n")[2]
    if found.partition("+")[0] != release.public:  # uv's settings can override what is asked for
        raise _Failed(f"uv installed {found} instead")
