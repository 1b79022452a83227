"""Finds the Python that a `--torch` value stands for."""

import os
import shutil
import sys
from pathlib import Path

from torchconform.reports.errors import UserError


def find_python(torch: str | None) -> str:
    """A Python executable, an environment's folder, or by default the tool's own Python."""
    if not torch:
        return sys.executable
    path = Path(torch).expanduser()
    candidates = [path / "bin" / "python", path / "python"] if path.is_dir() else [path]
    for candidate in candidates:
        if found := shutil.which(candidate) or shutil.which(candidate.absolute()):
            return os.path.abspath(found)  # not resolved: a virtual environment's Python is a link
    raise UserError(f"--torch {torch} is neither a Python executable nor an environment's folder")
