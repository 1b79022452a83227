"""Lists the classes that a file of `torch.save` names, without unpickling it."""

from __future__ import annotations

import _compat_pickle
import contextlib
import os
import pickletools
import zipfile
from collections.abc import Iterator
from typing import IO, Any

_LEGACY_PICKLES = 4  # a magic number, a version, a description of the system, the object


def classes_in(file: Any) -> list[str] | None:
    try:
        with _borrowed(file) as stream:
            start = stream.tell()
            zipped = stream.read(2) == b"PK"
            stream.seek(start)
            if not zipped:
                return sorted({name for _ in range(_LEGACY_PICKLES) for name in _globals(stream)})
            with zipfile.ZipFile(stream) as archive:
                member = next(name for name in archive.namelist() if name.endswith("/data.pkl"))
                return sorted(set(_globals(archive.open(member))))
    except Exception:  # whatever is wrong with the file is for `torch.load` to say
        return None


@contextlib.contextmanager
def _borrowed(file: Any) -> Iterator[IO[bytes]]:
    if isinstance(file, (str, os.PathLike)):
        if not os.path.isfile(file):  # a pipe can be read only once
            raise OSError("not a regular file")
        with open(file, "rb") as stream:
            yield stream
        return
    position = file.tell()
    file.seek(position)  # raises before anything is read, if there is no way back
    try:
        yield file
    finally:
        file.seek(position)


def _globals(stream: IO[bytes]) -> Iterator[str]:
    pushed: list[Any] = [None, None]  # the last two values, which is all that STACK_GLOBAL takes
    memo: dict[Any, Any] = {}
    for opcode, argument, _ in pickletools.genops(stream):
        if opcode.name in ("GLOBAL", "STACK_GLOBAL"):
            module, name = str(argument).split(" ") if argument else pushed
            # Protocol 2 spells names as Python 2 did.
            module, name = _compat_pickle.NAME_MAPPING.get((module, name), (module, name))
            yield f"{_compat_pickle.IMPORT_MAPPING.get(module, module)}.{name}"
        if opcode.name == "MEMOIZE" or opcode.name.endswith("PUT"):
            memo[len(memo) if argument is None else argument] = pushed[1]
        elif opcode.name != "FRAME":
            pushed = [pushed[1], memo[argument] if opcode.name.endswith("GET") else argument]
