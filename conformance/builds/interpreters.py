"""Finds the Python that a `T` stands for."""

import os
import shutil
import sys
from pathlib import Path

from packaging.version import Version

from torchconform.base.errors import UserError
from torchconform.builds import releases


def find_python(torch: str | None) -> str:
    """A Python executable, an environment's folder or a release; by default the tool's own."""
    if found := present_python(torch):
        return found
    release = releases.parse(torch or "")
    assert release
    return str(releases.install(release))


def release_in(torch: str) -> Version | None:
    """The release that a `T` names, unless it is a path."""
    return None if os.path.lexists(Path(torch).expanduser()) else releases.parse(torch)


def present_python(torch: str | None) -> str | None:
    """The same, but None for a release that would have to be installed."""
    if not torch:
        return sys.executable
    path = Path(torch).expanduser()
    candidates = [path / "bin" / "python", path / "python"] if path.is_dir() else [path]
    for candidate in candidates:  # only a bare name is looked for on PATH, which `./python` is not
        if found := shutil.which(torch) or shutil.which(candidate.absolute()):
            return os.path.abspath(found)  # not resolved: a virtual environment's Python is a link
    if release := releases.parse(torch):
        python = releases.installed(release)
        return str(python) if python else None
    raise UserError(
        f"{torch} is neither a Python executable, an environment's folder nor a release number"
    )


def spelled(python: str) -> str:
    """For files that users share: from the working folder or from `~`, so that it names nobody."""
    path = Path(python)
    if path.is_relative_to(Path.home()) and not path.is_relative_to(Path.cwd()):
        return f"~/{path.relative_to(Path.home())}"
    return os.path.relpath(path)
