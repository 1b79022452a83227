"""Activation functions."""

import math

import numpy as np

from torchconform.reference.comparison import extreme_of
from torchconform.reference.core import dtypes
from torchconform.reference.core.accuracy import (
    accumulator,
    allow_in_gradient,
    finite_size,
    sum_error,
    unspecified_where,
)
from torchconform.reference.core.dtypes import Array, DType
from torchconform.reference.core.outcomes import (
    may_refuse_if,
    require,
    unspecified_if,
)
from torchconform.reference.core.semantics import models
from torchconform.reference.core.shapes import wrap_dim
from torchconform.reference.core.tensor import Tensor, new

_PHI_ROUNDINGS = 4  # the absolute error of the distribution function, in units of eps
_SOFTMAX_ROUNDINGS = 4  # two exponentials, a reciprocal and a product, in units of eps


@models("torch.softmax Tensor.softmax F.softmax torch.special.softmax")
def softmax(input: Tensor, dim: int, dtype: DType | None = None) -> Tensor:
    dim, dtype = wrap_dim(dim, input.ndim), dtype or input.dtype
    require_float(input, dtype)
    logits = np.atleast_1d(new(input.values, dtype).values)
    shifted, total = _shifted(logits, dim)
    values = np.exp(shifted) / total
    slack = _softmax_slack(values, logits, dim, dtype)
    _allow_in_softmax_gradient(input, values, dim, dtype)
    return new(values.reshape(input.shape), dtype, slack.reshape(input.shape))


@models("torch.log_softmax Tensor.log_softmax F.log_softmax torch.special.log_softmax")
def log_softmax(input: Tensor, dim: int, dtype: DType | None = None) -> Tensor:
    dim, dtype = wrap_dim(dim, input.ndim), dtype or input.dtype
    require_float(input, dtype)
    logits = np.atleast_1d(new(input.values, dtype).values)
    values = log_probabilities(logits, dim)
    slack = log_softmax_slack(values, logits, dim, dtype)
    _allow_in_log_softmax_gradient(input, values, dim, dtype)
    return new(values.reshape(input.shape), dtype, slack.reshape(input.shape))


def require_float(input: Tensor, dtype: DType) -> None:
    unspecified_if(not (dtype.is_floating_point or input.numel()), "a dtype that nothing is in")
    require(dtype.is_floating_point, "rejects-non-float")


def log_probabilities(logits: Array, dim: int) -> Array:
    shifted, total = _shifted(logits, dim)
    return shifted - np.log(total)


def _shifted(logits: Array, dim: int) -> tuple[Array, Array]:
    """The logits less their maximum, and the sum of the exponentials of those."""
    shifted = logits - logits.max(dim, keepdims=True, initial=-np.inf)
    return shifted, np.exp(shifted).sum(dim, np.longdouble, keepdims=True).astype(np.float64)


@models("F.gelu")
def gelu(input: Tensor, approximate: str = "none") -> Tensor:
    require(approximate in ("none", "tanh"), "rejects-approximation")
    unspecified_if(not input.dtype.is_floating_point, "a dtype that is not real floating-point")
    x = input.values
    if approximate == "tanh":
        phi = (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x))) / 2
    else:
        phi = np.reshape(list(map(math.erfc, (-x / math.sqrt(2)).ravel().tolist())), x.shape) / 2
    _allow_in_gelu_gradient(input)
    return new(x * phi, input.dtype, _gelu_slack(x, input.dtype))


@models(
    "torch.relu Tensor.relu F.relu Tensor.relu_ torch.relu_ F.relu_",
    elementwise=True,
    kinks="least-norm",
)
def relu(input: Tensor) -> Tensor:
    may_refuse_if(input.dtype is dtypes.bool_)
    return extreme_of(np.maximum, input, False)  # a zero that promotes nothing


def _softmax_slack(values: Array, logits: Array, dim: int, dtype: DType) -> Array:
    inner, (shifted, total) = accumulator(dtype), _shifted(logits, dim)
    own = inner.eps * (_SOFTMAX_ROUNDINGS + finite_size(shifted) / 2)
    relative = _total_error(shifted, total, dim, inner) + own
    # An exponential may be flushed to zero, or be stored in the result's dtype on the way.
    slack = values * (relative + dtype.eps) + inner.tiny + dtype.tiny * dtype.eps
    return unspecified_where(_beside_infinity(logits, dim), slack)


def log_softmax_slack(values: Array, logits: Array, dim: int, dtype: DType) -> Array:
    inner, (shifted, total) = accumulator(dtype), _shifted(logits, dim)
    own = inner.eps * (_SOFTMAX_ROUNDINGS + 2 * finite_size(values))
    slack = _total_error(shifted, total, dim, inner) + own
    # The sum and its logarithm may each be stored in the result's dtype on the way.
    slack = finite_size(slack + dtype.eps / 2 * (1 + np.log(total)))
    return unspecified_where(_beside_infinity(logits, dim), slack)


def _total_error(shifted: Array, total: Array, dim: int, dtype: DType) -> Array:
    """The relative error in the sum of the exponentials."""
    powers = np.exp(shifted)
    # The model's sum is as good as exact, so half of the usual bound will do.
    adding = sum_error(total, (shifted.shape[dim] - 1) / 2, dtype, powers)
    shifting = dtype.eps / 2 * (powers * finite_size(shifted)).sum(dim, keepdims=True)
    return (adding + shifting) / total


def _beside_infinity(logits: Array, dim: int) -> Array:
    """Beside +inf the formula gives 0, and NaN once the maximum is subtracted."""
    return np.asarray(np.isposinf(logits).any(dim, keepdims=True) & ~np.isposinf(logits))


def _allow_in_softmax_gradient(input: Tensor, values: Array, dim: int, dtype: DType) -> None:
    """The derivative takes the seeds' mean, weighted by the rounded result, from each seed."""

    def size(seeds: Array) -> Array:
        weighted = seeds * values
        return np.asarray(values * (weighted + weighted.sum(dim, keepdims=True)))

    allow_in_gradient(input, size, max(dtype, input.dtype, key=lambda x: x.eps), values.shape)


def _allow_in_log_softmax_gradient(input: Tensor, values: Array, dim: int, dtype: DType) -> None:
    def size(seeds: Array) -> Array:
        return np.asarray(probability_error(values) * seeds.sum(dim, keepdims=True))

    allow_in_gradient(input, size, max(dtype, input.dtype, key=lambda x: x.eps), values.shape)


def probability_error(logs: Array) -> Array:
    """In eps, where a derivative takes the exponential of a rounded log softmax, and scales it."""
    return np.asarray(np.exp(logs) * (1.5 * np.exp(logs) + 0.5 + finite_size(logs)))


def _gelu_slack(x: Array, dtype: DType) -> Array:
    """Both formulas add 1 to a number near -1, so the error goes with x and not with the result."""
    working = accumulator(dtype)
    slack = _PHI_ROUNDINGS * working.eps * (finite_size(x) + working.tiny)
    # At -inf the formula gives NaN, and its limit is 0.
    return unspecified_where(np.isneginf(x), slack)


def _allow_in_gelu_gradient(input: Tensor) -> None:
    x = input.values
    allow_in_gradient(input, _PHI_ROUNDINGS * (1 + x * x), accumulator(input.dtype))
