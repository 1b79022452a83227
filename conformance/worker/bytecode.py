"""Keeps the bytecode of an environment that has none, as uv leaves it, in the tool's cache.

Nothing may be written to the environment, and without bytecode torch is slow to import.
"""

from __future__ import annotations

import importlib.util
import os
import sys
import sysconfig
from importlib.machinery import SourceFileLoader
from typing import Any


def keep_in(cache: str) -> None:
    torch = importlib.util.find_spec("torch")
    home = os.path.dirname(torch.origin or "") if torch else ""
    sys.dont_write_bytecode = True
    if not home or os.path.isdir(os.path.join(home, "_dynamo", "__pycache__")):
        return
    installed = tuple(
        cache + each for each in (os.path.dirname(home), sysconfig.get_path("stdlib"))
    )
    write = SourceFileLoader.set_data

    def write_installed(loader: Any, path: str, *args: Any, **kwargs: Any) -> None:
        if path.startswith(installed):
            write(loader, path, *args, **kwargs)

    SourceFileLoader.set_data = write_installed  # type: ignore[method-assign,assignment]
    sys.pycache_prefix, sys.dont_write_bytecode = cache, False
