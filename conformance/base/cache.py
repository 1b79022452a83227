"""Where the tool keeps what it has fetched."""

import os
from pathlib import Path


def cache_folder() -> Path:
    if chosen := os.environ.get("TORCHCONFORM_CACHE"):
        return Path(chosen).expanduser().absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "torchconform")


def bytecode_folder() -> Path:
    return cache_folder() / "bytecode"
