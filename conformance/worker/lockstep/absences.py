"""Logs the names that the program or a library looks for in torch, and does not find.

A library may swallow the error, and fail later with one that names something else.
"""

from __future__ import annotations

import sys
from types import ModuleType
from typing import Any

from torchconform.worker.program.watch import Watch
from torchconform.worker.recorder import imports
from torchconform.worker.recorder.frames import LIBRARY, PROGRAM, spell_library_line


def log(watch: Watch) -> None:
    def add_to(module: ModuleType) -> None:
        if type(module) is not ModuleType:
            return
        usual = vars(module).get("__getattr__")

        def __getattr__(name: str) -> Any:
            try:
                if usual is None:
                    raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")
                return usual(name)
            except AttributeError:
                frame = sys._getframe(1)
                owner = watch.owners[frame.f_code.co_filename]
                library = spell_library_line(frame.f_code.co_filename, frame.f_lineno)
                if name in frame.f_code.co_names and (
                    owner == PROGRAM or (owner == LIBRARY and library)
                ):
                    watch.say_once(absent=(f"{module.__name__}.{name}", watch.site(frame), library))
                raise

        vars(module)["__getattr__"] = __getattr__

    for name, module in list(sys.modules.items()):
        if _is_public(name):
            add_to(module)
    imports.after_each(_is_public, add_to)


def _is_public(name: str) -> bool:
    return name.partition(".")[0] == "torch" and "._" not in name
