"""The contents of replayed tensors, from integer formulas that no release of anything can alter."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

import numpy as np

from torchconform.reference.core.dtypes import Array, DType

#: The first of these that suits a call stands for its ordinary values.
ORDINARY = ("ordinary", "positive", "diagonal")
BOUNDARY = ("zeros", "ties", "bounds")
_PRIME = 1_000_003


@dataclass(frozen=True)
class Scattered:
    """Cells from `levels` evenly spaced values, in no order."""

    low: float
    step: float
    levels: int
    salt: int

    def cells(self, count: int) -> Array:
        k = np.arange(count)
        return self.low + self.step * ((k + self.salt) ** 2 % _PRIME * 7919 % _PRIME % self.levels)

    def formula(self) -> str:
        level = f"(k + {self.salt}) ** 2 * 7919 % {_PRIME} % {self.levels}"
        return f"{self.low} + {self.step} * ({level})"


@dataclass(frozen=True)
class Stepped:
    """Integers that repeat only when their range is used up, as indices should."""

    low: int
    step: int
    levels: int

    def cells(self, count: int) -> Array:
        return self.low + np.arange(count) * self.step % self.levels

    def formula(self) -> str:
        return f"{self.low} + k * {self.step} % {self.levels}"


@dataclass(frozen=True)
class Rising:
    """Integers in order, as offsets must be."""

    low: int
    span: int
    steps: int

    def cells(self, count: int) -> Array:
        return self.low + np.arange(count) * self.span // self.steps

    def formula(self) -> str:
        return f"{self.low} + k * {self.span} // {self.steps}"


@dataclass(frozen=True)
class Cycle:
    values: tuple[float, ...]

    def cells(self, count: int) -> Array:
        return np.asarray(self.values)[np.arange(count) % len(self.values)]

    def formula(self) -> str:
        if len(self.values) == 1:
            return str(self.values[0])
        return f"{list(self.values)}[k % {len(self.values)}]"


@dataclass(frozen=True)
class Diagonal:
    """Symmetric positive definite matrices."""

    side: int

    def cells(self, count: int) -> Array:
        k, n = np.arange(count), self.side
        return np.where(k // n % n == k % n, n + k % n, 0.25)

    def formula(self) -> str:
        n = self.side
        return f"{n} + k % {n} if k // {n} % {n} == k % {n} else 0.25"


Pattern = Scattered | Stepped | Rising | Cycle | Diagonal


@dataclass(frozen=True)
class Slot:
    """One array among a call's arguments."""

    position: int  # among the arrays
    dtype: DType
    shape: Sequence[int]
    range: tuple[int, int] | None


def choose(variant: str, slot: Slot, bounds: Sequence[float]) -> Pattern:
    """Zeros and bounds go into the first array alone: the rest are weights, limits and the like."""
    first = slot.position == 0
    if not slot.dtype.is_inexact:
        low, high = sorted(slot.range or (0, 1))
        span = min(high - low, 2**40)
        if variant == "positive":
            return Rising(low, span, max(prod(slot.shape) - 1, 1))
        if variant == "bounds" or (variant == "zeros" and first):
            met = [int(bound) for bound in bounds if low <= bound <= high and first]
            return Cycle((low,) if variant == "zeros" else (*met, high, low))
        return Stepped(low, _PRIME, span + 1)
    salt = 1009 * (slot.position + 1)
    if variant == "zeros" and first:
        return Cycle((0.0,))
    if variant == "bounds" and first and bounds:
        return Cycle(tuple(map(float, bounds)))
    if prod(slot.shape) == 1:  # rising from one to the next, as a lower and an upper limit do
        return Cycle((min(0.3125 * (slot.position + 1), 0.875 + slot.position / 64),))
    if variant == "ties":
        return Scattered(0.5, 0.5, 2, salt)
    if variant == "diagonal" and len(slot.shape) > 1 and slot.shape[-1] == slot.shape[-2] > 0:
        return Diagonal(slot.shape[-1])
    if variant in ("positive", "diagonal"):
        return Scattered(2**-10, 2**-16, 64_000, salt)
    return Scattered(-2 + 2**-16, 2**-15, 2**17, salt)
