"""Directional derivatives of a case's backward passes, by differences of the float64 model."""

from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from torchconform.reference.core.case import Call, Case, Input, leaves, mapped
from torchconform.reference.core.dtypes import Array
from torchconform.reference.core.outcomes import Refused, Terms, Unspecified, under
from torchconform.reference.core.program import Program
from torchconform.reference.core.semantics import BY_SPELLING, is_in_place
from torchconform.reference.core.tensor import Tensor, new

STEP = 2.0**-22


@dataclass(frozen=True)
class Slope:
    """Where a derivative lies: between the one-sided ones, which differ only at a kink."""

    low: float
    high: float
    magnitude: float  # the sum of its terms' absolute values
    terms: int
    noise: float  # the error of the differences themselves


@dataclass
class Objective:
    """The sum of every output that a backward pass started from, times its gradient."""

    case: Case
    steps: tuple[Call, ...]
    device: str

    def __post_init__(self) -> None:
        self._constants: dict[Call, Any] = {}
        self._held: list[Any] = []
        self.outputs, self.weights = self._evaluate({})

    @cached_property
    def weight(self) -> float:
        return float(np.abs(self.weights).max(initial=0))

    @cached_property
    def _subgradient(self) -> str | None:
        """A function's rule for kinks does not carry over to a composition."""
        models = [BY_SPELLING[call.function] for call in self.steps]
        rules = [model.kinks for model in models if model.op not in ("clone", "backward")]
        return rules[0] if len(rules) == 1 else None

    def slope(self, leaf: Input, direction: Array) -> Slope | None:
        """The derivative by `leaf` along `direction`, or None where it has none."""
        if (sides := self._one_sided(leaf, direction, STEP)) is None:
            return None
        left, right, moved = sides
        low, high = np.minimum(left, right), np.maximum(left, right)
        margin = 1e-2 * np.abs(self.weights) * np.abs(direction).max()
        kink = high - low > margin
        if self._subgradient and kink.any():
            # A kink that is merely within a step is gone at a much shorter one.
            closer = self._one_sided(leaf, direction, STEP * 2.0**-14)
            kink &= closer is not None and np.abs(closer[0] - closer[1]) > high - low - margin
            halved = self._subgradient == "halved"
            chosen = (low + high) / 2 if halved else np.clip(0, low, high)
            low, high = np.where(kink, chosen, low), np.where(kink, chosen, high)
        size = np.abs(self.weights[moved]) * (np.abs(self.outputs[moved]) + 1)
        return Slope(
            low=float(low.sum()),
            high=float(high.sum()),
            terms=int(moved.sum()),
            magnitude=float(np.maximum(np.abs(left), np.abs(right)).sum()),
            noise=float(size.sum()) * 2.0**-48 / STEP,
        )

    def _one_sided(
        self, leaf: Input, direction: Array, step: float
    ) -> tuple[Array, Array, Array] | None:
        """Each weighted output's slope from the left and from the right, and whether it moved."""
        values = leaf.values
        try:
            ahead = self._evaluate({leaf: values + step * direction})[0]
            behind = self._evaluate({leaf: values - step * direction})[0]
        except (Refused, Unspecified):  # the step left the domain
            return None
        if not (ahead.shape == behind.shape == self.outputs.shape):
            return None
        with np.errstate(all="ignore"):
            right = (self.weights.conj() * (ahead - self.outputs)).real / step
            left = (self.weights.conj() * (self.outputs - behind)).real / step
        if not (np.isfinite(right).all() and np.isfinite(left).all()):
            return None
        return left, right, (ahead != self.outputs) | (behind != self.outputs)

    def _evaluate(self, moved: dict[Input, Array]) -> tuple[Array, Array]:
        program = Program(Terms(self.device, rounding=False, held=self._held))
        for leaf in self.case.inputs:
            if leaf.requires_grad:
                program.values[leaf] = _leaf(leaf, moved.get(leaf))
        for call in self.steps:
            if call.no_grad and is_in_place(call.function):
                self._write_unseen(program, call)
                continue
            operands = leaves(mapped((call.args, call.kwargs), program.resolve), Tensor)
            watched = any(tensor.requires_grad for tensor in operands)
            result = program.run(call)
            if watched and not any(tensor.requires_grad for tensor in leaves(result, Tensor)):
                # What leaves the graph, by detach or as an index, is a constant to autograd.
                program.values[call] = deepcopy(self._constants.setdefault(call, result))
        outputs, weights = ([t.values.ravel() for t in column] for column in zip(*program.seeds))
        return np.concatenate(outputs), np.concatenate(weights)

    def _write_unseen(self, program: Program, call: Call) -> None:
        """To autograd, a write under no_grad adds a constant to its target."""
        before = program.resolve(call.args[0]).values.copy()
        target = program.run(call)
        old, written = self._constants.setdefault(call, (before, target.values.copy()))
        with under(program.terms):
            target.write(written + (before - old) if target.requires_grad else written)


def _leaf(leaf: Input, values: Array | None) -> Tensor:
    """The leaf with these values, in memory where no two elements share a cell."""
    tensor = leaf.tensor()
    if values is None:
        return tensor
    window = tensor.window(tensor.storage.cells)
    if tensor.overlaps_itself():
        tensor = replace(new(values, leaf.dtype, slack=0.0), tracked=True)
        tensor.storage.slack = None
    else:
        window[...] = values
        tensor.conj = tensor.neg = False
    return tensor
