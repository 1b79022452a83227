"""The old build's side: puts on the tape whatever the follower cannot be trusted to have."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Hashable
from typing import Any

from torch import Tensor

from torchconform.worker.lockstep import generators
from torchconform.worker.lockstep.calls import PendingCall
from torchconform.worker.lockstep.gradients import Exits
from torchconform.worker.lockstep.lanes import Lane
from torchconform.worker.lockstep.matching import BY_TORCH
from torchconform.worker.lockstep.side import Side, plain_value
from torchconform.worker.lockstep.tape import Ended
from torchconform.worker.lockstep.tensors import (
    Notes,
    dense,
    found_in,
    in_plain_form,
    outline,
    owners_of,
    version_of,
)
from torchconform.worker.program.watch import Watch

_VIEWS_IN_FULL = 3  # of one line. After those, equal strides stand for equal values


class Leader(Side):
    def __init__(self, watch: Watch) -> None:
        super().__init__(watch)
        self._sent = Notes()  # the version that the follower has
        self._views: Counter[Hashable] = Counter()

    def alias(self, tensor: Tensor, of: Tensor) -> None:
        super().alias(tensor, of)
        if self._is_sent(of):
            self._sent.set(tensor, version_of(tensor))

    def forget(self, tensor: Tensor) -> None:
        self._sent.pop(tensor)

    def _is_sent(self, tensor: Tensor) -> bool:
        version = version_of(tensor)
        if self.origins.get(tensor):
            return False
        return self._sent.get(tensor) == version or self._sent.get(tensor._base) == version

    def _mark_sent(self, tensor: Tensor) -> None:
        self.origins.pop(tensor)
        self._sent.set(tensor, version_of(tensor))

    def before(self, lane: Lane, call: PendingCall) -> None:
        """Inputs that no compared call made: loaded, built by torch's modules, or from NumPy."""
        self.read_streams(call)
        everything = call.function.op == "save"
        fresh = {k: t for k, t in enumerate(call.inputs) if everything or not self._is_sent(t)}
        values: list[Tensor] = []
        call.number = lane.calls
        arrivals = [
            (k, _entry(tensor, values), tuple(self.origins.get(tensor) or ()))
            for k, tensor in fresh.items()
        ]
        _put(lane, call.key, call.maker, (call.number, arrivals, call.streams), values)
        for tensor in fresh.values():
            self._mark_sent(tensor)
        self.prepare(call)

    def raised(self, lane: Lane, call: PendingCall, error: Exception) -> None:
        lane.put((call.number,), BY_TORCH, type(error).__name__)

    def after(self, lane: Lane, call: PendingCall, result: Any) -> Any:
        values: list[Tensor] = []
        positions = self.written(call)
        written = [(k, _entry(self.part_written(call, k), values)) for k in positions]
        results = found_in((result,), [])
        owners = owners_of(results, call.inputs)
        is_view = bool(results) and not positions and min(owners) >= 0 and not call.function.is_unit
        if is_view:
            self._views[call.key] += 1
        in_full = not is_view or self._views[call.key] <= _VIEWS_IN_FULL
        entries = [
            _entry(tensor, values, in_full and owner not in positions)
            for tensor, owner in zip(results, owners)
        ]
        state = self.state_of(call)
        left = [(name, _entry(tensor, values)) for name, tensor in state.tensors.items()]
        settings = {name: holder[key] for name, (holder, key) in state.settings.items()}
        streams = generators.states_of(call.generators) if call.generators else []
        exits = Exits(call, results) if call.edges and in_full else None
        keys = [key for key in result if type(key) is str] if type(result) is dict else None
        body = (
            *(written, entries, owners, left, settings, plain_value(result), keys),
            streams if streams != call.streams else [],
            sorted(exits.counts) if exits else None,
        )
        _put(lane, (call.number,), BY_TORCH, body, values)
        for k in positions:
            base = call.inputs[k]._base
            if base is not None and self._sent.get(base) == call.versions[k]:
                self._mark_sent(base)
            self._mark_sent(call.inputs[k])
        for tensor in (*results, *state.tensors.values()):
            self._mark_sent(tensor)
        if exits:
            exits.hook(functools.partial(self._put_gradient, call.number))
        return result

    def _put_gradient(self, number: Any, position: int, gradient: Tensor, _: Any) -> None:
        values: list[Tensor] = []
        lane = self.watch.lanes.current()
        if not lane.is_lost:
            try:
                _put(lane, (number, position), BY_TORCH, _entry(gradient, values), values)
            except Ended:
                lane.is_lost = True


def _entry(tensor: Tensor, values: list[Tensor], with_values: bool = True) -> Any:
    """Its outline, or None if it has none. What must follow on the tape is added to `values`."""
    plain = in_plain_form(tensor)
    if plain is None:
        return None
    if with_values:
        values.append(plain)
    return outline(plain, with_values)


def _put(lane: Lane, key: Hashable, maker: int, body: Any, values: list[Tensor]) -> None:
    sizes = [tensor.numel() * tensor.element_size() for tensor in values]
    lane.put(key, maker, body, sum(sizes))
    for tensor, size in zip(values, sizes):
        if size:
            flat = dense(tensor)
            lane.end.write(flat.data_ptr(), size)
