"""Outer and cross products of vectors, and the distances between them."""

import numpy as np

from torchconform.reference.core.accuracy import (
    allow_in_gradient,
    finite_size,
    forward_error,
    rounds,
    stepwise_sum_error,
    summed_to,
    ulps,
    unspecified_where,
)
from torchconform.reference.core.dtypes import Array, DType
from torchconform.reference.core.outcomes import require, unspecified_if
from torchconform.reference.core.semantics import models
from torchconform.reference.core.shapes import broadcast_shapes, wrap_dim
from torchconform.reference.core.tensor import Tensor, new
from torchconform.reference.pointwise_arithmetic import mul
from torchconform.reference.reduction_norm import vector_norm

MODES = (
    "use_mm_for_euclid_dist_if_necessary",
    "use_mm_for_euclid_dist",
    "donot_use_mm_for_euclid_dist",
)
_MOST_ROWS_WITHOUT_MM = 25


@models("torch.outer Tensor.outer torch.ger Tensor.ger")
def outer(input: Tensor, vec2: Tensor) -> Tensor:
    require((input.ndim, vec2.ndim) == (1, 1), "rejects-rank")
    return mul(input.as_strided((*input.shape, 1), (*input.strides, 1)), vec2)


@models("torch.linalg.cross", op="cross")
def linalg_cross(input: Tensor, other: Tensor, *, dim: int = -1) -> Tensor:
    dtype = input.dtype
    unspecified_if(input.ndim != other.ndim or not input.ndim, "which dim the vectors lie along")
    unspecified_if(other.dtype is not dtype, "operands of different dtypes")
    dim = wrap_dim(dim, input.ndim)
    require(input.shape[dim] == other.shape[dim] == 3, "rejects-length")
    broadcast_shapes(input.shape, other.shape)
    a, b = (x.values.astype(np.result_type(x.values, np.int64)) for x in (input, other))
    if input is other:  # the two derivatives cancel
        allow_in_gradient(input, 4 * finite_size(a).max(initial=0), dtype)
    total = np.subtract(*_cross_terms(a, b, dim))
    return new(total, dtype, _cross_slack(total, a, b, dim, dtype))


@models("torch.cross Tensor.cross")
def cross(input: Tensor, other: Tensor, dim: int | None = None) -> Tensor:
    if dim is None:
        require(3 in input.shape, "rejects-length")
        dim = input.shape.index(3)
    return linalg_cross(input, other, dim=dim)


@models("torch.cdist")
def cdist(x1: Tensor, x2: Tensor, p: float = 2.0, compute_mode: str = MODES[0]) -> Tensor:
    require(compute_mode in MODES, "rejects-mode")
    require(min(x1.ndim, x2.ndim) >= 2, "rejects-rank")
    require(x1.shape[-1] == x2.shape[-1], "rejects-mismatch")
    broadcast_shapes(x1.shape[:-2], x2.shape[:-2])
    require(p >= 0, "rejects-negative-order")
    dtype = x1.dtype
    unspecified_if(
        x2.dtype is not dtype or not dtype.is_floating_point, "other than one float dtype"
    )
    a, b = x1.values[..., :, None, :], x2.values[..., None, :, :]
    gaps = a - b
    # One more coordinate, of 0, since the norm of a single one promises not to overflow.
    padded = np.concatenate([gaps, np.zeros((*gaps.shape[:-1], 1))], -1)
    norms = vector_norm(new(padded, dtype, 0.0), p, -1)
    if not rounds(dtype):
        return norms
    is_large = max(x1.shape[-2], x2.shape[-2]) > _MOST_ROWS_WITHOUT_MM
    if p == 2 and (compute_mode == MODES[1] or (compute_mode == MODES[0] and is_large)):
        slack = _expanded_slack(norms.values, a, b, x1, x2)
    else:
        slack = _direct_slack(norms, gaps, p)
    return new(norms.values, dtype, slack)


def _cross_terms(a: Array, b: Array, dim: int) -> tuple[Array, Array]:
    after, before = [1, 2, 0], [2, 0, 1]
    return a.take(after, dim) * b.take(before, dim), a.take(before, dim) * b.take(after, dim)


def _cross_slack(total: Array, a: Array, b: Array, dim: int, dtype: DType) -> Array | None:
    """Each of the two products may be rounded to the dtype."""
    if not rounds(dtype):
        return None
    magnitude = np.add(*_cross_terms(finite_size(a), finite_size(b), dim))
    slack = stepwise_sum_error(magnitude, 6 if dtype.is_complex else 2, dtype, a, b)
    return unspecified_where(dtype.is_complex & ~np.isfinite(total), slack)


def _direct_slack(norms: Tensor, gaps: Array, p: float) -> Array:
    """That of the norm, and of the one rounding of each difference."""
    dtype, slack = norms.dtype, 0.0 if norms.slack is None else norms.slack
    if p == 0:
        return unspecified_where(np.isnan(gaps).any(-1))
    rounded = (dtype.round(gaps) != gaps).any(-1) | (dtype.eps < 1e-10)
    slack = slack + rounded * ulps(norms.values, dtype, 1)
    return unspecified_where((finite_size(gaps) > dtype.max).any(-1), slack)


def _expanded_slack(distances: Array, a: Array, b: Array, x1: Tensor, x2: Tensor) -> Array:
    """For the root of |a|**2 - 2 a.b + |b|**2, whose terms cancel, as do those of its gradient."""
    dtype = x1.dtype
    reach = np.linalg.norm(a, axis=-1) + np.linalg.norm(b, axis=-1)
    error = forward_error(reach**2, a.shape[-1] + 4, dtype)
    low, high = (np.sqrt(np.maximum(distances**2 + sign * error, 0)) for sign in (-1, 1))
    slack = np.maximum(distances - low, high - distances) + ulps(high, dtype, 1)
    cancelled = np.where(low > 0, (slack / dtype.eps + 4 * reach) / low, 1e100)
    for x, summed in ((x1, cancelled.sum(-1)), (x2, cancelled.sum(-2))):
        allow_in_gradient(x, summed_to(summed[..., None], (*x.shape[:-1], 1)), dtype)
    return unspecified_where(~np.isfinite(reach + slack), slack)
