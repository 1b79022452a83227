"""Compares the gradients of a backward pass with directional derivatives of the model."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from torchconform.judge.allowance import Allowance
from torchconform.judge.mismatch import Gradient, Mismatch
from torchconform.judge.values import subscripted
from torchconform.reference.core.accuracy import finite_size
from torchconform.reference.core.case import Input
from torchconform.reference.core.derivatives import Objective
from torchconform.reference.core.dtypes import Array, DType
from torchconform.reference.core.fills import Fill
from torchconform.reference.core.source import literal

_SAMPLED = 3  # single elements that are tried beside the largest, unless a dense direction is sharp
_SHARP = 1e-3  # if it sees an error of this part of one average element


def check_gradient(
    objective: Objective, leaf: Input, name: str, grad: Array, allowance: Allowance
) -> bool:
    """Whether the check said anything: whether it would have told the gradient from zero."""

    def fits(values: Array, excused: ArrayLike) -> bool:
        anything = np.isinf(excused)
        wider = replace(allowance, absolute=allowance.absolute + np.where(anything, 0, excused))
        try:
            _Comparison(objective, leaf, name, values, wider, anything).run()
        except Mismatch:
            return False
        return True

    try:
        return _Comparison(objective, leaf, name, grad, allowance).run()
    except Mismatch as mismatch:
        mismatch.gradient = Gradient(grad, fits)
        raise


@dataclass
class _Comparison:
    objective: Objective
    leaf: Input
    name: str
    grad: Array
    allowance: Allowance
    skipped: ArrayLike = False  # the elements that may be anything
    _told: bool = False
    _sharp: bool = False

    def run(self) -> bool:
        for direction in _dense(self.leaf):
            self._along(direction)
            if self._sharp and self.leaf.numel() > _SAMPLED:
                return self._told
        for direction in _single(self.leaf, self.grad):
            self._along(direction)
        return self._told

    def _along(self, direction: Array) -> Array:
        """Gives the room that rounding has, below and above the slope.

        Along several elements terms cancel unseen, and the room comes out too small. So there a
        misfit is only a suspicion, until a half fails too or the room of both does not cover it.
        """
        direction = np.where(self.skipped, 0, direction)
        if not (used := direction != 0).any():
            return np.zeros(2)
        sizes = np.abs(direction)
        with np.errstate(all="ignore"):
            got = float((self.grad[used].conj() * direction[used]).real.sum())
        for slope in self.objective.slopes(self.leaf, direction):
            if slope is None:
                return np.full(2, np.inf)
            room = np.array(self.allowance.around(slope, sizes))
            low, high = slope.widened(*room)
            if low <= got <= high:
                self._told |= not (low <= 0 <= high and slope.magnitude)
                self._sharp = (high - low) * self.leaf.numel() < _SHARP * slope.magnitude
                return room
        assert slope is not None
        if parts := _halves(direction):
            # A negative scale swaps below and above.
            rooms = [abs(k) * self._along(part / k)[:: int(np.sign(k))] for part, k in parts]
            room = rooms[0] + rooms[1]
            low, high, self._sharp = *slope.widened(*room), False
        elif slope.magnitude > self.allowance.largest / 2:  # it may overflow
            return np.full(2, np.inf)
        if low <= got <= high or np.isinf(room).any():
            return room
        raise _mismatch(self.name, direction, got, low, high)


def _halves(direction: Array) -> list[tuple[Array, float]]:
    """Each with its scale, by which a single element becomes a unit direction. None for one."""
    numbers = direction.ravel().view(np.float64)  # a complex element is two
    places, halves = np.flatnonzero(numbers), []
    for chosen in np.array_split(places, 2) if len(places) > 1 else ():
        half = np.zeros_like(numbers)
        half[chosen] = numbers[chosen]
        scale = float(numbers[chosen[0]]) if len(chosen) == 1 else 1.0
        halves.append((half.view(direction.dtype).reshape(direction.shape), scale))
    return halves


def _dense(leaf: Input) -> Iterator[Array]:
    """A mixed direction sees any one wrong element; all ones, how ties share a gradient."""
    if leaf.numel() > _SAMPLED:
        yield _mixed(leaf.numel(), leaf.dtype).reshape(leaf.shape)
    if leaf.numel() > 1:
        yield np.ones(leaf.shape)


@lru_cache(maxsize=256)
def _mixed(count: int, dtype: DType) -> Array:
    return (Fill("eighths", seed=7).cells(count, dtype) + 1 / 16) / 4


def _single(leaf: Input, grad: Array) -> Iterator[Array]:
    """The largest element has the least cancellation, and so shows a wrong factor best."""
    if not (count := leaf.numel()):
        return
    spread = (k * (count - 1) // (_SAMPLED - 1) for k in range(_SAMPLED))
    for flat in sorted({*spread, int(finite_size(grad).argmax())}):
        for unit in (1, 1j) if leaf.dtype.is_complex else (1,):
            direction = np.zeros(count, leaf.dtype.wide)
            direction[flat] = unit
            yield direction.reshape(leaf.shape)


def _mismatch(name: str, direction: Array, got: float, low: float, high: float) -> Mismatch:
    if np.count_nonzero(direction) == 1:
        index = tuple(map(int, np.argwhere(direction)[0]))
        part = "" if direction.dtype.kind == "f" else ".imag" if direction[index].imag else ".real"
        what = f"{subscripted(f'{name}.grad', index)}{part}"
        code = f"{subscripted(f'{name}.grad', index)}.item(){part}"
    else:
        what = f"the product of {name}.grad with a direction"
        pairs = f"zip({name}.grad.flatten().tolist(), {literal(direction.ravel().tolist())})"
        code = f"sum((g.conjugate() * d).real for g, d in {pairs})"
    message = f"{what} is {got!r}, should be {(low + high) / 2:.6g} ± {(high - low) / 2:.2g}"
    absent = f"{name}.grad is None or " if low <= 0 <= high else ""  # which stands for zeros
    return Mismatch("gradient", "wrong-grad", message, f"{absent}{low!r} <= {code} <= {high!r}")
