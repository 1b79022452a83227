"""The functions that layers and optimisers are made of, with their running error."""

from collections.abc import Callable, Sequence
from itertools import accumulate

import numpy as np
import scipy
from numpy.typing import ArrayLike

from torchconform.reference.core.accuracy import UNSPECIFIED, accumulator
from torchconform.reference.core.dtypes import Array
from torchconform.reference.core.outcomes import unspecified_if
from torchconform.reference.core.running import Pull, Rounded, exact

_FUNCTION_ULPS = 6  # as `sigmoid` has by itself, and more than `tanh` and `gelu`
_EXP_ULPS = 24  # fused attention uses an exponential that is good to 20
_GELU_SLOPE, _GELU_CURVATURE = 1.13, 0.8  # the largest of each


def cat(parts: Sequence[Rounded], dim: int) -> Rounded:
    """`dim` is not negative."""
    dtype = max((part.dtype for part in parts), key=lambda each: each.eps)
    parts, ends = [part.to(dtype) for part in parts], accumulate(p.shape[dim] for p in parts)

    def piece(start: int, end: int) -> Pull:
        return lambda flow: flow[(slice(None),) * dim + (slice(start, end),)]

    sources = [(p, piece(end - p.shape[dim], end)) for p, end in zip(parts, ends) if p.tracked]
    error = None if parts[0].error is None else np.concatenate([p.bound for p in parts], dim)
    return Rounded(np.concatenate([part.values for part in parts], dim), error, dtype, sources)


def stack(parts: Sequence[Rounded]) -> Rounded:
    return cat([part[None] for part in parts], 0)


def where(condition: Array, a: Rounded, b: Rounded) -> Rounded:
    def only(kept: Array) -> Pull:
        return lambda flow: flow.moved(lambda each: np.where(kept, each, 0.0))

    sources = [each for each in ((a, only(condition)), (b, only(~condition))) if each[0].tracked]
    error = None if a.error is None else np.where(condition, a.bound, b.bound)
    return Rounded(np.where(condition, a.values, b.values), error, a.dtype, sources)


def opened(x: Rounded, condition: ArrayLike) -> Rounded:
    """With nothing promised of these elements, even where they are NaN."""
    if x.error is None:
        return x
    values, error = np.where(condition, 0.0, x.values), np.where(condition, UNSPECIFIED, x.error)
    return Rounded(values, error, x.dtype, [(x, lambda flow: flow)] if x.tracked else [])


def mean(x: Rounded, dim: int = -1) -> Rounded:
    """The dim is kept."""
    shape = tuple(1 if d == dim % len(x.shape) else size for d, size in enumerate(x.shape))
    return (x.to(accumulator(x.dtype)).summed_to(shape) / x.shape[dim]).to(x.dtype)


def maximum(a: Rounded, b: Rounded) -> Rounded:
    """For what has no gradient."""
    error = None if a.error is None else np.maximum(a.bound, b.bound)
    return Rounded(np.maximum(a.values, b.values), error, a.dtype)


def sqrt(x: Rounded) -> Rounded:
    def error() -> Array:
        lowest = np.sqrt(np.maximum(x.values - x.bound, 0))
        return np.asarray(np.fmin(x.bound / (root + lowest), np.sqrt(x.bound)))

    root = np.sqrt(x.values)
    return _function(x, root, error, lambda y: exact(0.5, y.dtype) / y, ulps=1)


def sigmoid(x: Rounded) -> Rounded:
    def error() -> Array:
        steepest = scipy.special.expit(np.minimum(x.bound - np.abs(x.values), 0))
        return np.asarray(steepest * (1 - steepest) * x.bound)

    return _function(x, scipy.special.expit(x.values), error, lambda y: y * (1 - y))


def tanh(x: Rounded) -> Rounded:
    def error() -> Array:
        return np.asarray(x.bound / np.cosh(np.clip(np.abs(x.values) - x.bound, 0, 20)) ** 2)

    return _function(x, np.tanh(x.values), error, lambda y: 1 - y * y)


def relu(x: Rounded) -> Rounded:
    def slope(_: Rounded) -> Rounded:
        return Rounded((x.values > 0) + 0.0, (np.abs(x.values) <= x.bound) + 0.0, x.dtype)

    return _function(x, np.maximum(x.values, 0), lambda: x.bound * (x.values > -x.bound), slope, 0)


def gelu(x: Rounded) -> Rounded:
    """Its error is relative to its input, as 1 + erf cancels."""
    phi, own = scipy.special.ndtr(x.values), _FUNCTION_ULPS * accumulator(x.dtype).eps

    def slope(_: Rounded) -> Rounded:
        density = np.exp(-(x.values**2) / 2) / np.sqrt(2 * np.pi)
        return Rounded(phi + x.values * density, _GELU_CURVATURE * x.bound + own, x.dtype)

    return _function(
        x, x.values * phi, lambda: _GELU_SLOPE * x.bound + own * np.abs(x.values), slope, ulps=0
    )


def _function(
    x: Rounded,
    values: Array,
    error: Callable[[], Array],
    slope: Callable[[Rounded], Rounded],
    ulps: float = _FUNCTION_ULPS,
) -> Rounded:
    """`error` is what becomes of the operand's, and `slope` is given the result."""
    own = ulps * accumulator(x.dtype).eps
    y = x.step(values, lambda: error() + own * np.abs(values))
    if not x.tracked:
        return y
    return Rounded(y.values, y.error, y.dtype, [(x, lambda flow: flow * slope(y).size)])


def softmax(scores: Rounded, hidden: Array) -> Rounded:
    """Over the last dim. A row is open if it shows no score, or has an open one or a hidden NaN."""
    visible = np.where(hidden, -np.inf, scores.values)
    shifted = visible - visible.max(-1, keepdims=True)
    powers = np.exp(shifted)
    weights = powers / powers.sum(-1, keepdims=True)
    if scores.error is None:
        return Rounded(weights, None, scores.dtype)
    inner = accumulator(scores.dtype)
    own = inner.eps * (_EXP_ULPS + scores.shape[-1] + np.abs(scores.values) - shifted)
    error = np.where(hidden, 0, scores.error + own)
    most, least = np.exp(shifted + error), np.exp(shifted - error)
    highest = most / (most + least.sum(-1, keepdims=True) - least)
    lowest = least / (least + most.sum(-1, keepdims=True) - most)
    reach = np.maximum(highest - weights, weights - lowest) + _EXP_ULPS * inner.eps * weights
    y = scores.step(weights, lambda: reach)

    def pull(flow: Rounded) -> Rounded:
        return y * (flow + (y * flow).summed_to((*y.shape[:-1], 1)))

    result = Rounded(y.values, y.error, y.dtype, [(scores, pull)] if scores.tracked else [])
    unbounded, shows_nan = ~np.isfinite(scores.values + scores.error), np.isnan(visible).any(-1)
    is_open = hidden.all(-1) | (unbounded.any(-1) & ~shows_nan)
    return opened(result, is_open[..., None])


def linear(x: Rounded, weight: Rounded, bias: Rounded | None) -> Rounded:
    product = x @ weight.transpose()
    return product if bias is None else product + bias


def layer_norm(x: Rounded, weight: Rounded, bias: Rounded | None, eps: float) -> Rounded:
    """It works in the accumulator, but keeps the mean and the deviation in its own dtype."""
    inner = accumulator(x.dtype)
    centred = x.to(inner) - mean(x).to(inner)
    deviation = sqrt(mean(centred * centred) + eps).to(x.dtype).to(inner)
    scaled = centred / deviation * weight.to(inner)
    return (scaled if bias is None else scaled + bias.to(inner)).to(x.dtype)


def dropout(x: Rounded, p: float, training: bool) -> Rounded:
    unspecified_if(training and 0 < p < 1, "dropout")
    return x * 0 if training and p else x
