"""Filters that weigh the pixels around a position, and how far rounding can move the weights."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from torchconform.reference.core.dtypes import Array, DType

#: Between its passes, a filter with negative weights can make a pixel so much larger.
OVERSHOOT = 4


class Taps(NamedTuple):
    """Tables with a row for each tap, and a column for each position."""

    places: Array  # which may lie beyond the ends
    used: Array  # whether a kernel may read the place, if only to multiply it by zero
    weights: Array
    errors: Array  # of the weights


class Filter(NamedTuple):
    weight: Callable[[Array], Array]  # of a pixel, by its offset from the position
    support: float  # beyond which that is 0
    roundings: float  # the error of its formula, in eps

    def around(self, positions: Array, drift: Array, working: DType, width: float = 1) -> Taps:
        """`drift` is how far off each position may be. `width` stretches the filter."""
        reach = self.support * width + drift
        first, last = np.ceil(positions - reach), np.floor(positions + reach)
        places = np.add.outer(np.arange((last - first).max(initial=0) + 1), first)
        offsets, used = places - positions, places <= last
        weights, *moved = self.weight(np.array([offsets, offsets - drift, offsets + drift]) / width)
        errors = np.abs(moved - weights).max(0) + self.roundings * working.eps
        return Taps(places.astype(np.int64), used, weights * used, errors * used)


def _cubic(alpha: float, offsets: Array) -> Array:
    """Keys' cubic convolution."""
    x = np.minimum(np.abs(offsets), 2)
    return np.where(x < 1, ((alpha + 2) * x * x - x - 1) * (x - 1), alpha * (x - 1) * (x - 2) ** 2)


NEAREST = Filter(lambda x: 1.0 * (x >= -0.5) * (x < 0.5), 0.5, 0)
LINEAR = Filter(lambda x: np.maximum(1 - np.abs(x), 0), 1, 0.5)
# Written out in powers of x, a cubic has terms of up to 12 times the largest weight.
CUBIC = Filter(partial(_cubic, -0.75), 2, 12)
PILLOW_CUBIC = Filter(partial(_cubic, -0.5), 2, 12)
LANCZOS = Filter(lambda x: np.sinc(x) * np.sinc(x / 3) * (np.abs(x) < 3), 3, 8)
