"""What the normalisations share: a group's moments, and elements standardised by them."""

from collections.abc import Callable
from math import prod
from typing import NamedTuple

import numpy as np

from torchconform.reference.core.accuracy import (
    accumulator,
    allow_in_gradient,
    finite_size,
    summed_to,
    unspecified_where,
)
from torchconform.reference.core.dtypes import Array, DType
from torchconform.reference.core.outcomes import terms, unspecified_if
from torchconform.reference.core.shapes import Shape
from torchconform.reference.core.tensor import Tensor, new

_ROUNDINGS = 4  # beside those of a sum: a division, a root, the scale and the shift


class Groups(NamedTuple):
    """The elements that are normalised together: along `dims`, and in runs of so many channels."""

    dims: Shape
    channels: int = 1

    def size(self, shape: Shape) -> int:
        return self.channels * prod(shape[dim] for dim in self.dims)

    def each(self, reduce: Callable[..., Array], values: Array) -> Array:
        """`np.mean` or `np.max` of each group, lined up with the values."""
        found = reduce(values, self.dims, keepdims=True)
        if self.channels == 1:
            return found
        runs = reduce(found.reshape(-1, self.channels), 1)
        return runs.repeat(self.channels).reshape(found.shape)


class Moments(NamedTuple):
    """Each group's mean and biased variance, and how far torch's may be from them."""

    mean: Array
    variance: Array
    mean_error: Array | float = 0.0
    variance_error: Array | float = 0.0
    groups: Groups | None = None  # that they were taken over, unless they were given


def moments_of(input: Tensor, groups: Groups, stored: DType) -> Moments:
    """They may be kept in the dtype `stored`."""
    mean = groups.each(np.mean, input.values)
    variance = groups.each(np.mean, np.square(input.values - mean))
    mean_error, variance_error = _moment_errors(input, groups, mean, variance, stored)
    return Moments(mean, variance, mean_error, variance_error, groups)


def mean_square(input: Tensor, groups: Groups, leeway: float) -> Moments:
    """The moments about 0. The second may be off by `leeway` beside its rounding."""
    squares = groups.each(np.mean, np.square(input.values))
    zero = np.zeros(squares.shape)
    _, error = _moment_errors(input, groups, zero, squares, accumulator(input.dtype))
    return Moments(zero, squares, 0.0, np.nan_to_num(error / 2, posinf=np.inf) + leeway, groups)


def update(running: Tensor, moments: Array, error: Array | float, momentum: float) -> None:
    """Moves a running statistic towards the mean, over the batch, of each channel's moments."""
    unspecified_if(running.overlaps_itself(), "a write to elements that share memory")
    rows = moments.reshape(len(moments), -1)
    errors = np.broadcast_to(error, moments.shape).reshape(rows.shape)
    updated = (1 - momentum) * running.values + momentum * rows.mean(0)
    running.write(updated, _update_slack(running, rows, errors, momentum))
    running.side_effect = "running-statistics"


def normalised(
    input: Tensor,
    moments: Moments,
    weight: Tensor | None,
    bias: Tensor | None,
    shape: Shape,
    eps: float,
    stored: DType,
) -> Tensor:
    """`shape` lines the weight and bias up with the input. The moments may be kept in `stored`."""
    scale = weight.values.reshape(shape) if weight else np.ones(shape)
    shift = bias.values.reshape(shape) if bias else np.zeros(shape)
    inverse = 1 / np.sqrt(moments.variance + eps)
    result = (input.values - moments.mean) * inverse * scale + shift
    if not terms().rounding:
        return new(result, input.dtype)
    _allow_cancellation(input, weight, bias, scale, moments, inverse)
    return new(result, input.dtype, _slack(input, moments, scale, shift, eps, stored))


def stored_unscaled(result: Tensor, weight: Tensor) -> Tensor:
    """For a result that may be rounded to its dtype once before it is multiplied by the weight."""
    if result.slack is None:
        return result
    dtype, scale = result.dtype, finite_size(weight.values)
    error = dtype.eps / 2 * (finite_size(result.values) + scale * dtype.tiny)
    return new(
        result.values, dtype, unspecified_where(np.isinf(weight.values), result.slack + error)
    )


def _moment_errors(
    input: Tensor, groups: Groups, mean: Array, variance: Array, stored: DType
) -> tuple[Array, Array] | tuple[float, float]:
    """Those of two passes or of Welford's updates, in any order.

    The mean of the squares less the square of the mean falls outside them when the mean is large.
    """
    if not terms().rounding:
        return 0.0, 0.0
    values, inner = input.values, accumulator(input.dtype)
    count = groups.size(input.shape)
    drift = (count + _ROUNDINGS) * inner.eps * np.sqrt(variance + mean**2)
    mean_error = drift + stored.eps * (np.abs(mean) + stored.tiny) + np.sqrt(inner.tiny)
    variance_error = 2 * drift * np.sqrt(variance) + 2 * mean_error**2
    overflows = 2 * groups.each(np.max, finite_size(values)) > np.sqrt(inner.max / count)
    return unspecified_where(overflows, mean_error), unspecified_where(overflows, variance_error)


def _update_slack(running: Tensor, rows: Array, errors: Array, momentum: float) -> Array:
    """Each row may update a copy of its own, and those be averaged."""
    dtype, inner = running.dtype, accumulator(running.dtype)
    size = np.abs(running.values) + momentum * finite_size(rows).mean(0) + dtype.tiny
    averaging = (len(rows) - 1) * inner.eps + dtype.eps * (len(rows) > 1)
    slack = momentum * errors.mean(0) + (_ROUNDINGS * dtype.eps + averaging) * size
    overflows = (np.isinf(errors) | (np.abs(rows) + errors > dtype.max)).any(0)
    return unspecified_where(overflows | ((len(rows) > 1) & (len(rows) * size > inner.max)), slack)


def _slack(
    input: Tensor, moments: Moments, scale: Array, shift: Array, eps: float, stored: DType
) -> Array:
    values, inner = input.values, accumulator(input.dtype)
    centred, spread = values - moments.mean, moments.variance + eps
    inverse = 1 / np.sqrt(spread)
    doubt = moments.variance_error + stored.eps * (spread + stored.tiny)
    most = (1 + stored.eps) / np.sqrt(np.maximum(spread - doubt, 0)) + stored.eps * stored.tiny
    # The input and the mean may each be scaled before one is taken from the other.
    size = finite_size(values) + finite_size(moments.mean)
    error = (moments.mean_error + _ROUNDINGS * inner.eps * size) * most
    # Or each step of the formula may be rounded to the parameters' dtype.
    steps = (finite_size(centred) + stored.tiny) * np.maximum(most, stored.tiny) + stored.tiny
    error = error + finite_size(centred) * (most - inverse) + 2 * stored.eps * steps
    slack = np.abs(scale) * error + 2 * inner.eps * np.abs(shift) + inner.tiny * (1 + size)
    slack = slack + stored.eps * stored.tiny
    gain = 2 * np.maximum(most, 1) * np.maximum(np.abs(scale), 1)
    folded = gain * np.maximum(size, 1) + finite_size(shift)  # into one factor and one addend
    overflows = (folded > inner.max) | (gain * finite_size(centred) > stored.max)
    unbounded = np.isinf(moments.variance_error) | (most > stored.max) | overflows
    return unspecified_where(unbounded, slack)


def _allow_cancellation(
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    scale: Array,
    moments: Moments,
    inverse: Array,
) -> None:
    """The derivatives subtract terms that grow with the values over their deviation."""
    if not any(t.requires_grad for t in (input, weight, bias) if t):
        return
    dtype, inner, groups = input.dtype, accumulator(input.dtype), moments.groups
    reach = (finite_size(input.values) + finite_size(moments.mean)) * inverse
    growth = 1 + (groups.each(np.max, reach) if groups else reach.max())
    shares = input.numel() // scale.size
    allow_in_gradient(bias, shares, inner)
    # The moments may be saved in the input's dtype, which moves each normalised value.
    normalised = finite_size((input.values - moments.mean) * inverse)
    moved = (normalised + finite_size(moments.mean * inverse)) / 2

    def of_weight(seeds: Array) -> Array:
        return summed_to(seeds * moved, scale.shape).reshape(weight.shape if weight else -1)

    def of_input(seeds: Array) -> Array:
        assert groups
        scaled = seeds * np.abs(scale)
        plain, along, astray = (
            groups.each(np.mean, scaled * each) for each in (1, normalised, moved)
        )
        subtracted = (scaled + plain + normalised * along) / 2
        return np.asarray(
            inverse * (subtracted + moved * along + (normalised + moved * dtype.eps) * astray)
        )

    # A lone element is its own mean, exactly, so the result does not depend on the weight.
    if not (groups and groups.size(input.shape) == 1 and not normalised.any()):
        allow_in_gradient(weight, shares * _ROUNDINGS * np.mean(growth), inner)
        allow_in_gradient(weight, of_weight, dtype, input.shape)
    if groups:
        allow_in_gradient(input, _ROUNDINGS * np.abs(scale).max() * inverse * growth**2 * 2, inner)
        allow_in_gradient(input, of_input, dtype)
