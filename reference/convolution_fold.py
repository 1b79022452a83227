"""An image's windows as the columns of a matrix, and back."""

from math import prod

from torchconform.reference.core.accuracy import finite_size, rounds, stepwise_sum_error
from torchconform.reference.core.outcomes import may_refuse_if, require, unspecified_if
from torchconform.reference.core.semantics import models
from torchconform.reference.core.shapes import Shape, Sizes
from torchconform.reference.core.tensor import Tensor, new
from torchconform.reference.core.windows import (
    Axis,
    Windows,
    are_positive,
    axes_of,
    per_dim,
    sliding,
)


@models("F.unfold", op="F.unfold")
def unfold(
    input: Tensor, kernel_size: Sizes, dilation: Sizes = 1, padding: Sizes = 0, stride: Sizes = 1
) -> Tensor:
    require(input.ndim in (3, 4), "rejects-rank")
    may_refuse_if(input.ndim == 3)  # the docs promise batches alone
    unspecified_if(0 in input.shape[-3:], "an empty dim other than the batch")
    windows = blocks(input.shape[-2:], kernel_size, dilation, padding, stride)
    *batch, channels, length, count = (taps := windows.taps(input.values)).shape
    return new(taps.reshape(*batch, channels * length, count), input.dtype)


@models("F.fold")
def fold(
    input: Tensor,
    output_size: Sizes,
    kernel_size: Sizes,
    dilation: Sizes = 1,
    padding: Sizes = 0,
    stride: Sizes = 1,
) -> Tensor:
    require(input.ndim in (2, 3), "rejects-rank")
    sizes, (*batch, rows, count) = tuple(per_dim(output_size, 2)), input.shape
    unspecified_if(min(rows, count, *sizes) < 1, "an empty dim other than the batch")
    windows = blocks(sizes, kernel_size, dilation, padding, stride)
    length = len(windows.places)
    require(not rows % length and count == prod(windows.shape), "rejects-blocks")
    taps, slack = input.values.reshape(*batch, rows // length, length, count), None
    if rounds(input.dtype):
        overlaps = windows.spread(1.0 * (windows.places >= 0))
        slack = stepwise_sum_error(windows.spread(finite_size(taps)), overlaps, input.dtype, taps)
    return new(windows.spread(taps), input.dtype, slack)


def blocks(sizes: Shape, kernel: Sizes, dilation: Sizes, padding: Sizes, stride: Sizes) -> Windows:
    axes = axes_of(2, kernel, stride, padding, dilation)
    require(are_positive(axes), "rejects-non-positive")
    require(all(axis.padding >= 0 for axis in axes), "rejects-padding")
    counts = tuple(map(Axis.fitting, axes, sizes))
    require(min(counts) > 0, "rejects-too-small")
    return sliding(axes, sizes, counts)
