"""Convolution and its transpose, along one, two or three dims."""

from collections.abc import Callable, Sequence
from functools import partial
from math import prod

import numpy as np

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
from torchconform.reference.core.shapes import Sizes
from torchconform.reference.core.tensor import Tensor, new
from torchconform.reference.core.windows import (
    RANKS,
    Axis,
    Windows,
    are_positive,
    axes_of,
    per_dim,
    sliding,
)
from torchconform.reference.linear import affine_slack, bias_values

#: Of images and kernels, which are (filters, channels of a group, *taps).
Product = Callable[[Array, Array], Array]

_GAUSS_GROWTH = 4  # three real convolutions make a complex one, and their terms cancel
_TRANSFORM_ROUNDINGS = 32  # of a convolution by Winograd's or Fourier's transform


def _convolution(rank: int) -> Callable[..., Tensor]:
    @models(f"F.conv{rank}d torch.conv{rank}d", op=f"conv{rank}d")
    def conv(
        input: Tensor,
        weight: Tensor,
        bias: Tensor | None = None,
        stride: Sizes = 1,
        padding: Sizes | str = 0,
        dilation: Sizes = 1,
        groups: int = 1,
    ) -> Tensor:
        numbers = 0 if isinstance(padding, str) else padding
        axes = _checked_axes(rank, input, weight, stride, numbers, dilation, groups)
        (filters, depth), (channels, *sizes) = weight.shape[:2], input.shape[-rank - 1 :]
        require(channels == depth * groups and not filters % groups, "rejects-channels")
        if padding == "same":  # an odd number of zeros has the last one at the end
            require(all(axis.stride == 1 for axis in axes), "rejects-strided-same")
            axes, counts = tuple(a._replace(padding=(a.span - 1) // 2) for a in axes), tuple(sizes)
        else:
            require(padding in (numbers, "valid"), "rejects-padding")
            counts = tuple(map(Axis.fitting, axes, sizes))
        require(min(counts) > 0, "rejects-too-small")
        product = partial(_correlated, sliding(axes, tuple(sizes), counts), groups)
        return _biased(product, input, weight, weight.values, bias, axes)

    return conv


def _transposed_convolution(rank: int) -> Callable[..., Tensor]:
    @models(f"F.conv_transpose{rank}d torch.conv_transpose{rank}d", op=f"conv_transpose{rank}d")
    def conv_transpose(
        input: Tensor,
        weight: Tensor,
        bias: Tensor | None = None,
        stride: Sizes = 1,
        padding: Sizes = 0,
        output_padding: Sizes = 0,
        groups: int = 1,
        dilation: Sizes = 1,
    ) -> Tensor:
        axes = _checked_axes(rank, input, weight, stride, padding, dilation, groups)
        (channels, filters, *taps), counts = weight.shape, input.shape[-rank:]
        unspecified_if(not filters, "no filters")
        require(input.shape[-rank - 1] == channels and not channels % groups, "rejects-channels")
        extra = per_dim(output_padding, rank)
        require(min(extra) >= 0, "rejects-padding")
        may_refuse_if(any(more >= max(a.stride, a.dilation) for a, more in zip(axes, extra)))
        sizes = tuple(a.covered(count) + more for a, count, more in zip(axes, counts, extra))
        require(min(sizes) > 0, "rejects-too-small")
        kernels = weight.values.reshape(groups, -1, filters, *taps).swapaxes(1, 2)
        product = partial(_stamped, sliding(axes, sizes, counts), groups)
        return _biased(
            product, input, weight, kernels.reshape(groups * filters, -1, *taps), bias, axes
        )

    return conv_transpose


MODELS = [make(rank) for make in (_convolution, _transposed_convolution) for rank in RANKS]


def _checked_axes(
    rank: int,
    input: Tensor,
    weight: Tensor,
    stride: Sizes,
    padding: Sizes,
    dilation: Sizes,
    groups: int,
) -> tuple[Axis, ...]:
    require(input.ndim - rank in (1, 2) and weight.ndim == rank + 2, "rejects-rank")
    require_one_device(input, weight)
    kernel = weight.shape[2:]
    unspecified_if(0 in (*input.shape[-rank:], weight.shape[0], *kernel), "no pixels or kernels")
    axes = axes_of(rank, kernel, stride, padding, dilation)
    require(are_positive(axes) and groups > 0, "rejects-non-positive")
    require(all(axis.padding >= 0 for axis in axes), "rejects-padding")
    return axes


def _correlated(windows: Windows, groups: int, images: Array, kernels: Array) -> Array:
    """The sum of each kernel's products with each window of its group's channels."""
    *batch, _, _, count = (taps := windows.taps(images)).shape
    filters, length = len(kernels), prod(kernels.shape[1:])
    rows = kernels.reshape(groups, filters // groups, length)
    sums = rows @ taps.reshape(*batch, groups, length, count)
    return np.asarray(sums.reshape(*batch, filters, *windows.shape))


def _stamped(windows: Windows, groups: int, images: Array, kernels: Array) -> Array:
    """Each pixel adds its kernels, times its value, to one window of the result."""
    (filters, depth), (length, count) = kernels.shape[:2], windows.places.shape
    batch = images.shape[: 1 - kernels.ndim]
    rows = kernels.reshape(filters, depth, length).swapaxes(1, 2).reshape(groups, -1, depth)
    taps = rows @ images.reshape(*batch, groups, depth, count)
    return windows.spread(taps.reshape(*batch, filters, length, count))


def _biased(
    multiply: Product,
    input: Tensor,
    weight: Tensor,
    kernels: Array,
    bias: Tensor | None,
    axes: Sequence[Axis],
) -> Tensor:
    require(bias is None or bias.shape == kernels.shape[:1], "rejects-bias-shape")
    require_one_dtype(input, weight)
    dtype = input.dtype
    may_refuse_if(not (dtype.is_inexact and kernels.size))
    product = multiply(input.values, kernels)
    addend = bias_values(bias, dtype).reshape(-1, *[1] * len(axes))
    is_dense = all(axis.stride == axis.dilation == 1 for axis in axes)
    slack = _slack(input, weight, kernels, addend, product, multiply, is_dense)
    return new(product + addend, dtype, slack)


def _slack(
    input: Tensor,
    weight: Tensor,
    w: Array,
    bias: Array,
    product: Array,
    multiply: Product,
    is_dense: bool,
) -> Array | float | None:
    dtype, x = input.dtype, input.values
    if not w.size:
        return EITHER_ZERO if dtype.is_inexact else None
    if not (rounds(dtype) and product.size):
        return None
    magnitude = multiply(finite_size(x), finite_size(w))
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
        met = multiply(np.ones(x.shape), wild)
        slack = unspecified_where(met < _by_filter(wild), slack)
    return slack


def _by_filter(kernels: Array) -> Array:
    """Each filter's total, in a shape that broadcasts over its channel of the result."""
    return np.asarray(kernels.sum(tuple(range(1, kernels.ndim)), keepdims=True)[..., 0])


def _transform_error(x: Array, w: Array, dtype: DType) -> Array:
    """Without stride or dilation, cuDNN may convolve by a transform.

    That spreads an element's error, or NaN, over others. Its result may be stored in `dtype`.
    """
    largest = np.abs(x).max() * _by_filter(np.abs(w))
    error = forward_error(_TRANSFORM_ROUNDINGS * largest, 1, accumulator(dtype))
    error = error + forward_error(largest, 1, dtype)
    return unspecified_where(~np.isfinite(largest).all(), error)
