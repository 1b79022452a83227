"""Keeps a program that runs in a copy of the working folder from writing to the real one."""

from __future__ import annotations

import errno
import os
import sys
from importlib.machinery import ModuleSpec, PathFinder
from typing import TYPE_CHECKING, Any

from torchconform.worker.recorder import imports
from torchconform.worker.recorder.frames import is_under

if TYPE_CHECKING:
    from torchconform.worker.program.watch import Watch

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
# Python's audit events, with the positions of each path that they change and of its folder.
_CHANGING: dict[str, tuple[tuple[int, int | None], ...]] = {
    "open": ((0, None),),
    "os.remove": ((0, 1),),
    "os.rmdir": ((0, 1),),
    "os.mkdir": ((0, 2),),
    "os.rename": ((0, 2), (1, 3)),
    "os.link": ((1, 3),),
    "os.symlink": ((1, 2),),
    "os.chmod": ((0, 2),),
    "os.utime": ((0, 3),),
    "os.truncate": ((0, None),),
    "shutil.rmtree": ((0, None),),
    "sqlite3.connect": ((0, None),),
}


def protect(watch: Watch) -> None:
    real, copy, *own = (watch.settings[name] for name in ("folder", "copy", "scratch", "bytecode"))
    left, written = {os.path.join(copy, name) for name in watch.settings["left"]}, set()

    def audit(event: str, args: Any) -> None:
        if event not in _CHANGING:
            return
        reads = event == "open" and not args[2] & _WRITING
        if reads and not left:
            return
        for position, folder in _CHANGING[event]:
            if isinstance(args[position], int) or args[position] == ":memory:":
                continue
            path = _located(args[position], -1 if folder is None else args[folder])
            if not reads:
                written.update({path} & left)
                if is_under(path, real) and not any(is_under(path, each) for each in own):
                    _refuse(watch, event, path)
            elif path in left and path not in written:
                watch.say_once(resumed=True)

    sys.addaudithook(audit)
    imports.after("torch", _audit_saves)
    sys.meta_path.insert(0, _FromCopy(real, copy))


def _located(path: Any, folder: int) -> str:
    start = f"/proc/self/fd/{folder}" if folder >= 0 else ""
    return os.path.realpath(os.path.join(start, os.fsdecode(path)))


def _refuse(watch: Watch, event: str, path: str) -> None:
    if event == "os.mkdir" and os.path.isdir(path):
        return
    if "__pycache__" not in path:  # Python does without
        watch.say_once(refused=os.path.relpath(path, watch.settings["folder"]))
    raise PermissionError(errno.EROFS, "torchconform leaves the working folder unchanged", path)


def _audit_saves(torch: Any) -> None:
    """`torch.save` opens its file in C++."""
    writer = torch.serialization._open_zipfile_writer_file
    begin = writer.__init__

    def begin_audited(self: Any, name: Any, *args: Any, **kwargs: Any) -> None:
        sys.audit("open", name, "wb", os.O_WRONLY)
        begin(self, name, *args, **kwargs)

    writer.__init__ = begin_audited


class _FromCopy:
    """A package that is installed with `pip install -e` would be imported from the real folder."""

    def __init__(self, real: str, copy: str) -> None:
        self.real, self.copy = real, copy

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        spec = imports.found_behind(self, name, path, target) if path is None else None
        if spec is None:
            return None
        home = os.path.dirname(next(iter(spec.submodule_search_locations or ()), spec.origin or ""))
        if not home or not is_under(os.path.realpath(home) + os.sep, self.real):
            return spec
        twin = os.path.normpath(os.path.join(self.copy, os.path.relpath(home, self.real)))
        is_copied = is_under(os.path.realpath(twin) + os.sep, self.copy)  # and not shared
        return (PathFinder.find_spec(name, [twin]) if is_copied else None) or spec
