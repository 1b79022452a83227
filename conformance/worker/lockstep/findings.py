"""What the follower found, by line and call. It holds sizes and shares, and none of the values."""

from __future__ import annotations

import os
import sys
from collections.abc import Hashable
from typing import Any

import torch

from torchconform.worker.lockstep.calls import Origin, PendingCall
from torchconform.worker.lockstep.judging import Rerun, mapped
from torchconform.worker.lockstep.lanes import Lane
from torchconform.worker.lockstep.tensors import found_in
from torchconform.worker.lockstep.workload import WorkloadNotes
from torchconform.worker.program.watch import Watch
from torchconform.worker.recorder.processes import at_end

_MOST_KEPT = 2**24  # bytes of real values in a reproducer


class Findings:
    def __init__(self, watch: Watch) -> None:
        self._watch, self._notes = watch, WorkloadNotes(watch)
        #: Something differed that could not be taken over, so stray differences may follow from it.
        self.adrift = False
        self._begin()
        os.register_at_fork(after_in_child=self._begin)
        at_end(self._finish)

    def _begin(self) -> None:
        self._differences: dict[Hashable, dict[str, Any]] = {}
        self._rounding: dict[str, list[float]] = {}

    def rounded(self, op: str, units: float) -> None:
        entry = self._rounding.setdefault(op, [0, 0.0])
        entry[:] = entry[0] + 1, max(entry[1], units)

    def has(self, origin: Origin, aspect: str) -> bool:
        return (origin.op, origin.site, origin.library, aspect) in self._differences

    def add(
        self, lane: Lane, origin: Origin, aspect: str, is_stray: bool = False, **details: Any
    ) -> None:
        """Written at once, since the process may not live to its end.

        `is_stray` says that it is in an input whose maker is not known.
        """
        key = origin.op, origin.site, origin.library, aspect
        if found := self._differences.get(key):
            found["count"] += 1
            for name in ("size", "share"):
                found[name] = max(found.get(name, 0), details.get(name, 0))
            return
        place = {"op": origin.op, "site": origin.site, "library": origin.library}
        progress = {"lane": lane.name, "calls": lane.calls, "step": lane.steps, "count": 1}
        details["may_follow"] = self.adrift and is_stray
        self._differences[key] = found = {**place, "aspect": aspect, **progress, **details}
        self._watch.log.write(difference=found)

    def note_for_replay(self, call: PendingCall) -> None:
        """So that made-up values can be tried on the very call that differed."""
        if call.inputs and not call.function.is_unit:
            self._notes.add(call, sys._getframe())

    def keep_values(self, call: PendingCall, rerun: Rerun | None, old: torch.Tensor) -> str:
        """On request, the name of a file with the call's real inputs and old's result."""
        if not (rerun and self._watch.settings["real_values"]):
            return ""
        held = rerun.args, rerun.kwargs, rerun.position, rerun.upstream, old
        if sum(tensor.nbytes for tensor in found_in(held, [])) > _MOST_KEPT:
            return ""
        name = f"values-{os.getpid()}-{len(self._differences)}.pt"
        copies = mapped(held, lambda x: x.detach().clone().requires_grad_(x.requires_grad))
        torch.save((call.function.name, *copies), os.path.join(self._watch.settings["logs"], name))
        return name

    def _finish(self) -> None:
        for found in self._differences.values():
            self._watch.log.write(difference=found)
        self._watch.log.write(rounding=self._rounding)
        self._begin()
