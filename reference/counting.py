"""Counting elements: by bin, and by value."""

from dataclasses import dataclass

import numpy as np

from torchconform.reference.core import dtypes
from torchconform.reference.core.accuracy import (
    EITHER_ZERO,
    UNSPECIFIED,
    ulps,
    unspecified_where,
)
from torchconform.reference.core.dtypes import Array, DType
from torchconform.reference.core.elementwise import cast
from torchconform.reference.core.outcomes import may_refuse_if, require, unspecified_if
from torchconform.reference.core.semantics import models
from torchconform.reference.core.shapes import wrap_dim
from torchconform.reference.core.slots import added
from torchconform.reference.core.source import literal
from torchconform.reference.core.tensor import Breach, Tensor, new
from torchconform.reference.core.ties import Selection, selecting
from torchconform.reference.reduction_minmax import ordered

_MOST_BINS = 2**28
Listed = Tensor | tuple[Tensor, ...]  # the unique elements, then perhaps the inverse and counts


@models("torch.bincount Tensor.bincount")
def bincount(input: Tensor, weights: Tensor | None = None, minlength: int = 0) -> Tensor:
    require(input.ndim == 1, "rejects-rank")
    may_refuse_if(input.dtype is dtypes.bool_)
    require(not input.dtype.is_inexact, "rejects-index-dtype")
    slots = input.values.astype(np.int64)
    require(minlength >= 0 and (slots >= 0).all(), "rejects-negative")
    bins = max(int(slots.max(initial=-1)) + 1, minlength)
    unspecified_if(bins > _MOST_BINS, "more bins than memory may hold")
    if weights is None:
        return new(np.bincount(slots, minlength=bins), dtypes.int64)
    unspecified_if(not slots.size and weights.shape != input.shape, "weights that go nowhere")
    require(weights.shape == input.shape, "rejects-mismatch")
    unspecified_if(weights.dtype.is_complex, "complex weights")
    dtype = dtypes.float32 if weights.dtype is dtypes.float32 else dtypes.float64
    return added(new(np.zeros(bins), dtype), slots, cast(weights.values, dtype))


@models("torch.unique Tensor.unique")
def unique(
    input: Tensor,
    sorted: bool = True,
    return_inverse: bool = False,
    return_counts: bool = False,
    dim: int | None = None,
) -> Listed:
    """NaN ranks highest, and each is a value of its own. With a dim, torch always sorts."""
    rows = rows_of(input, dim)
    values, inverse, counts = _runs(input, dim, rows, np.lexsort(rows.T[::-1]))
    has_nan = np.isnan(rows).any(1).reshape(inverse.shape)
    if dim is not None:
        inverse = new(inverse.values, dtypes.int64, unspecified_where(has_nan))
    elif not sorted or has_nan.any():
        values, inverse, counts = _as_torch_lists_them(input, values, inverse, counts, sorted)
    return asked_for(values, inverse, counts, return_inverse, return_counts)


@models("torch.unique_consecutive Tensor.unique_consecutive")
def unique_consecutive(
    input: Tensor, return_inverse: bool = False, return_counts: bool = False, dim: int | None = None
) -> Listed:
    rows = rows_of(input, dim)
    return asked_for(*_runs(input, dim, rows, np.arange(len(rows))), return_inverse, return_counts)


def rows_of(input: Tensor, dim: int | None) -> Array:
    """The things that are told apart, a row each: elements, or slices along `dim`."""
    if dim is None:
        return ordered(input).reshape(-1, 1)
    unspecified_if(not input.ndim, "the slices of a 0-dim tensor")
    unspecified_if(not input.numel() and not -input.ndim <= dim < input.ndim, "nothing to look at")
    slices = np.moveaxis(ordered(input), wrap_dim(dim, input.ndim), 0)
    unspecified_if(0 in slices.shape[1:], "slices without elements")
    return slices.reshape(len(slices), np.prod(slices.shape[1:], dtype=int))


def _runs(
    input: Tensor, dim: int | None, rows: Array, order: Array
) -> tuple[Tensor, Tensor, Tensor]:
    """The first of each run of equal rows in this order, each row's run, and the runs' lengths."""
    listed, starts = rows[order], np.ones(len(rows), bool)
    starts[1:] = (listed[1:] != listed[:-1]).any(1)
    inverse = np.empty(len(rows), np.int64)
    inverse[order] = starts.cumsum() - 1
    values = input.values.take(order[starts], dim)
    has_both_zeros = len(set(np.signbit(rows[rows == 0]))) > 1
    return (
        new(values, input.dtype, EITHER_ZERO if has_both_zeros else None),
        new(inverse.reshape(input.shape) if dim is None else inverse, dtypes.int64),
        new(np.bincount(inverse), dtypes.int64),
    )


def _as_torch_lists_them(
    input: Tensor, values: Tensor, inverse: Tensor, counts: Tensor, sorted: bool
) -> tuple[Tensor, Tensor, Tensor]:
    """Where the order is open, of all values or of the NaNs, the results must still agree."""
    listing = Selection(values.values, 0, values.values)

    def selects_input(actual: Array) -> Breach | None:
        return selecting(input.values, listing.values.reshape((1,) * input.ndim + (-1,)))(actual)

    def counts_each(actual: Array) -> Breach | None:
        wanted = counts.values[listing.values.argsort().argsort()].tolist()
        if actual.tolist() == wanted:
            return None
        return Breach(f"{{}} should be {literal(wanted):.80}", f"{{}}.tolist() == {wanted}")

    inverse = new(inverse.values, dtypes.int64, UNSPECIFIED, promise=selects_input)
    if sorted or not input.numel():
        return values, inverse, counts
    return (
        new(values.values, input.dtype, UNSPECIFIED, promise=listing.in_any_order),
        inverse,
        new(counts.values, dtypes.int64, UNSPECIFIED, promise=counts_each),
    )


def asked_for(
    values: Tensor, inverse: Tensor, counts: Tensor, return_inverse: bool, return_counts: bool
) -> Listed:
    others = [inverse] * return_inverse + [counts] * return_counts
    return (values, *others) if others else values


@models("torch.histc Tensor.histc", differentiable=False)
def histc(input: Tensor, bins: int = 100, min: float = 0, max: float = 0) -> Tensor:
    return binned(input, bins, min, max).counted(input.dtype)


@dataclass(frozen=True)
class Binning:
    """The first and the last bin that each element may be in, and whether it must be in one."""

    bins: int
    offsets: Array  # of the elements, from the lower end
    first: Array
    last: Array
    sure: Array

    def limits(self) -> tuple[Array, Array]:
        """The fewest and the most elements that each bin may have."""
        least = np.bincount(self.first[self.sure & (self.first == self.last)], minlength=self.bins)
        begun, ended = (
            np.bincount(x, minlength=self.bins + 1) for x in (self.first, self.last + 1)
        )
        return least, np.cumsum(begun - ended)[:-1]

    def counted(self, dtype: DType) -> Tensor:
        (least, most), low, high = self.limits(), int(self.sure.sum()), len(self.sure)

        def loses_none(actual: Array) -> Breach | None:
            if low <= actual.sum() <= high:
                return None
            wanted = low if low == high else f"from {low} to {high}"
            return Breach(
                f"the counts in {{}} add up to {actual.sum()}, should be {wanted}",
                f"{low} <= sum({{}}.tolist()) <= {high}",
            )

        is_exact = most.max() <= (2 / dtype.eps if dtype.is_inexact else dtype.max)
        promise = loses_none if is_exact and (least != most).any() else None
        if not dtype.is_inexact:
            return new(least, dtype, unspecified_where(least != most), promise=promise)
        return new((least + most) / 2, dtype, (most - least) / 2, promise=promise)


def binned(input: Tensor, bins: int, low: float, high: float) -> Binning:
    require(bins > 0, "rejects-bins")
    require(not low > high, "rejects-range")
    unspecified_if(bins > _MOST_BINS, "more bins than memory may hold")
    values = ordered(input).ravel().astype(np.float64)
    dtype = input.dtype if input.dtype.is_inexact else dtypes.float32
    if low == high == 0:
        may_refuse_if(np.isnan(values).any())
        values = values[~np.isnan(values)]
        low, high = (values.min(), values.max()) if values.size else (0, 0)
    unspecified_if(
        not np.max(np.abs([low, high, high - low])) < dtype.max, "a range that overflows"
    )
    ends = dtype.round([low, high])
    may_refuse_if(ends[0] == ends[1] and (low != high or abs(low) * dtype.eps > 0.25))
    values = values[(values >= min(low, ends[0])) & (values <= max(high, ends[1]))]
    sure = (values >= max(low, ends[0])) & (values <= min(high, ends[1]))
    if ends[0] == ends[1]:  # no doc says which bin of no width has them
        return Binning(
            bins, values - low, np.zeros(len(values), int), np.full(len(values), bins - 1), sure
        )
    places = (values - low) / (high - low) * bins
    is_edge, doubt = _doubt_of_places(values, bins, low, high, dtype)
    first, last = (
        np.where(is_edge, np.rint(places), places + sign * doubt).clip(0, bins - 1).astype(int)
        for sign in (-1, 1)
    )
    return Binning(bins, values - low, first, last, sure)


def _doubt_of_places(
    values: Array, bins: int, low: float, high: float, dtype: DType
) -> tuple[Array, float]:
    """The elements that lie on an edge, where no step rounds, and how far others may move in bins.

    The two ends, two differences, a product and a quotient may each be rounded.
    """
    steps = np.array([values - low, (values - low) * bins])
    whole = np.array([low, high, high - low, bins])
    is_plain = (dtype.round(whole) == whole).all() and (whole * 256 % 1 == 0).all()
    is_exact = (dtype.round(steps) == steps).all(0) & (values * 256 % 1 == 0) & (steps[1] < 2**40)
    ends = float(ulps([low, high], dtype, 1).sum()) / (high - low)
    return is_plain & is_exact & (steps[1] % (high - low) == 0), bins * (ends + 3 * dtype.eps)
