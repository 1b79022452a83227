"""Convolution."""

from collections.abc import Callable, Sequence
from functools import partial
from math import prod

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from torchconform.reference.blas import require_one_dtype
from torchconform.reference.core.accuracy import (
    EITHER_ZERO,
    accumulator,
    allow_in_gradient,
    finite_size,
    forward_error,
    rounds,
    unspecified_where,
)
from torchconform.reference.core.dtypes import Array, DType
from torchconform.reference.core.elementwise import require_one_device
from torchconform.reference.core.outcomes import may_refuse_if, require, terms, unspecified_if
from torchconform.reference.core.semantics import models
from torchconform.reference.core.tensor import Tensor, new
from torchconform.reference.linear import affine_slack, bias_values

Pair = int | Sequence[int]  # for height and width
Margins = list[tuple[int, int]]  # the zeros before and after the rows, and the columns

_GAUSS_GROWTH = 4  # three real convolutions make a complex one, and their terms cancel
_TRANSFORM_ROUNDINGS = 32  # of a convolution by Winograd's or Fourier's transform


def pair(setting: Pair) -> list[int]:
    return [setting[0], setting[-1]] if isinstance(setting, Sequence) else [setting, setting]


@models("F.conv2d torch.conv2d")
def conv2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Pair = 1,
    padding: Pair | str = 0,
    dilation: Pair = 1,
    groups: int = 1,
) -> Tensor:
    require(input.ndim in (3, 4) and weight.ndim == 4, "rejects-rank")
    require_one_device(input, weight)
    (filters, depth, *kernel), stride, dilation = weight.shape, pair(stride), pair(dilation)
    unspecified_if(0 in (*input.shape[-2:], filters, *kernel), "no pixels, filters or taps")
    require(min(*stride, *dilation, groups) > 0, "rejects-non-positive")
    require(input.shape[-3] == depth * groups and not filters % groups, "rejects-channels")
    require(bias is None or bias.shape == (filters,), "rejects-bias-shape")
    spans = [step * (size - 1) + 1 for size, step in zip(kernel, dilation)]
    margins = _margins(padding, spans, stride)
    for size, margin, span in zip(input.shape[-2:], margins, spans):
        require(size + sum(margin) >= span, "rejects-too-small")
    require_one_dtype(input, weight)
    dtype = input.dtype
    may_refuse_if(not (dtype.is_inexact and depth))
    correlate = partial(
        _correlated, margins=margins, spans=spans, stride=stride, dilation=dilation, groups=groups
    )
    product = correlate(input.values, weight.values)
    addend = bias_values(bias, dtype).reshape(-1, 1, 1)
    is_dense = max(*stride, *dilation) == 1
    return new(product + addend, dtype, _slack(input, weight, addend, product, correlate, is_dense))


def _correlated(
    images: Array,
    kernels: Array,
    margins: Margins,
    spans: Sequence[int],
    stride: Sequence[int],
    dilation: Sequence[int],
    groups: int,
) -> Array:
    """The sum of each kernel's products with each window of its group's channels."""
    taps = sliding_window_view(zero_padded(images, margins), tuple(spans), (-2, -1))
    taps = taps[..., :: stride[0], :: stride[1], :: dilation[0], :: dilation[1]]
    *batch, _, height, width = taps.shape[:-2]
    filters, count = len(kernels), prod(kernels.shape[1:])
    columns = np.moveaxis(taps, (-2, -1), (-4, -3)).reshape(*batch, groups, count, height * width)
    sums = kernels.reshape(groups, filters // groups, count) @ columns
    return np.asarray(sums.reshape(*batch, filters, height, width))


def _margins(padding: Pair | str, spans: Sequence[int], stride: Sequence[int]) -> Margins:
    if padding == "same":
        require(max(stride) == 1, "rejects-strided-same")
        return [((span - 1) // 2, span // 2) for span in spans]
    if isinstance(padding, str):
        require(padding == "valid", "rejects-padding")
        padding = 0
    require(min(pair(padding)) >= 0, "rejects-padding")
    return [(each, each) for each in pair(padding)]


def zero_padded(images: Array, margins: Margins) -> Array:
    (top, bottom), (left, right) = margins
    *batch, height, width = images.shape
    padded = np.zeros((*batch, top + height + bottom, left + width + right), images.dtype)
    padded[..., top : top + height, left : left + width] = images
    return padded


def _slack(
    input: Tensor,
    weight: Tensor,
    bias: Array,
    product: Array,
    correlate: Callable[..., Array],
    is_dense: bool,
) -> Array | float | None:
    dtype, x, w = input.dtype, input.values, weight.values
    if not w.size:
        return EITHER_ZERO if dtype.is_inexact else None
    if not (rounds(dtype) and product.size):
        return None
    magnitude = correlate(finite_size(x), finite_size(w))
    if dtype.is_complex:
        magnitude = _GAUSS_GROWTH * (magnitude + finite_size(bias))
        for tensor, other, uses in ((input, w, w[:, 0].size), (weight, x, product.size // len(w))):
            allow_in_gradient(tensor, _GAUSS_GROWTH * uses * finite_size(other).max(), dtype)
    slack = affine_slack(product, magnitude, w[0].size, dtype, x, w, bias)
    if terms().device == "cuda" and is_dense:
        slack = slack + _transform_error(x, w, dtype)
    if dtype.is_complex:  # an operand's two parts are added before they are multiplied
        slack = unspecified_where(max(finite_size(t).max() for t in (x, w)) > dtype.max / 2, slack)
    if not np.isfinite(w).all():  # the padding may be skipped, or be multiplied like any zero
        wild = (~np.isfinite(w)).astype(float)
        met = correlate(np.ones(x.shape), wild)
        slack = unspecified_where(met < wild.sum((1, 2, 3)).reshape(-1, 1, 1), slack)
    return slack


def _transform_error(x: Array, w: Array, dtype: DType) -> Array:
    """Without stride or dilation, cuDNN may convolve by a transform.

    That spreads an element's error, or NaN, over others. Its result may be stored in `dtype`.
    """
    largest = np.abs(x).max() * np.abs(w).sum((1, 2, 3), keepdims=True)[..., 0]
    error = forward_error(_TRANSFORM_ROUNDINGS * largest, 1, accumulator(dtype))
    error = error + forward_error(largest, 1, dtype)
    return unspecified_where(~np.isfinite(largest).all(), error)
