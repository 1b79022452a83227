"""The layers of a network that work on vectors: linear maps, lookups and GELU."""

import math

import numpy as np

from torchconform.reference.blas import product_slack, require_one_dtype
from torchconform.reference.core import dtypes
from torchconform.reference.core.accuracy import (
    accumulator,
    allow_in_gradient,
    finite_size,
    ulps,
    unspecified_where,
)
from torchconform.reference.core.dtypes import Array, DType
from torchconform.reference.core.elementwise import require_one_device
from torchconform.reference.core.outcomes import (
    Refused,
    held,
    may_refuse_if,
    require,
    terms,
    unspecified_if,
)
from torchconform.reference.core.semantics import models
from torchconform.reference.core.tensor import Tensor, new
from torchconform.reference.indexing_gather_scatter import INDEX_DTYPES

_NORM_ROUNDINGS = 8  # the powers, the root and the scaling, in units of eps
_NORM_GUARD = 1e-7  # what torch adds to a norm before it divides by it
_PHI_ROUNDINGS = 4  # the absolute error of the distribution function, in units of eps


@models("F.linear")
def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    unspecified_if(weight.ndim > 2, "a batch of weights")
    require(input.ndim and weight.ndim, "rejects-rank")
    require(input.shape[-1] == weight.shape[-1], "rejects-mismatch")
    require_one_dtype(input, weight)
    require_one_device(input, weight)
    if bias is not None and bias.shape not in ((), weight.shape[:-1]):
        may_fit = bias.ndim > 1 or bias.numel() == 1 or weight.ndim == 1
        unspecified_if(may_fit, "a bias that may broadcast")
        raise Refused("rejects-mismatch")
    may_refuse_if(input.dtype is dtypes.bool_ and not weight.numel())  # bool has no kernel
    dtype, addend = input.dtype, bias_values(bias, input.dtype)
    x, w = np.ascontiguousarray(input.values), np.ascontiguousarray(weight.values).T
    product = x @ w
    if not (dtype.is_inexact and terms().rounding):
        return new(product + addend, dtype)
    magnitude = finite_size(x) @ finite_size(w)
    slack = affine_slack(product, magnitude, len(w), dtype, x, w, addend)
    return new(product + addend, dtype, slack)


def bias_values(bias: Tensor | None, dtype: DType) -> Array:
    if bias is None:
        return np.zeros((), dtype.wide)
    unspecified_if(bias.dtype is not dtype, "a bias of another dtype")
    return bias.values


def affine_slack(
    product: Array, magnitude: Array, count: int, dtype: DType, x: Array, w: Array, bias: Array
) -> Array:
    """The slack of a bias plus a `product`: sums of `count` terms, each from `x` and from `w`."""
    # The bias counts as one more product, of itself with 1.
    factors = np.append(x, bias), np.append(w, 1)
    slack = product_slack(product + bias, magnitude + finite_size(bias), count + 1, dtype, *factors)
    if accumulator(dtype) is dtype or not bias.any():
        return slack
    # The product may be stored in half precision before the bias is added.
    largest = finite_size(product) + slack
    return unspecified_where(largest > dtype.max, slack + ulps(largest, dtype, 0.5))


@models("F.embedding")
def embedding(
    input: Tensor,
    weight: Tensor,
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
) -> Tensor:
    require(weight.ndim == 2, "rejects-rank")
    require(input.dtype in INDEX_DTYPES, "rejects-index-dtype")
    indices, count = input.values, weight.shape[0]
    in_range = ((indices >= 0) & (indices < count)).all()
    unspecified_if(not (in_range or weight.numel()), "bad indices, with no element to read")
    require(padding_idx is None or -count <= padding_idx < count, "rejects-padding-idx")
    require(in_range, "rejects-out-of-range")
    may_refuse_if(not weight.dtype.is_floating_point)
    uses = np.bincount(indices.ravel(), minlength=count)
    table, slack = weight.values, None
    if max_norm is not None:
        unspecified_if(not weight.numel(), "norms of no elements")
        unspecified_if(not weight.dtype.is_floating_point, "norms of a table that is not real")
        unspecified_if(weight.overlaps_itself(), "a write to elements that share memory")
        renormed, errors = _renormed(table, weight.dtype, uses > 0, max_norm, norm_type)
        # Autograd does not see the write.
        table = renormed if terms().rounding else table + held(renormed - table)
        weight.write(table, errors)
        slack = errors[indices]
    if weight.requires_grad and not terms().rounding:
        # A row passes on this share of its gradient, so only that share of a change shows.
        share = 1 / np.maximum(uses, 1) if scale_grad_by_freq else np.ones(count)
        if padding_idx is not None:
            share[padding_idx] = 0
        fixed = held(table.copy())
        table = fixed + share[:, None] * (table - fixed)
    return new(table[indices], weight.dtype, slack)


def _renormed(
    table: Array, dtype: DType, used: Array, max_norm: float, p: float
) -> tuple[Array, Array]:
    """The table with its used rows scaled down to a p-norm of `max_norm`, and its slack."""
    working, used = accumulator(dtype), used[:, None]
    norms = np.linalg.norm(table, p, axis=1, keepdims=True)
    roundings = table.shape[1] + _NORM_ROUNDINGS + finite_size(np.log(norms))
    relative = working.eps * roundings + 2 * dtype.eps + _NORM_GUARD / max_norm
    values = np.where(used & (norms > max_norm), table * (max_norm / norms), table)
    # Both the scale and its product with an element may be subnormal.
    slack = np.abs(values) * relative + (np.abs(table) + 1) * dtype.tiny * dtype.eps
    slack = np.where(used & (norms * (1 + relative) > max_norm), slack, 0.0)
    powers = norms ** (p if np.isfinite(p) else 1)
    ordinary = (powers < working.max / 2) & (norms < dtype.max / 2)
    return values, unspecified_where(used & ~ordinary, slack)


@models("F.gelu")
def gelu(input: Tensor, approximate: str = "none") -> Tensor:
    require(approximate in ("none", "tanh"), "rejects-approximation")
    unspecified_if(not input.dtype.is_floating_point, "a dtype that is not real floating-point")
    x, working = input.values, accumulator(input.dtype)
    if approximate == "tanh":
        phi = (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x))) / 2
    else:
        phi = np.reshape(list(map(math.erfc, (-x / math.sqrt(2)).ravel().tolist())), x.shape) / 2
    # Both formulas add 1 to a number near -1, so the error goes with x and not with the result.
    slack = _PHI_ROUNDINGS * working.eps * (finite_size(x) + working.tiny)
    allow_in_gradient(input, _PHI_ROUNDINGS * (1 + x * x), working)
    # At -inf the formula gives NaN, and its limit is 0.
    return new(x * phi, input.dtype, unspecified_where(np.isneginf(x), slack))
