"""Recurrent layers."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from torchconform.reference.core.case import leaves
from torchconform.reference.core.dtypes import Array
from torchconform.reference.core.modules import (
    Shapes,
    Weights,
    called,
    constructed,
    exclude_mixed_dtypes,
    read_weights,
)
from torchconform.reference.core.outcomes import require, terms, unspecified_if
from torchconform.reference.core.running import Rounded, exact, read, returned
from torchconform.reference.core.running_functions import (
    cat,
    dropout,
    linear,
    sigmoid,
    stack,
    tanh,
    where,
)
from torchconform.reference.core.semantics import Script, models
from torchconform.reference.core.tensor import Tensor

State = Sequence[Rounded]  # the hidden state, and then the cell's if there is one
#: The next state, given the input's and the hidden state's part of the gates, and the projection.
Cell = Callable[[Rounded, Rounded, State, Rounded | None], State]


def _script(module: str, state: str) -> Script:
    def script(result: str, weights: str, x: str, *hx: str, lengths: str = "", **kw: str) -> str:
        lines = constructed(module, weights, **kw)
        # cuDNN moves a module's weights into one block of memory.
        lines.append("weights = {name: weight.clone() for name, weight in weights.items()}")
        order = "batch_first=module.batch_first"
        if lengths:
            packing = f"pack_padded_sequence({x}, {lengths}, {order}, enforce_sorted=False)"
            lines.append(f"packed = torch.nn.utils.rnn.{packing}")
        lines.append(f"output, {state} = {called('packed' if lengths else x, *hx)}")
        if lengths:
            lines.append(f"output, _ = torch.nn.utils.rnn.pad_packed_sequence(output, {order})")
        return "\n".join([*lines, f"{result} = output, {state.strip('()')}"])

    return script


@models("builtins.LSTM", op="LSTM", script=_script("LSTM", "(h_n, c_n)"))
def lstm(
    weights: Weights, input: Tensor, hx: Sequence[Tensor] | None = None, **options: Any
) -> tuple[Tensor, ...]:
    return Recurrent(4, **options).run(_lstm_cell, weights, input, hx)


@models("builtins.GRU", op="GRU", script=_script("GRU", "h_n"))
def gru(
    weights: Weights, input: Tensor, hx: Tensor | None = None, **options: Any
) -> tuple[Tensor, ...]:
    return Recurrent(3, **options).run(_gru_cell, weights, input, [hx] if hx else None)


def _lstm_cell(given: Rounded, fed: Rounded, state: State, projection: Rounded | None) -> State:
    gates = given + fed
    (i, f, _, o), g = _chunks(sigmoid(gates), 4), tanh(_chunks(gates, 4)[2])
    c = f * state[1] + i * g
    h = o * tanh(c)
    return h if projection is None else linear(h, projection, None), c


def _gru_cell(given: Rounded, fed: Rounded, state: State, _: Rounded | None) -> State:
    r, z = _chunks(sigmoid(given + fed), 3)[:2]
    n = tanh(_chunks(given, 3)[2] + r * _chunks(fed, 3)[2])
    return [n + z * (state[0] - n)]  # (1 - z) n + z h, as kernels round it


def _chunks(gates: Rounded, count: int) -> list[Rounded]:
    size = gates.shape[1] // count
    return [gates[:, k * size : (k + 1) * size] for k in range(count)]


@dataclass(frozen=True)
class Recurrent:
    """The module's options. With `lengths`, its input is packed and its output padded again."""

    gates: int
    input_size: int
    hidden_size: int
    num_layers: int = 1
    bias: bool = True
    batch_first: bool = False
    dropout: float = 0.0
    bidirectional: bool = False
    proj_size: int = 0
    training: bool = True
    lengths: Sequence[int] | None = None

    @property
    def directions(self) -> list[str]:
        """What each adds to the names of its weights."""
        return ["", "_reverse"][: 1 + self.bidirectional]

    @property
    def shapes(self) -> Shapes:
        return dict(self._shapes())

    def state_shapes(self, *batch: int) -> list[tuple[int, ...]]:
        sizes = [self.proj_size or self.hidden_size, self.hidden_size][: self.gates - 2]
        return [(self.num_layers * len(self.directions), *batch, size) for size in sizes]

    def _shapes(self) -> Iterator[tuple[str, tuple[int, ...]]]:
        rows, output = self.gates * self.hidden_size, self.proj_size or self.hidden_size
        for layer in range(self.num_layers):
            inputs = output * len(self.directions) if layer else self.input_size
            for name in (f"l{layer}{direction}" for direction in self.directions):
                yield f"weight_ih_{name}", (rows, inputs)
                yield f"weight_hh_{name}", (rows, output)
                if self.bias:
                    yield from ((f"bias_{part}_{name}", (rows,)) for part in ("ih", "hh"))
                if self.proj_size:
                    yield f"weight_hr_{name}", (output, self.hidden_size)

    def run(
        self, cell: Cell, weights: Weights, input: Tensor, hx: Sequence[Tensor] | None
    ) -> tuple[Tensor, ...]:
        self._check(weights, input, hx)
        named, is_batched = read_weights(weights, self.shapes), input.ndim == 3
        x = read(input) if is_batched else read(input)[:, None]
        x = x.transpose(0, 1) if self.batch_first and is_batched else x
        unspecified_if(not x.shape[0], "a sequence of no steps")
        shapes = self.state_shapes(x.shape[1])
        first = [exact(np.zeros(shape), input.dtype) for shape in shapes]
        if hx is not None:
            given = self.state_shapes(*x.shape[1:2] * is_batched)
            require([each.shape for each in hx] == given, "rejects-state-shape")
            first = [read(each).reshape(*shape) for each, shape in zip(hx, shapes)]
        x, last = self._layers(cell, named, x, first)
        if not is_batched:
            return returned(*(each[:, 0] for each in (x, *last)))
        return returned(x.transpose(0, 1) if self.batch_first else x, *last)

    def _check(self, weights: Weights, input: Tensor, hx: Sequence[Tensor] | None) -> None:
        require(self.proj_size < self.hidden_size, "rejects-projection")
        require(input.ndim in (2, 3), "rejects-rank")
        require(input.shape[-1] == self.input_size, "rejects-input-size")
        tensors = list(leaves([input, weights, hx], Tensor))
        exclude_mixed_dtypes(*tensors)
        evaluates = terms().device == "cuda" and not self.training
        unspecified_if(evaluates and any(t.requires_grad for t in tensors), "cuDNN keeps no graph")

    def _layers(
        self, cell: Cell, weights: dict[str, Rounded], x: Rounded, first: State
    ) -> tuple[Rounded, State]:
        """The last layer's output, and the state that each layer and direction ends in."""
        active = None
        if self.lengths is not None:
            active = np.arange(max(self.lengths))[:, None, None] < np.array(self.lengths)[:, None]
            x = x[: len(active)]
        ends: list[State] = []
        for layer in range(self.num_layers):
            x, outputs = dropout(x, self.dropout, self.training) if layer else x, []
            for direction in self.directions:
                own = {name: weights.get(f"{name}_l{layer}{direction}") for name in _PARTS}
                state = [each[len(ends)] for each in first]
                output, end = _scan(cell, own, x, state, active, reverse=bool(direction))
                outputs.append(output)
                ends.append(end)
            x = cat(outputs, 2)
        if active is not None:
            x = where(active, x, exact(np.zeros(x.shape), x.dtype))
        return x, [stack(each) for each in zip(*ends)]


_PARTS = ("weight_ih", "weight_hh", "bias_ih", "bias_hh", "weight_hr")


def _scan(
    cell: Cell, own: dict[str, Any], x: Rounded, state: State, active: Array | None, reverse: bool
) -> tuple[Rounded, State]:
    """One layer in one direction. A sequence that is not `active` at a step keeps its state."""
    outputs, order = [], -1 if reverse else 1
    for t in range(x.shape[0])[::order]:
        given = linear(x[t], own["weight_ih"], own["bias_ih"])
        fed = linear(state[0], own["weight_hh"], own["bias_hh"])
        then = cell(given, fed, state, own["weight_hr"])
        state = then if active is None else [where(active[t], *two) for two in zip(then, state)]
        outputs.append(state[0])
    return stack(outputs[::order]), state
