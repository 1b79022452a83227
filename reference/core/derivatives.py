"""Directional derivatives of a case's backward passes, by differences of the float64 model."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Any

import numpy as np

from torchconform.reference.core.accuracy import finite_size
from torchconform.reference.core.case import Case, Input, Step, leaves, mapped
from torchconform.reference.core.dtypes import Array
from torchconform.reference.core.outcomes import Refused, Terms, Unspecified, under
from torchconform.reference.core.program import Program
from torchconform.reference.core.semantics import is_in_place
from torchconform.reference.core.source import BACKWARD_TWICE
from torchconform.reference.core.tensor import Tensor, new

STEP = 2.0**-22
LONG_STEP = 2.0**-13  # for a difference of differences
PREPARING = ("clone", "manual_seed")  # steps that only set the stage for a differentiated call


@dataclass(frozen=True)
class Slope:
    """Where a derivative lies: between the one-sided ones, which differ only at a kink."""

    low: float
    high: float
    magnitude: float  # the sum of its terms' absolute values
    terms: int
    noise: float  # the error of the differences themselves

    def widened(self, below: float, above: float) -> tuple[float, float]:
        return float(self.low - self.noise - below), float(self.high + self.noise + above)


@dataclass
class Objective:
    """The sum of every output that a backward pass started from, times its gradient."""

    case: Case
    steps: tuple[Step, ...]
    device: str
    #: The values of torch's results, where a gradient depends on what was drawn for them.
    given: dict[Step, Array] = field(default_factory=dict)
    order = 1

    def __post_init__(self) -> None:
        self._constants: dict[Step | tuple[Step, Step], Any] = {}
        self._held: list[Any] = []
        self._watched: dict[Step, bool] = {}
        self.outputs, self.weights = self._evaluate({})

    @cached_property
    def weight(self) -> float:
        return float(np.abs(self.weights).max(initial=0))

    @cached_property
    def _subgradient(self) -> str | None:
        """A function's rule for kinks does not carry over to a composition."""
        models = [call.model for call in self.steps]
        rules = [model.kinks for model in models if model.op not in (*PREPARING, "backward")]
        return rules[0] if len(rules) == 1 else None

    def slopes(self, leaf: Input, direction: Array) -> Iterator[Slope | None]:
        """Ever wider answers, of which the last is `slope`. The first costs half as much."""
        right = self._side(leaf, direction, STEP)
        if right is not None and not self._subgradient:
            yield self._summed(right, right, np.abs(right))
        yield None if right is None else self._two_sided(leaf, direction, right)

    def slope(self, leaf: Input, direction: Array) -> Slope | None:
        """The derivative by `leaf` along `direction`, or None where it has none."""
        return list(self.slopes(leaf, direction))[-1]

    def _two_sided(self, leaf: Input, direction: Array, right: Array) -> Slope | None:
        if (left := self._side(leaf, direction, -STEP)) is None:
            return None
        low, high = np.minimum(left, right), np.maximum(left, right)
        margin = 1e-2 * np.abs(self.weights) * np.abs(direction).max()
        kink = high - low > margin
        if self._subgradient and kink.any():
            # A kink that is merely within a step is gone at a much shorter one.
            a, b = (self._side(leaf, direction, sign * STEP * 2.0**-14) for sign in (-1, 1))
            kink &= a is not None and b is not None and np.abs(a - b) > high - low - margin
            halved = self._subgradient == "halved"
            chosen = (low + high) / 2 if halved else np.clip(0, low, high)
            low, high = np.where(kink, chosen, low), np.where(kink, chosen, high)
        return self._summed(low, high, np.maximum(np.abs(left), np.abs(right)))

    def _summed(self, low: Array, high: Array, sizes: Array) -> Slope:
        moved = sizes != 0
        noise = float(self._sizes[moved].sum()) * 2.0**-48 / STEP
        return Slope(
            float(low.sum()), float(high.sum()), float(sizes.sum()), int(moved.sum()), noise
        )

    @cached_property
    @np.errstate(over="ignore")
    def _sizes(self) -> Array:
        """What the model's own rounding is relative to: terms of a sum of products may cancel."""
        operands = [x for x in Case.of(*self.steps[:-1]).inputs if x.dtype.is_inexact]
        terms = sum(np.square(finite_size(x.values).clip(max=1e3)).sum() for x in operands)
        cancelled = terms / 16 / max(self.outputs.size, 1)
        return np.asarray(np.abs(self.weights) * (np.abs(self.outputs) + 1 + cancelled))

    def _side(self, leaf: Input, direction: Array, step: float) -> Array | None:
        """Each weighted output's slope on one side."""
        change = self._change({leaf: step * direction})
        return None if change is None else change / step

    def _change(self, moves: dict[Input, Array]) -> Array | None:
        """Of each weighted output. None if the move leaves the domain."""
        try:
            outputs, weights = self._evaluate({x: x.values + move for x, move in moves.items()})
        except (Refused, Unspecified):
            return None
        if outputs.shape != self.outputs.shape:
            return None
        with np.errstate(all="ignore"):
            change = self._weighted_change(outputs, weights)
        return change if np.isfinite(change).all() else None

    def _weighted_change(self, outputs: Array, weights: Array) -> Array:
        return np.asarray((self.weights.conj() * (outputs - self.outputs)).real)

    def _evaluate(self, moved: dict[Input, Array]) -> tuple[Array, Array]:
        program = Program(Terms(self.device, rounding=False, order=self.order, held=self._held))
        program.values |= {leaf: moved_leaf(leaf, values) for leaf, values in moved.items()}
        detached: dict[Step, Any] = {}
        for call in self.steps:
            if call.no_grad and is_in_place(call.function):
                self._write_unseen(program, call)
                written = program.resolve(call.args[0]).storage
                for step, alias in detached.items():
                    if any(tensor.storage is written for tensor in leaves(alias, Tensor)):
                        program.values[step] = self._constant((step, call), alias)
                continue
            if call not in self._watched:
                operands = leaves(mapped((call.args, call.kwargs), program.resolve), Tensor)
                self._watched[call] = any(tensor.requires_grad for tensor in operands)
            program.terms.given = self.given.get(call)
            result = program.run(call)
            if self._watched[call] and result is not None and not _tracks(result):
                # What leaves the graph, by detach or as an index, is a constant to autograd.
                detached[call], program.values[call] = result, self._constant(call, result)
        outputs, weights = zip(*program.seeds)
        return np.concatenate(outputs), np.concatenate(weights)

    def _constant(self, key: Step | tuple[Step, Step], value: Any) -> Any:
        """The value as it was at this point when no leaf was moved."""
        if key not in self._constants:
            self._constants[key] = deepcopy(value)
        return deepcopy(self._constants[key])

    def _write_unseen(self, program: Program, call: Step) -> None:
        """To autograd, a write under no_grad adds a constant to its target."""
        before = program.resolve(call.args[0]).values.copy()
        target = program.run(call)
        old, written = self._constants.setdefault(call, (before, target.values.copy()))
        with under(program.terms):
            target.write(written + (before - old) if target.requires_grad else written)


class SecondObjective(Objective):
    """The derivative of an `Objective` along the directions of its last step, a pass twice."""

    order = 2

    def __post_init__(self) -> None:
        super().__post_init__()
        _, _, inputs, directions = self.steps[-1].args
        self._along = {x: direction.values for x, direction in zip(inputs, directions)}
        self._reach = max(float(np.abs(each).max(initial=0)) for each in self._along.values())
        self._first = cache(lambda step: self._moved(step, {}))

    @cached_property
    def weight(self) -> float:
        return float(np.abs(self.weights).max(initial=0)) * self._reach

    def slopes(self, leaf: Input, direction: Array) -> Iterator[Slope | None]:
        """The second allows for differences that converge slowly, as of `abs(x) ** 2.5` at 0."""
        yield (near := self._mixed(leaf, direction, LONG_STEP))
        far = near and self._mixed(leaf, direction, 4 * LONG_STEP)
        drift = abs(far.low + far.high - near.low - near.high) if near and far else 0.0
        yield far and near and replace(near, noise=near.noise + drift)

    def _mixed(self, leaf: Input, direction: Array, step: float) -> Slope | None:
        """From differences in four quadrants. They lie far apart only near a kink."""
        quadrants = []
        for one in (-step, step):
            move = {leaf: one * direction}
            alone = self._change(move)
            for other in (-step, step):
                first = self._first(other)
                if alone is None or first is None or (both := self._moved(other, move)) is None:
                    return None
                quadrants.append((both - first - alone) / (one * other))
        low, high, sizes = np.min(quadrants, 0), np.max(quadrants, 0), np.abs(quadrants).max(0)
        scale = self.weight * float(np.abs(direction).max())
        if (high - low > 1e-2 * (scale + sizes)).any():
            return None
        noise = self._sizes.sum() * 2.0**-46 / step**2 + (high - low + 1e-5 * sizes).sum()
        return replace(self._summed(low, high, sizes), noise=float(noise))

    def _moved(self, step: float, move: dict[Input, Array]) -> Array | None:
        along = {x: step * each + move.get(x, 0) for x, each in self._along.items()}
        return self._change(move | along)

    def _weighted_change(self, outputs: Array, weights: Array) -> Array:
        """The first pass's gradients require grad too, so the weights move."""
        return np.asarray((weights.conj() * outputs - self.weights.conj() * self.outputs).real)


def objective(
    case: Case, steps: tuple[Step, ...], device: str, given: dict[Step, Array] | None = None
) -> Objective:
    kind = SecondObjective if steps[-1].function == BACKWARD_TWICE else Objective
    return kind(case, steps, device, given or {})


def _tracks(result: Any) -> bool:
    return any(tensor.requires_grad for tensor in leaves(result, Tensor))


def moved_leaf(leaf: Input, values: Array) -> Tensor:
    """The leaf with these values, in memory where no two elements share a cell."""
    tensor = leaf.tensor()
    window = tensor.window(tensor.storage.cells)
    if tensor.overlaps_itself():
        tensor = replace(new(values, leaf.dtype, slack=0.0), tracked=True)
        tensor.storage.slack = None
    else:
        window[...] = values
        tensor.conj = tensor.neg = False
    return tensor
