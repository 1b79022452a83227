"""Whose code a stack frame runs, and which line of the program a call belongs to."""

from __future__ import annotations

import os
import sysconfig
from types import FrameType, FunctionType
from typing import Any

import torch

PROGRAM, LIBRARY, TORCH, RECORDER = range(4)
STAND_IN = "<recorded>"
_GENERATED = f"{os.sep}_remote_module_"  # code that torch writes to a temporary folder

# Torch's frames that only pass a call on: decorators, dispatchers and other modes.
_RELAYS = frozenset({"fn", "wrapper", "decorate_context", "__torch_function__"})
_OPS = torch._ops.__file__


class Owners(dict[str, int]):
    """By file name. The program's own files are all that are not installed."""

    def __missing__(self, file: str) -> int:
        path = os.path.realpath(file)
        if _is_under(path, os.path.dirname(__file__)):
            owner = RECORDER
        elif _is_under(path, os.path.dirname(torch.__file__)) or _GENERATED in path:
            owner = TORCH
        elif (
            not os.path.isfile(path)
            or _is_under(path, sysconfig.get_path("stdlib"))
            or {"site-packages", "dist-packages"} & set(path.split(os.sep))
        ):
            owner = LIBRARY
        else:
            owner = PROGRAM
        self[file] = owner
        return owner

    def caller(self, frame: FrameType) -> tuple[int, FrameType]:
        """Who made the call that reached the recorder from this frame, and in which frame."""
        while True:
            code, above = frame.f_code, frame.f_back
            if code.co_name == STAND_IN:
                return RECORDER, frame
            owner = self[code.co_filename]
            if owner == TORCH and above and code.co_name == "handle_torch_function":
                frame = above.f_back or above  # past the function that was called
            elif owner == TORCH and above and (code.co_name in _RELAYS or code.co_filename == _OPS):
                frame = above
            else:
                return owner, frame

    def nearest_line(self, frame: FrameType | None) -> tuple[str, int] | None:
        while frame:
            file = frame.f_code.co_filename
            if self[file] == PROGRAM:
                return file, frame.f_lineno
            frame = frame.f_back
        return None


def invoke(function: Any, args: Any, kwargs: Any) -> Any:
    return function(*args, **kwargs)


def invoke_as(caller: FrameType) -> Any:
    """An `invoke` that passes for the caller's line, so that warnings name it and not ours."""
    code = invoke.__code__.replace(
        co_name=STAND_IN,
        co_filename=caller.f_code.co_filename,
        co_firstlineno=max((caller.f_lineno or 1) - 1, 0),
    )
    return FunctionType(code, caller.f_globals)


def spell_sites(line: tuple[str, int] | None, roots: list[str]) -> list[str]:
    """Relative to the first of the folders that holds the file."""
    if line is None:
        return []
    path = os.path.realpath(line[0])
    root = next((root for root in roots if _is_under(path, root)), roots[0])
    return [f"{os.path.relpath(path, os.path.realpath(root))}:{line[1]}"]


def _is_under(path: str, folder: str) -> bool:
    return path.startswith(os.path.join(os.path.realpath(folder), ""))
