"""Windows over a tensor's last dims, which convolution, pooling and resampling are made of."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from math import prod
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from torchconform.reference.core.dtypes import Array
from torchconform.reference.core.outcomes import unspecified_if
from torchconform.reference.core.shapes import Shape, Sizes

RANKS = (1, 2, 3)  # the numbers of dims that windows move along
OUTSIDE = -1  # the place of a tap that reads no element


class Axis(NamedTuple):
    """How windows slide along one dim."""

    kernel: int
    stride: int
    padding: int
    dilation: int = 1

    @property
    def span(self) -> int:
        return self.dilation * (self.kernel - 1) + 1

    def fitting(self, size: int, ceil_mode: bool = False) -> int:
        """How many windows fit. `ceil_mode` adds a partial one, unless it starts in the padding."""
        room = size + 2 * self.padding - self.span
        count = (room + (self.stride - 1) * ceil_mode) // self.stride + 1
        return count - (ceil_mode and (count - 1) * self.stride >= size + self.padding)

    def covered(self, count: int) -> int:
        """The least size that so many windows fit."""
        return self.stride * (count - 1) + self.span - 2 * self.padding

    def places(self, size: int, count: int) -> Array:
        starts = self.stride * np.arange(count) - self.padding
        return within(np.add.outer(self.dilation * np.arange(self.kernel), starts), size)


@dataclass(frozen=True, eq=False)
class Windows:
    """For each dim, a table of the places that are read: a row for each tap, a column a window."""

    sizes: Shape  # of the dims that they lie in
    tables: Sequence[Array]

    @property
    def shape(self) -> Shape:
        return tuple(table.shape[1] for table in self.tables)

    @cached_property
    def places(self) -> Array:
        """One table for all the dims, with its taps, its windows and its places flattened."""
        flat = self.tables[0]
        for size, table in zip(self.sizes[1:], self.tables[1:]):
            outer, inner = flat[:, None, :, None], table[None, :, None, :]
            both = np.where((outer < 0) | (inner < 0), OUTSIDE, outer * size + inner)
            flat = both.reshape(len(flat) * len(table), flat.shape[1] * table.shape[1])
        return flat

    def taps(self, values: Array, outside: float = 0) -> Array:
        """What each tap reads: (..., *sizes) becomes (..., taps, windows)."""
        flat = values.reshape(*values.shape[: -len(self.sizes)], prod(self.sizes))
        return _read(flat, self.places, -1, outside)

    def spread(self, taps: Array) -> Array:
        """The transpose of `taps`: each element is the sum of the taps that lie on it."""
        sums = added_at(taps, self.places, prod(self.sizes))
        return sums.reshape(*taps.shape[:-2], *self.sizes)

    def sums(self, values: Array, weights: Sequence[Array] = ()) -> Array:
        """Of each window, a dim at a time. `weights` has a number for each entry of the tables.

        No element outside a window is multiplied, even by zero, so a NaN there stays there.
        """
        for dim in range(-1, -len(self.sizes) - 1, -1):
            taps = _read(values, self.tables[dim], dim)
            if weights:
                taps = taps * weights[dim][(..., *[None] * (-1 - dim))]
            values = taps.sum(dim - 1)
        return values

    def shares(self, sums: Array, weights: Sequence[Array]) -> Array:
        """The transpose of `sums`, which is its backward pass."""
        for dim in range(-len(self.sizes), 0):
            taps = sums.swapaxes(dim, -1)[..., None, :] * weights[dim]
            sums = added_at(taps, self.tables[dim], self.sizes[dim]).swapaxes(dim, -1)
        return sums

    def unflattened(self, values: ArrayLike) -> Array:
        return np.reshape(values, (*np.shape(values)[:-1], *self.shape))


def per_dim(setting: Sizes, rank: int) -> list[int]:
    """A setting that is given for each dim, or once for all."""
    given = list(setting) if isinstance(setting, Sequence) else [setting]
    unspecified_if(len(given) not in (1, rank), "a setting for another number of dims")
    return given * (rank // len(given))


def axes_of(
    rank: int, kernel: Sizes, stride: Sizes, padding: Sizes, dilation: Sizes = 1
) -> tuple[Axis, ...]:
    return tuple(map(Axis, *(per_dim(x, rank) for x in (kernel, stride, padding, dilation))))


def are_positive(axes: Sequence[Axis]) -> bool:
    return all(min(axis.kernel, axis.stride, axis.dilation) > 0 for axis in axes)


@lru_cache(maxsize=4)  # a derivative runs the model several times
def sliding(axes: tuple[Axis, ...], sizes: Shape, counts: Shape) -> Windows:
    return Windows(sizes, list(map(Axis.places, axes, sizes, counts)))


def adaptive(sizes: Shape, counts: Sequence[int]) -> Windows:
    """Each dim is cut into equal parts, and a window has the elements that its part touches."""
    tables = []
    for size, count in zip(sizes, counts):
        cuts, parts = np.arange(count + 1) * size, max(count, 1)
        starts, ends = cuts[:-1] // parts, -(-cuts[1:] // parts)
        places = np.add.outer(np.arange((ends - starts).max(initial=1)), starts)
        tables.append(np.where(places < ends, places, OUTSIDE))
    return Windows(sizes, tables)


def within(places: Array, size: int) -> Array:
    return np.where((places >= 0) & (places < size), places, OUTSIDE)


def added_at(taps: Array, places: Array, size: int) -> Array:
    """Adds up the last two dims of `taps` at their `places` in a new last dim."""
    batch = taps.shape[:-2]
    sums = np.zeros((*batch, 1 + size), taps.dtype)  # the first of a row takes what is outside
    rows = np.arange(1, sums.size + 1, 1 + size).reshape(*batch, 1, 1)
    np.add.at(sums.ravel(), (rows + places).ravel(), taps.ravel())
    return sums[..., 1:]


def _read(values: Array, places: Array, dim: int, outside: float = 0) -> Array:
    beyond = np.full_like(values, outside, shape=(*values.shape[:dim], 1, *values.shape[dim:][1:]))
    return np.concatenate([values, beyond], dim).take(places, dim)
