"""Whose code a stack frame runs, and which line of the program a call belongs to."""

from __future__ import annotations

import functools
import os
import sys
import sysconfig
from types import CodeType, FrameType, FunctionType, TracebackType
from typing import Any

PROGRAM, LIBRARY, TORCH, RECORDER = range(4)
STAND_IN = "<recorded>"
_GENERATED = f"{os.sep}_remote_module_"  # code that torch writes to a temporary folder

# Torch's frames that only pass a call on: decorators, dispatchers and other modes. So do
# those between `unique` and its variants, such as `_return_counts`.
_RELAYS = frozenset({"fn", "wrapper", "decorate_context", "__torch_function__"})
_OPS = os.path.join("torch", "_ops.py")
_INSTALLED = frozenset({"site-packages", "dist-packages"})
_WORKER = os.path.dirname(os.path.dirname(__file__))


class Owners(dict[str, int]):
    """By file name. The program's own files are all that are not installed."""

    def __missing__(self, file: str) -> int:
        path = os.path.realpath(file)
        module = sys.modules.get("torch")  # its own lookups may be watched, and lead back here
        torch = module and object.__getattribute__(module, "__file__")
        if is_under(path, _WORKER):
            owner = RECORDER
        elif (torch and is_under(path, os.path.dirname(torch))) or _GENERATED in path:
            owner = TORCH
        elif (
            not os.path.isfile(path)
            or is_under(path, sysconfig.get_path("stdlib"))
            or is_under(path, sysconfig.get_path("scripts"))
            or _INSTALLED.intersection(path.split(os.sep))
            or f"{os.sep}torchinductor_" in path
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
            elif owner == TORCH and above and _is_relay(code):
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

    def library_line(self, frame: FrameType | None) -> str:
        """The innermost line of an installed package other than torch, below the program's."""
        while frame and (owner := self[frame.f_code.co_filename]) != PROGRAM:
            if owner == LIBRARY and (
                line := spell_library_line(frame.f_code.co_filename, frame.f_lineno)
            ):
                return line
            frame = frame.f_back
        return ""


def _is_relay(code: CodeType) -> bool:
    return code.co_name in _RELAYS or "_return_" in code.co_name or code.co_filename.endswith(_OPS)


def without_recorder(trace: TracebackType | None) -> TracebackType | None:
    frames = []
    while trace:
        code = trace.tb_frame.f_code
        if not code.co_filename.startswith(_WORKER + os.sep) and code.co_name != STAND_IN:
            frames.append((trace.tb_frame, trace.tb_lasti, trace.tb_lineno))
        trace = trace.tb_next
    for frame in reversed(frames):
        trace = TracebackType(trace, *frame)
    return trace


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


@functools.cache
def spell_file(file: str, *roots: str) -> str:
    """Relative to the first of the folders that holds it."""
    path = os.path.realpath(file)
    root = next((root for root in roots if is_under(path, root)), roots[0])
    return os.path.relpath(path, os.path.realpath(root))


def spell_sites(line: tuple[str, int] | None, roots: list[str]) -> list[str]:
    return [f"{spell_file(line[0], *roots)}:{line[1]}"] if line else []


def spell_library_line(file: str, line: int) -> str:
    """Such as "transformers/trainer.py:2325". The standard library's get none."""
    parts = file.split(os.sep)
    installed = [at for at, part in enumerate(parts) if part in _INSTALLED]
    installed *= parts[-1] != "typing_extensions.py"  # torch's `deprecated`
    return f"{'/'.join(parts[installed[-1] + 1 :])}:{line}" if installed else ""


def is_under(path: str, folder: str) -> bool:
    return path.startswith(os.path.join(os.path.realpath(folder), ""))
