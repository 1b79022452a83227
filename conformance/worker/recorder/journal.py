"""One process's log, which is complete at every instant and so outlives any death.

`*.jsonl` gets a line for each new call, lookup or blind spot. `*.counts` is mapped into memory and
has three counters for each call, in the order of the lines.
"""

from __future__ import annotations

import contextlib
import itertools
import json
import mmap
import os
import time
from collections.abc import Iterator
from typing import Any

CAPACITY = 50_000  # calls
VARIANTS = 8  # of calls from one line that differ only in numbers and sizes
BEGUN, ENDED, BACKWARD = range(3)
COUNTERS = 3
INCOMPLETE = "incomplete"  # an empty file, which says that some log could not be written


class Log:
    """The lines alone."""

    def __init__(self, folder: str) -> None:
        self._stem = os.path.join(folder, f"{time.monotonic_ns():020}-{os.getpid()}")

    def write(self, **event: Any) -> None:
        # Opened each time, since a program may close descriptors that it does not know.
        with self._writing(), open(self._stem + ".jsonl", "ab") as stream:
            stream.write(json.dumps(event).encode() + b"\n")

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        """The program goes on, be it that the disk is full or that it outlived the recording."""
        try:
            yield
        except OSError:
            with contextlib.suppress(OSError):
                open(os.path.join(os.path.dirname(self._stem), INCOMPLETE), "ab").close()


class Journal(Log):
    def __init__(self, folder: str) -> None:
        super().__init__(folder)
        self._slots = itertools.count(0, COUNTERS)
        size = CAPACITY * COUNTERS * 8
        memory = mmap.mmap(-1, size)
        with self._writing(), open(self._stem + ".counts", "x+b") as stream:
            stream.truncate(size)
            memory = mmap.mmap(stream.fileno(), size)
        self.counts = memoryview(memory).cast("q")

    def add_call(self, call: dict[str, Any], pattern: int) -> int | None:
        """The index of the call's first counter, or None if there is no more room."""
        slot = next(self._slots)
        if slot >= len(self.counts):
            return None
        # On a full disk, touching a page that was never written would kill the program.
        with self._writing():
            with open(self._stem + ".counts", "r+b") as stream:
                stream.seek(slot * 8)
                stream.write(bytes(COUNTERS * 8))
            self.write(call=call, pattern=pattern, slot=slot)
            return slot
        return None
