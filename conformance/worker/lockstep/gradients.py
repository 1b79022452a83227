"""Catches the gradient that one call passes to each of its inputs.

A hook on a tensor would show only the sum over all that use it. So the hooks go on the call's own
nodes, whose number and kind differ between releases.
"""

from __future__ import annotations

import contextlib
import functools
from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch._C import DisableTorchFunction, _current_graph_task_id

from torchconform.worker.lockstep.calls import PendingCall
from torchconform.worker.lockstep.tensors import memory_of

_LEAF = torch._C._functions.AccumulateGrad
next_node = torch.autograd._get_sequence_nr

#: Gets an input's position, its gradient and those of the results. Gives another gradient, or None.
Receiver = Callable[[int, Tensor, dict[int, Tensor]], "Tensor | None"]


def note_inputs(call: PendingCall) -> None:
    """Before the call, which may write to them."""
    for position, tensor in enumerate(call.inputs):
        if tensor.requires_grad:
            node = _node_of(tensor)
            call.edges.setdefault(
                id(tensor) if node is None else (node, tensor.output_nr), position
            )
    call.first_node = next_node()


def nodes_before(tensor: Tensor, number: int) -> set[int]:
    """The numbers of the first nodes below the tensor that are older than `number`."""
    nodes = [tensor.grad_fn]
    for node in nodes:
        if type(node) is not _LEAF and node._sequence_nr() >= number:
            nodes += {below for below, _ in node.next_functions if below and below not in nodes}
    return {node._sequence_nr() for node in nodes}


def _node_of(tensor: Tensor) -> Any:
    with contextlib.suppress(RuntimeError):  # some views have no history after a write
        return tensor.grad_fn
    return None


class Exits:
    """The edges by which gradients leave a call."""

    def __init__(self, call: PendingCall, results: list[Tensor]) -> None:
        self._roots: dict[Any, list[tuple[int, int]]] = defaultdict(list)
        self._edges: dict[Any, list[tuple[int, int]]] = defaultdict(list)
        for position, result in enumerate(results):
            node = _node_of(result)
            if node is not None and node._sequence_nr() >= call.first_node:
                self._roots[node].append((result.output_nr, position))
        nodes, seen = list(self._roots), set(self._roots)
        for node in nodes:
            for slot, edge in enumerate(node.next_functions):
                below = edge[0]
                is_leaf = type(below) is _LEAF
                target = id(below.variable) if is_leaf else edge
                if target in call.edges:
                    self._edges[node].append((slot, call.edges[target]))
                elif not (below is None or is_leaf or below in seen):
                    seen.add(below)
                    nodes += [below] * (below._sequence_nr() >= call.first_node)
        self.counts = Counter(position for edges in self._edges.values() for _, position in edges)

    def hook(self, receive: Receiver) -> None:
        flow = _Flow(self.counts, receive)
        for node in {**self._roots, **self._edges}:
            slots = self._roots.get(node, ()), self._edges.get(node, ())
            node.register_hook(functools.partial(flow.passed, *slots))


class _Flow:
    """One call's share of a backward pass. It holds no node, or the graph would never be freed."""

    def __init__(self, counts: Counter[int], receive: Receiver) -> None:
        self._counts, self._receive = counts, receive
        self._task = None

    def passed(self, results: Any, inputs: Any, given: Any, taken: Any) -> Any:
        if self._task != _current_graph_task_id():
            self._task, self._left = _current_graph_task_id(), dict(self._counts)
            self._sums: dict[int, Tensor] = {}
            self._upstream: dict[int, Tensor] = {}
        gradients, changed = list(given), False
        with DisableTorchFunction():
            self._upstream.update((at, taken[k]) for k, at in results if taken[k] is not None)
            for slot, position in inputs:
                if (other := self._add(position, gradients[slot])) is not None:
                    gradients[slot], changed = other, True
        if not any(self._left.values()):
            self._upstream.clear()
        return tuple(gradients) if changed else None

    def _add(self, position: int, gradient: Tensor | None) -> Tensor | None:
        """An input's gradient is whole once the last of its edges has passed."""
        self._left[position] -= 1
        if gradient is None or not memory_of(gradient):
            return None
        earlier = self._sums.pop(position, None)
        whole = gradient.detach() if earlier is None else gradient.detach() + earlier
        if self._left[position]:
            self._sums[position] = whole
            return None
        other = self._receive(position, whole, self._upstream)
        if other is None:
            return None
        other = (
            other.to(gradient.device) if earlier is None else other.to(gradient.device) - earlier
        )
        if not gradient.requires_grad and gradient.is_contiguous():
            return other
        twin = gradient.clone()  # with its layout, and its graph for a second derivative
        twin.data.copy_(other)
        return twin
