"""Pooling along one, two or three dims."""

from collections.abc import Callable, Sequence
from functools import reduce
from math import prod

import numpy as np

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
from torchconform.reference.core.shapes import Shape, Sizes
from torchconform.reference.core.source import literal
from torchconform.reference.core.tensor import Breach, Promise, Tensor, new
from torchconform.reference.core.windows import (
    RANKS,
    Axis,
    Windows,
    adaptive,
    are_positive,
    axes_of,
    sliding,
)

Maxima = Tensor | tuple[Tensor, Tensor]
OutputSize = int | Sequence[int | None]  # None keeps a dim's size


def _pools(rank: int) -> list[Callable[..., Maxima]]:
    def model(name: str, in_torch: bool) -> Callable[..., Callable[..., Maxima]]:
        op = f"{name}{rank}d"
        return models(f"F.{op} torch.{op}" if in_torch else f"F.{op}", op=op)

    def max_pool(
        input: Tensor,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        dilation: Sizes = 1,
        ceil_mode: bool = False,
        return_indices: bool = False,
    ) -> Maxima:
        sizes = _pooled_sizes(input, rank)
        axes = pooling_axes(rank, kernel_size, stride, padding, dilation)
        return _maxima(input, pooling_windows(axes, sizes, ceil_mode), return_indices)

    def avg_pool(
        input: Tensor,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
    ) -> Tensor:
        sizes = _pooled_sizes(input, rank)
        require(divisor_override != 0, "rejects-divisor")
        axes = pooling_axes(rank, kernel_size, stride, padding)
        windows = counted = pooling_windows(axes, sizes, ceil_mode)
        if count_include_pad:  # what a partial window has beyond the padding is no part of it
            padded = tuple(size + 2 * axis.padding for axis, size in zip(axes, sizes))
            counted = sliding(tuple(a._replace(padding=0) for a in axes), padded, windows.shape)
        return _averages(input, windows, divisor_override or _areas(counted))

    def adaptive_max_pool(
        input: Tensor, output_size: OutputSize, return_indices: bool = False
    ) -> Maxima:
        return _maxima(input, _adaptive_windows(input, output_size, rank), return_indices)

    def adaptive_avg_pool(input: Tensor, output_size: OutputSize) -> Tensor:
        return means(input, _adaptive_windows(input, output_size, rank))

    return [
        model("max_pool", in_torch=True)(max_pool),
        model("avg_pool", in_torch=rank == 1)(avg_pool),
        model("adaptive_max_pool", in_torch=False)(adaptive_max_pool),
        model("adaptive_avg_pool", in_torch=rank == 1)(adaptive_avg_pool),
    ]


MODELS = [pool for rank in RANKS for pool in _pools(rank)]


def _pooled_sizes(input: Tensor, rank: int) -> Shape:
    require(input.ndim - rank in (1, 2), "rejects-rank")
    unspecified_if(0 in input.shape[-rank - 1 :], "an empty dim other than the batch")
    return input.shape[-rank:]


def pooling_axes(
    rank: int, kernel: Sizes, stride: Sizes | None, padding: Sizes, dilation: Sizes = 1
) -> tuple[Axis, ...]:
    steps = kernel if stride is None or stride in ((), []) else stride
    return axes_of(rank, kernel, steps, padding, dilation)


def pooling_windows(axes: tuple[Axis, ...], sizes: Shape, ceil_mode: bool) -> Windows:
    require(are_positive(axes), "rejects-non-positive")
    require(all(0 <= axis.padding <= axis.kernel // 2 for axis in axes), "rejects-padding")
    counts = tuple(axis.fitting(size, ceil_mode) for axis, size in zip(axes, sizes))
    require(min(counts) > 0, "rejects-too-small")
    return sliding(axes, sizes, counts)


def _adaptive_windows(input: Tensor, output_size: OutputSize, rank: int) -> Windows:
    sizes = _pooled_sizes(input, rank)
    wanted = output_size if isinstance(output_size, Sequence) else [output_size] * rank
    require(len(wanted) == rank, "rejects-output-size")
    counts = [size if count is None else count for size, count in zip(sizes, wanted)]
    require(min(counts) >= 0, "rejects-output-size")
    may_refuse_if(0 in counts)
    return adaptive(sizes, counts)


def _maxima(input: Tensor, windows: Windows, return_indices: bool) -> Maxima:
    dtype, places = input.dtype, windows.places
    taps = windows.taps(input.values, -np.inf if dtype.is_inexact else dtype.min)
    largest, all_padding = taps.max(-2), (places < 0).all(0)
    if not terms().rounding:  # the padding is a constant, and differences need a finite one
        largest = np.where(all_padding, 0, largest)
    slack = EITHER_ZERO if dtype.is_inexact else unspecified_where(windows.unflattened(all_padding))
    values = new(windows.unflattened(largest), dtype, slack)
    if not return_indices:
        return values
    wins = (places >= 0) & ((taps == largest[..., None, :]) | (taps != taps))
    winners = np.where(wins, places, -1).swapaxes(-1, -2).reshape(*values.shape, len(places))
    slack = unspecified_where(windows.unflattened(wins.sum(-2) != 1))
    return values, new(winners.max(-1), dtypes.int64, slack, promise=_among(winners))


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


def means(input: Tensor, windows: Windows) -> Tensor:
    """A kernel may divide by each dim's length in turn."""
    return _averages(input, windows, _areas(windows), divisions=len(windows.sizes))


def _areas(windows: Windows) -> Array:
    return reduce(np.multiply.outer, [(table >= 0).sum(0) for table in windows.tables])


def _averages(input: Tensor, windows: Windows, divisor: Array | int, divisions: int = 1) -> Tensor:
    dtype, total = input.dtype, windows.sums(input.values)
    may_refuse_if(not dtype.is_inexact)
    if dtype.is_inexact and not terms().rounding:
        return new(total / divisor, dtype)
    magnitude = windows.sums(finite_size(input.values))
    if not dtype.is_inexact:  # the docs don't say how an integer average is rounded
        is_open = (total % divisor != 0) | (magnitude >= dtype.max)
        return new(total // divisor, dtype, unspecified_where(is_open))
    working = dtype if terms().sums_in_half else accumulator(dtype)
    count = prod(map(len, windows.tables))
    slack = sum_error(magnitude, count, working, input.values) / np.abs(divisor)
    return new(total / divisor, dtype, slack + ulps(total / divisor, working, divisions))
