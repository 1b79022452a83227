"""What is promised of values and indices where torch may choose among equal elements."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from torchconform.reference.core.accuracy import EITHER_ZERO
from torchconform.reference.core.dtypes import Array
from torchconform.reference.core.outcomes import held
from torchconform.reference.core.source import literal
from torchconform.reference.core.tensor import Breach, Promise


def tied_zeros(values: Array, source: Array, dim: int) -> Array:
    """The slack of values from lanes that may hold zeros of both signs."""
    zero, negative = source == 0, np.signbit(source)
    both = (zero & negative).any(dim, keepdims=True) & (zero & ~negative).any(dim, keepdims=True)
    return np.where(both & (values == 0), EITHER_ZERO, 0.0)


def own_lanes(source: Array, dim: int) -> Array:
    """For each element, its lane along `dim`, as one more dim. It is left to broadcasting."""
    return np.expand_dims(np.moveaxis(source, dim, -1), dim)


def as_any_of(values: Array, lanes: Array, tied: Array) -> Array:
    """The values, to be differentiated where any `tied` element of a lane may get the gradient.

    They follow the tie that moves up furthest, so the slopes on the two sides span every choice.
    """
    values, start, tied = held((values.copy(), lanes.copy(), tied))
    return np.asarray(values + np.where(tied, lanes - start, -np.inf).max(-1, initial=-np.inf))


def selecting(values: Array, lanes: Array, last: ArrayLike | None = None) -> Promise:
    """That each index, no greater than `last`, is where its lane holds its value."""
    ends = np.broadcast_to(lanes.shape[-1] - 1 if last is None else last, values.shape)

    def promise(indices: Array) -> Breach | None:
        inside = np.asarray(indices.clip(0, ends))
        selected = np.take_along_axis(lanes, inside[..., None], -1)[..., 0]
        if (at := first_of((inside != indices) | ~equal(selected, values))) is None:
            return None
        lane = np.broadcast_to(lanes, (*values.shape, lanes.shape[-1]))[at][: ends[at] + 1]
        element = f"{{}}{list(at) if at else ''}"
        return Breach(
            f"{element} is {indices[at]}, should be an index of {values[at]}",
            f"{element}.item() in {np.flatnonzero(equal(lane, values[at])).tolist()}",
        )

    return promise


@dataclass
class Selection:
    """Elements taken from each lane, where the order of ties, or of them all, is open."""

    source: Array
    dim: int
    values: Array  # in torch's order, once that has been seen

    def in_any_order(self, actual: Array) -> Breach | None:
        wanted, self.values = np.sort(self.values, self.dim), actual
        if (at := first_of(~equal(np.sort(actual, self.dim), wanted))) is None:
            return None
        lane, expected = self._lane(at), literal(wanted[self._along(at)].tolist())
        return Breach(
            f"{lane} should hold {expected} in some order",
            f"sorted(repr(v + 0) for v in {lane}.tolist()) "
            f"== sorted(repr(v + 0) for v in {expected})",
        )

    def selects_values(self, indices: Array) -> Breach | None:
        if breach := selecting(self.values, own_lanes(self.source, self.dim))(indices):
            return breach
        if at := first_of(np.diff(np.sort(indices, self.dim), axis=self.dim) == 0):
            lane = self._lane(at)
            return Breach(f"{lane} repeats an index", f"len(set({lane}.tolist())) == len({lane})")
        return None

    def _along(self, at: tuple[int, ...]) -> tuple[int | slice, ...]:
        return (*at[: self.dim], slice(None), *at[self.dim + 1 :])

    def _lane(self, at: tuple[int, ...]) -> str:
        return f"{{}}[{', '.join(':' if d == self.dim else str(k) for d, k in enumerate(at))}]"


def equal(a: Array, b: Array) -> Array:
    """NaN equals NaN here."""
    return np.asarray((a == b) | (np.isnan(a) & np.isnan(b)))


def first_of(wrong: ArrayLike) -> tuple[int, ...] | None:
    return tuple(map(int, np.argwhere(wrong)[0])) if np.any(wrong) else None
