"""Pooling."""

import numpy as np

from torchconform.reference.convolution import Pair, pair, zero_padded
from torchconform.reference.core import dtypes
from torchconform.reference.core.accuracy import (
    EITHER_ZERO,
    accumulator,
    finite_size,
    sum_error,
    ulps,
    unspecified_where,
)
from torchconform.reference.core.dtypes import Array
from torchconform.reference.core.outcomes import may_refuse_if, require, terms, unspecified_if
from torchconform.reference.core.semantics import models
from torchconform.reference.core.source import literal
from torchconform.reference.core.tensor import Breach, Promise, Tensor, new


@models("F.max_pool2d torch.max_pool2d")
def max_pool2d(
    input: Tensor,
    kernel_size: Pair,
    stride: Pair | None = None,
    padding: Pair = 0,
    dilation: Pair = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Tensor | tuple[Tensor, Tensor]:
    require(input.ndim in (3, 4), "rejects-rank")
    unspecified_if(0 in input.shape[-3:], "an empty dim other than the batch")
    *batch, height, width = input.shape
    settings = (kernel_size, kernel_size if stride is None else stride, padding, dilation)
    per_dim = zip((height, width), *(np.broadcast_to(each, 2).tolist() for each in settings))
    rows, columns = (windows(*each, ceil_mode=ceil_mode) for each in per_dim)
    rows, columns = rows[:, None, :, None], columns[None, :, None, :]
    # Places in the flattened plane, by (row, column, tap). -1 is padding.
    places = np.where((rows < 0) | (columns < 0), -1, rows * width + columns)
    places = places.reshape(*places.shape[:2], -1)
    lowest = -np.inf if input.dtype.is_inexact else input.dtype.min
    taps = np.where(places < 0, lowest, input.values.reshape(*batch, height * width)[..., places])
    largest, all_padding = taps.max(-1), (places < 0).all(-1)
    if not terms().rounding:  # the padding is a constant, and differences need a finite one
        largest = np.where(all_padding, 0, largest)
    slack = EITHER_ZERO if input.dtype.is_inexact else unspecified_where(all_padding)
    values = new(largest, input.dtype, slack)
    if not return_indices:
        return values
    wins = (places >= 0) & ((taps == largest[..., None]) | (taps != taps))
    winners = np.where(wins, places, -1)
    slack = unspecified_where(wins.sum(-1) != 1)
    return values, new(winners.max(-1), dtypes.int64, slack, promise=_among(winners))


def windows(
    size: int, kernel: int, stride: int, padding: int, dilation: int, *, ceil_mode: bool
) -> Array:
    """The places along one dim that each window reads, with -1 for those in the padding."""
    require(min(kernel, stride, dilation) > 0, "rejects-non-positive")
    require(0 <= padding <= kernel // 2, "rejects-padding")
    room = size + 2 * padding - dilation * (kernel - 1) - 1
    count = (room + (stride - 1) * ceil_mode) // stride + 1
    if ceil_mode and (count - 1) * stride >= size + padding:  # it would start in the padding
        count -= 1
    require(count > 0, "rejects-too-small")
    places = np.add.outer(stride * np.arange(count) - padding, dilation * np.arange(kernel))
    return np.where((places >= 0) & (places < size), places, -1)


def _among(winners: Array) -> Promise:
    """Each index is one of its window's winners, if the window has any."""

    def promise(indices: Array) -> Breach | None:
        real = winners >= 0
        wrong = real.any(-1) & ~(real & (winners == indices[..., None])).any(-1)
        if not wrong.any():
            return None
        at = tuple(np.argwhere(wrong)[0].tolist())
        element, allowed = f"{{}}{list(at)}", literal(winners[at][real[at]].tolist())
        message = f"{element} is {indices[at]}, should be one of {allowed}"
        return Breach(message, f"{element}.item() in {allowed}")

    return promise


@models("F.avg_pool2d")
def avg_pool2d(
    input: Tensor,
    kernel_size: Pair,
    stride: Pair | None = None,
    padding: Pair = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    require(input.ndim in (3, 4), "rejects-rank")
    unspecified_if(0 in input.shape[-3:], "an empty dim other than the batch")
    require(divisor_override != 0, "rejects-divisor")
    settings = (kernel_size, kernel_size if stride is None else stride, padding)
    per_dim = zip(input.shape[-2:], *map(pair, settings))
    (rows, heights), (columns, widths) = (
        _extents(size, kernel, step, margin, ceil_mode, count_include_pad)
        for size, kernel, step, margin in per_dim
    )
    divisor, dtype = divisor_override or np.outer(heights, widths), input.dtype
    total = _window_sums(input.values, rows, columns)
    may_refuse_if(not dtype.is_inexact)
    average = total / divisor if dtype.is_inexact else total // divisor
    return new(average, dtype, _average_slack(input, total, divisor, rows, columns))


def _window_sums(values: Array, rows: Array, columns: Array) -> Array:
    # Place -1, the padding, finds the zeros that are appended here.
    values = zero_padded(values, [(0, 1), (0, 1)])
    return np.asarray(values[..., rows, :].sum(-2)[..., columns].sum(-1))


def _extents(
    size: int, kernel: int, stride: int, padding: int, ceil_mode: bool, count_include_pad: bool
) -> tuple[Array, Array]:
    """The places along one dim that each window reads, and how many of them count."""
    places = windows(size, kernel, stride, padding, 1, ceil_mode=ceil_mode)
    if not count_include_pad:
        return places, (places >= 0).sum(1)
    # What a partial window has beyond the padding is no part of it.
    return places, np.minimum(kernel, size + 2 * padding - stride * np.arange(len(places)))


def _average_slack(
    input: Tensor, total: Array, divisor: Array | int, rows: Array, columns: Array
) -> Array | None:
    dtype = input.dtype
    if dtype.is_inexact and not terms().rounding:
        return None
    magnitude = _window_sums(finite_size(input.values), rows, columns)
    if not dtype.is_inexact:  # the docs don't say how an integer average is rounded
        return unspecified_where((total % divisor != 0) | (magnitude >= dtype.max))
    working, count = accumulator(dtype), rows.shape[1] * columns.shape[1]
    slack = sum_error(magnitude, count, working, input.values) / np.abs(divisor)
    return slack + ulps(total / divisor, working, 1)
