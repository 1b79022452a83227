"""The layers of a small network."""

from collections.abc import Sequence

import numpy as np

from torchconform.reference.core import dtypes
from torchconform.reference.core.accuracy import (
    EITHER_ZERO,
    accumulator,
    allow_in_gradient,
    finite_size,
    sum_error,
    unspecified_where,
)
from torchconform.reference.core.dtypes import Array, DType
from torchconform.reference.core.outcomes import may_refuse_if, require, terms, unspecified_if
from torchconform.reference.core.semantics import models
from torchconform.reference.core.shapes import wrap_dim
from torchconform.reference.core.source import literal
from torchconform.reference.core.tensor import Breach, Promise, Tensor, new

Pair = int | Sequence[int]  # for height and width

_SOFTMAX_ROUNDINGS = 4  # two exponentials, a reciprocal and a product, in units of eps


@models("torch.softmax Tensor.softmax F.softmax torch.special.softmax")
def softmax(input: Tensor, dim: int, dtype: DType | None = None) -> Tensor:
    dim, dtype = wrap_dim(dim, input.ndim), dtype or input.dtype
    require_float(input, dtype)
    logits = np.atleast_1d(new(input.values, dtype).values)
    inner = accumulator(dtype)
    shifted, total, total_error = _exponentials(logits, dim, inner)
    values = np.exp(shifted) / total
    relative = total_error + inner.eps * (_SOFTMAX_ROUNDINGS + finite_size(shifted) / 2)
    # An exponential may be flushed to zero, or be stored in the result's dtype on the way.
    slack = values * (relative + dtype.eps) + inner.tiny + dtype.tiny * dtype.eps
    slack = unspecified_where(_beside_infinity(logits, dim), slack)
    return new(values.reshape(input.shape), dtype, slack.reshape(input.shape))


@models("torch.log_softmax Tensor.log_softmax F.log_softmax torch.special.log_softmax")
def log_softmax(input: Tensor, dim: int, dtype: DType | None = None) -> Tensor:
    dim, dtype = wrap_dim(dim, input.ndim), dtype or input.dtype
    require_float(input, dtype)
    logits = np.atleast_1d(new(input.values, dtype).values)
    values, slack = (each.reshape(input.shape) for each in log_probabilities(logits, dim, dtype))
    if input.requires_grad:  # the derivative takes the exponential of the rounded result
        size = logits.shape[dim] * np.exp(values) * (2 - 2 * values)
        allow_in_gradient(input, size, max(dtype, input.dtype, key=lambda each: each.eps))
    return new(values, dtype, slack)


def require_float(input: Tensor, dtype: DType) -> None:
    unspecified_if(not (dtype.is_floating_point or input.numel()), "a dtype that nothing is in")
    require(dtype.is_floating_point, "rejects-non-float")


def log_probabilities(logits: Array, dim: int, dtype: DType) -> tuple[Array, Array]:
    """The logarithm of the softmax, and its slack."""
    inner = accumulator(dtype)
    shifted, total, total_error = _exponentials(logits, dim, inner)
    values = shifted - np.log(total)
    slack = total_error + inner.eps * (_SOFTMAX_ROUNDINGS + 2 * finite_size(values))
    # The sum and its logarithm may each be stored in the result's dtype on the way.
    slack = finite_size(slack + dtype.eps / 2 * (1 + np.log(total)))
    return values, unspecified_where(_beside_infinity(logits, dim), slack)


def _exponentials(logits: Array, dim: int, dtype: DType) -> tuple[Array, Array, Array]:
    """The logits less their maximum, the sum of their exponentials, and its relative error."""
    shifted = logits - logits.max(dim, keepdims=True, initial=-np.inf)
    powers = np.exp(shifted)
    total = powers.sum(dim, np.longdouble, keepdims=True).astype(np.float64)
    # That sum is as good as exact, so half of the usual bound will do.
    adding = sum_error(total, (logits.shape[dim] - 1) / 2, dtype, powers)
    shifting = dtype.eps / 2 * (powers * finite_size(shifted)).sum(dim, keepdims=True)
    return shifted, total, (adding + shifting) / total


def _beside_infinity(logits: Array, dim: int) -> Array:
    """Beside +inf the formula gives 0, and NaN once the maximum is subtracted."""
    return np.asarray(np.isposinf(logits).any(dim, keepdims=True) & ~np.isposinf(logits))


@models("F.one_hot", differentiable=False)
def one_hot(input: Tensor, num_classes: int = -1) -> Tensor:
    require(input.dtype is dtypes.int64, "rejects-dtype")
    labels = input.values
    if num_classes == -1:
        require(labels.size, "rejects-empty")
        num_classes = int(labels.max()) + 1
    require(((labels >= 0) & (labels < num_classes)).all(), "rejects-out-of-range")
    may_refuse_if(num_classes == 0)
    return new(labels[..., None] == np.arange(num_classes), dtypes.int64)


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
