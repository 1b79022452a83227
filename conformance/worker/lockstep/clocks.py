"""Gives the follower's own code the leader's time, so that a loop on the clock runs as long."""

from __future__ import annotations

import contextlib
import functools
import sys
import time
from typing import TYPE_CHECKING, Any

from torchconform.worker.lockstep.matching import BY_LIBRARY, BY_TORCH
from torchconform.worker.lockstep.tape import Ended
from torchconform.worker.recorder.frames import PROGRAM

if TYPE_CHECKING:
    from torchconform.worker.program.watch import Watch

_CLOCKS = ("time", "perf_counter", "monotonic", "process_time")


def hand_over(watch: Watch) -> None:
    def read(clock: Any) -> Any:
        now, frame = clock(), sys._getframe().f_back
        if frame is None or watch.owners[frame.f_code.co_filename] != PROGRAM:
            return now
        watch.say_once(reads_clock=True)
        lane, key = watch.lanes.current(), (watch.site(frame), clock.__name__)
        with contextlib.suppress(Ended):
            if lane.leads and not lane.is_lost:
                lane.put(key, BY_TORCH, now)
            elif not lane.is_lost and (record := lane.find(key, stop=BY_LIBRARY)):
                return record.body
        return now

    for name in (*_CLOCKS, *(f"{name}_ns" for name in _CLOCKS)):
        clock = getattr(time, name)  # a partial does not become a method, as a function would
        setattr(time, name, functools.update_wrapper(functools.partial(read, clock), clock))
