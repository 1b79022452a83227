"""Vector norms."""

import numpy as np

from torchconform.reference.core.accuracy import (
    accumulator,
    allow_backward_roundings,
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
from torchconform.reference.core.tensor import Tensor, new
from torchconform.reference.reduction import Dims, lanes_of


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


@models("torch.linalg.vector_norm", op="linalg.vector_norm")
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
    if np.isinf(ord) or (count == 1 and input.ndim):
        size = sizes.max(-1, initial=0) if ord > 0 else sizes.min(-1)
        return new(size, dtype.real, ulps(size, working, 2) if dtype.is_complex else None)
    allow_backward_roundings(0 if ord in (1, 2) else 2 + abs(ord - 1))  # powers of the result
    powers = sizes**ord
    root = powers.sum(-1) ** (1 / ord)
    return new(root, dtype.real, _slack(root, sizes, powers, ord, working))


def _slack(root: Array, sizes: Array, powers: Array, p: float, dtype: DType) -> Array:
    """For the p-norms. The sum of powers may overflow or underflow in `dtype`."""
    count = sizes.shape[-1]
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
    slack = np.where(np.isfinite(root), np.maximum(abs(low - root), abs(high - root)), 0)
    if p == 2:
        slack = slack + ulps(root, dtype, 1)
    elif p != 1:  # the exponent 1 / p is rounded too
        slack = slack + ulps(root, dtype, 2) * (1 + finite_size(np.log(root)))
    return unspecified_where(np.isinf(error) | np.isinf(magnitude), slack)
