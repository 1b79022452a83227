"""Notes the program's calls as `record` does, so that they can be replayed on other values."""

from __future__ import annotations

from collections.abc import Hashable
from types import FrameType

from torchconform.worker.lockstep.calls import PendingCall
from torchconform.worker.lockstep.matching import BY_TORCH
from torchconform.worker.program.watch import Watch
from torchconform.worker.recorder import hooks
from torchconform.worker.recorder.calls import Recorder
from torchconform.worker.recorder.journal import CAPACITY


class WorkloadNotes:
    def __init__(self, watch: Watch) -> None:
        self._recorder = Recorder(watch.settings["workload"], watch.settings["roots"], watch.owners)
        self._noted: set[Hashable] = set()

    def add(self, call: PendingCall, frame: FrameType) -> None:
        """Only the first of its kind."""
        if call.key in self._noted or len(self._noted) >= CAPACITY:
            return
        self._noted.add(call.key)
        name, form, internal = call.function.name, call.function.form, call.maker == BY_TORCH
        noted = hooks.describe(name, form, internal, call.func, call.args, call.kwargs)
        if noted and name.startswith("torch."):
            self._recorder.note(noted, frame)
