"""Charges CPU time and memory to the program's lines, by looking at it from a thread of its own.

Importing and compiling are left out, since they depend on caches and on how torch was packaged. So
is the garbage collector, whose pauses fall on another line in each build.
"""

from __future__ import annotations

import _thread
import gc
import os
import resource
import sys
import time
from collections import defaultdict
from types import FrameType
from typing import TYPE_CHECKING

from torchconform.worker.recorder.frames import PROGRAM, spell_sites
from torchconform.worker.recorder.processes import at_end

if TYPE_CHECKING:
    from torchconform.worker.program.watch import Watch

_SECONDS = 0.01
_SETTING_UP = ("<frozen importlib._bootstrap>", os.path.join("_dynamo", "convert_frame.py"))


class Sampler:
    def __init__(self, watch: Watch) -> None:
        self._watch = watch
        self._collecting = self._since = 0.0
        gc.callbacks.append(self._time_collection)
        self._begin()
        os.register_at_fork(after_in_child=self._begin)
        at_end(self._finish)

    def _begin(self) -> None:
        self._costs: dict[str, list[float]] = defaultdict(lambda: [0.0, 0.0])
        self._running = True
        # Not a `threading.Thread`, which the program could see and wait for.
        _thread.start_new_thread(self._sample, (_thread.get_ident(),))

    def _sample(self, main: int) -> None:
        """It reads no file, during which the program would run on to another line."""
        seconds, peak = self._used()
        while self._running:
            time.sleep(_SECONDS)
            stacks = {thread: _stack(frame) for thread, frame in sys._current_frames().items()}
            before, (seconds, peak) = (seconds, peak), self._used()
            if (site := self._site(stacks, main)) is not None:
                self._costs[site][0] += seconds - before[0]
                self._costs[site][1] += peak - before[1]

    def _site(self, stacks: dict[int, list[tuple[str, int]]], main: int) -> str | None:
        if any(file.endswith(_SETTING_UP) for stack in stacks.values() for file, _ in stack):
            return None
        owners, roots = self._watch.owners, self._watch.settings["roots"]
        own = (line for line in stacks.get(main, ()) if owners[line[0]] == PROGRAM)
        return "".join(spell_sites(next(own, None), roots))

    def _finish(self) -> None:
        if self._running:
            self._running = False
            cuda = sys.modules.get("torch.cuda")
            if cuda and cuda.is_initialized():
                self._costs[""][1] += cuda.max_memory_allocated()
            self._watch.log.write(costs=self._costs.copy())

    def _time_collection(self, phase: str, _: object) -> None:
        if phase == "start":
            self._since = time.thread_time()
        else:
            self._collecting += time.thread_time() - self._since

    def _used(self) -> tuple[float, float]:
        """CPU seconds, and the peak of memory in bytes. The sampling itself does not count."""
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
        return time.process_time() - time.thread_time() - self._collecting, peak


def _stack(frame: FrameType | None) -> list[tuple[str, int]]:
    lines = []
    while frame:
        lines.append((frame.f_code.co_filename, frame.f_lineno))
        frame = frame.f_back
    return lines
