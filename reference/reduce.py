"""Sums, means and norms."""

from collections.abc import Sequence
from math import prod

import numpy as np

from torchconform.reference.copy import cast_values
from torchconform.reference.core import dtypes
from torchconform.reference.core.accuracy import (
    accumulator,
    finite_size,
    forward_error,
    sum_error,
    ulps,
    unspecified_where,
)
from torchconform.reference.core.dtypes import Array, DType
from torchconform.reference.core.outcomes import may_refuse_if, require, unspecified_if
from torchconform.reference.core.promotion import promote_types
from torchconform.reference.core.semantics import models
from torchconform.reference.core.shapes import wrap_dims
from torchconform.reference.core.tensor import Tensor, new

Dims = int | Sequence[int] | None


def lanes_of(values: Array, dim: Dims, keepdim: bool) -> Array:
    """The values in the shape of the result, and one more dim for those that reduce to one.

    No dim, like an empty list of them, means all.
    """
    named = () if dim is None else wrap_dims(dim, values.ndim)
    reduced = [d for d in range(values.ndim) if d in named or not named]
    kept = [d for d in range(values.ndim) if d not in reduced]
    shape = [n if d in kept else 1 for d, n in enumerate(values.shape) if keepdim or d in kept]
    count = prod(values.shape[d] for d in reduced)
    return values.transpose(kept + reduced).reshape(*shape, count)


@models("torch.sum Tensor.sum")
def sum(
    input: Tensor,
    dim: Dims = None,
    keepdim: bool = False,
    *,
    dtype: DType | None = None,
    axis: Dims = None,
    keepdims: bool = False,
) -> Tensor:
    dtype = dtype or (input.dtype if input.dtype.is_inexact else dtypes.int64)
    may_refuse_if(input.requires_grad and not dtype.is_inexact)
    total, slack, _ = _summed(input, axis if dim is None else dim, keepdim or keepdims, dtype)
    return new(total, dtype, slack)


@models("torch.mean Tensor.mean")
def mean(
    input: Tensor,
    dim: Dims = None,
    keepdim: bool = False,
    *,
    dtype: DType | None = None,
    axis: Dims = None,
    keepdims: bool = False,
) -> Tensor:
    dtype = dtype or input.dtype
    require(dtype.is_inexact, "rejects-integer")
    total, slack, count = _summed(input, axis if dim is None else dim, keepdim or keepdims, dtype)
    quotient = total / count
    slack = slack / max(count, 1) + ulps(quotient, accumulator(dtype), 2)
    if dtype.is_complex and count:  # a complex division spreads one part's infinity as NaN
        slack = unspecified_where(~np.isfinite(total), slack)
    return new(quotient, dtype, slack)


def _summed(input: Tensor, dim: Dims, keepdim: bool, dtype: DType) -> tuple[Array, Array, int]:
    """The sums of the elements once cast to `dtype`, their slack, and how many terms each has."""
    values, cast_slack = cast_values(input, dtype)
    terms = lanes_of(values, dim, keepdim)
    count = terms.shape[-1]
    slack = sum_error(finite_size(terms).sum(-1), count, accumulator(dtype), terms)
    if cast_slack is not None:
        slack = slack + lanes_of(np.broadcast_to(cast_slack, input.shape), dim, keepdim).sum(-1)
    return terms.sum(-1), slack, count


@models("torch.norm Tensor.norm")
def norm(
    input: Tensor,
    p: float | str | None = "fro",
    dim: Dims = None,
    keepdim: bool = False,
    dtype: DType | None = None,
) -> Tensor:
    may_refuse_if(p == "fro" and np.size(dim or 0) > 2)  # it is a norm of matrices
    return vector_norm(input, 2 if p in ("fro", None) else float(p or 0), dim, keepdim, dtype=dtype)


@models("torch.linalg.vector_norm", op="norm")
def vector_norm(
    input: Tensor,
    ord: float = 2,
    dim: Dims = None,
    keepdim: bool = False,
    *,
    dtype: DType | None = None,
) -> Tensor:
    require(input.dtype.is_inexact, "rejects-integer")
    dtype = dtype or input.dtype
    widens = dtype.category == input.dtype.category and promote_types(input.dtype, dtype) is dtype
    require(widens, "rejects-narrowing")
    sizes = np.abs(lanes_of(input.values, dim, keepdim))
    count, working = sizes.shape[-1], accumulator(dtype)
    unspecified_if(ord < 0 and not count, "a norm of negative order of no elements")
    may_refuse_if(ord == np.inf and not count)
    if ord == 0:
        return new(np.count_nonzero(sizes, axis=-1), dtype.real)
    if np.isinf(ord) or count == 1:
        size = sizes.max(-1, initial=0) if ord > 0 else sizes.min(-1)
        return new(size, dtype.real, ulps(size, working, 2) if dtype.is_complex else None)
    size, slack = _root_of_powers(sizes, ord, working)
    return new(size, dtype.real, slack)


def _root_of_powers(sizes: Array, p: float, dtype: DType) -> tuple[Array, Array]:
    """The p-norms and their slack. The sum of powers may overflow or underflow in `dtype`."""
    powers, count = sizes**p, sizes.shape[-1]
    ordinary = np.isfinite(sizes) & (sizes != 0)
    total, magnitude = powers.sum(-1), np.where(ordinary, powers, 0).sum(-1)
    if p in (1, 2) and not dtype.is_complex:
        error = sum_error(magnitude, count, dtype, *[sizes] * int(p))
    else:
        error = forward_error(magnitude, count + 2 + 2 * abs(p), dtype)
    if dtype.is_complex:  # a modulus can be too large for the dtype, or be subnormal and coarse
        error = unspecified_where((ordinary & (sizes > dtype.max)).any(-1), error)
        coarse = ordinary & (sizes < dtype.tiny)
        error = error + np.where(coarse, abs((sizes + ulps(0, dtype, 1)) ** p - powers), 0).sum(-1)
    low, high = (np.maximum(total + sign * error, 0) ** (1 / p) for sign in (-1, 1))
    root = total ** (1 / p)
    slack = np.where(np.isfinite(root), np.maximum(abs(low - root), abs(high - root)), 0)
    if p == 2:
        slack = slack + ulps(root, dtype, 1)
    elif p != 1:  # the exponent 1 / p is rounded too
        slack = slack + ulps(root, dtype, 2) * (1 + finite_size(np.log(root)))
    return root, unspecified_where(np.isinf(error), slack)
