"""Vectors that are scaled to unit length."""

from functools import partial

import numpy as np

from torchconform.reference.core.accuracy import (
    EITHER_ZERO,
    accumulator,
    allow_in_gradient,
    finite_size,
    forward_error,
    unspecified_where,
)
from torchconform.reference.core.dtypes import Array, DType
from torchconform.reference.core.elementwise import broadcast, common_dtype
from torchconform.reference.core.outcomes import held, require, terms, unspecified_if
from torchconform.reference.core.semantics import models
from torchconform.reference.core.shapes import wrap_dim, wrap_dims
from torchconform.reference.core.tensor import Tensor, new
from torchconform.reference.reduction import Dims
from torchconform.reference.reduction_norm import vector_norm


@models("F.normalize")
def normalize(input: Tensor, p: float = 2.0, dim: Dims = 1, eps: float = 1e-12) -> Tensor:
    unspecified_if(input.dtype.is_complex or dim in (None, (), []), "complex vectors, or no dim")
    units, slack, lengths = _units(input, p, dim, eps)
    if input.requires_grad and terms().rounding:
        dims = wrap_dims(dim or 0, input.ndim)[: input.ndim]
        # The norm's derivative, which each element's is taken from.
        slopes = finite_size(abs(units) ** (p - 1)) if 0 < p < np.inf else 1
        roundings = 3 + (abs(p - 1) + 2 if p not in (1, 2, np.inf) else 0)

        def size(seeds: Array) -> Array:
            along = (seeds * abs(units)).sum(dims, keepdims=True)
            lost = _underflows(seeds, dims, input.dtype)
            return np.asarray((seeds + roundings * slopes * along) / lengths + slopes * lost)

        allow_in_gradient(input, size, input.dtype)
    return new(units, input.dtype, slack)


@models("F.cosine_similarity torch.cosine_similarity")
def cosine_similarity(x1: Tensor, x2: Tensor, dim: int = 1, eps: float = 1e-8) -> Tensor:
    operands, dtype = broadcast(x1, x2), common_dtype(x1, x2)
    require(dtype.is_floating_point, "rejects-non-float")
    unspecified_if(eps < 0, "a negative eps")
    dim = wrap_dim(dim, operands[0].ndim)
    # A float operand may be normalised in its own dtype.
    own = [x.dtype if x.dtype.is_floating_point else dtype for x in (x1, x2)]
    (u, u_slack, u_length), (v, v_slack, v_length) = (
        _units(new(np.atleast_1d(values), each), 2, dim, eps) for values, each in zip(operands, own)
    )
    similarity = (u * v).sum(dim)
    if not terms().rounding:
        return new(similarity, dtype)
    size = finite_size(u * v).sum(dim, keepdims=True)
    coarsest = max(own, key=lambda each: each.eps)
    for tensor, unit, other, length in ((x1, u, v, u_length), (x2, v, u, v_length)):
        cancelling = (2 * abs(other) + 4 * abs(unit) * size) / length
        allow_in_gradient(tensor, cancelling.__mul__, coarsest, size.shape)
        for each in set(own):
            allow_in_gradient(tensor, partial(_lost_along, unit, dim, each), each, size.shape)
    u_slack, v_slack = (slack + x.tiny * x.eps for slack, x in zip((u_slack, v_slack), own))
    return new(similarity, dtype, _dot_slack(u, u_slack, v, v_slack, dim, coarsest))


def _units(vectors: Tensor, p: float, dim: Dims, eps: float) -> tuple[Array, Array, Array]:
    """The vectors over their norms or `eps`, whichever is larger; their slack; those divisors."""
    norms = vector_norm(vectors, p, dim, keepdim=True)
    # A difference must not step over a tiny eps.
    lengths = np.where(held(norms.values < eps), eps, np.maximum(norms.values, eps))
    units = vectors.values / lengths
    return (
        units,
        _unit_slack(units, norms, lengths, p) if terms().rounding else np.zeros(()),
        lengths,
    )


def _underflows(seeds: Array, dims: int | tuple[int, ...], dtype: DType) -> Array:
    """In eps, of a norm's gradient: it adds up a term for each element, which may be subnormal."""
    return np.asarray(dtype.tiny * (1 + seeds).sum(dims, keepdims=True))


def _lost_along(units: Array, dim: int, dtype: DType, seeds: Array) -> Array:
    return np.asarray(abs(units) * _underflows(np.broadcast_to(seeds, units.shape), dim, dtype))


def _unit_slack(units: Array, norms: Tensor, lengths: Array, p: float) -> Array:
    """The norm and eps are stored in the vectors' dtype, and a division may use a reciprocal."""
    dtype, error = norms.dtype, norms.slack
    if error is None:  # even a lone element may be raised to the power p, and back
        inner, n = accumulator(dtype), norms.values
        error = finite_size(n * inner.eps * (2 + abs(np.log(n)) * (p != 2)) * (p not in (0, 1)))
        overflows = np.isfinite(p) & np.isfinite(n) & (n > 0) & (n**p > inner.max / 2)
        error = unspecified_where(overflows, error if np.isfinite(p) else 0)
    error = np.where((norms.values == 0) & (p > 0), 0, error)
    doubt = np.where(norms.values + error < lengths, 0, error) + dtype.eps / 2 * finite_size(
        lengths
    )
    doubt = doubt + dtype.eps * dtype.tiny * (norms.values + error > 0)
    relative = doubt / np.maximum(lengths - doubt, 0) + accumulator(dtype).eps
    overflows = np.isfinite(lengths) & (lengths + doubt > dtype.max)
    is_open = np.isinf(error) | np.isinf(relative) | overflows
    return unspecified_where(is_open, finite_size(units) * finite_size(relative) + EITHER_ZERO)


def _dot_slack(u: Array, u_slack: Array, v: Array, v_slack: Array, dim: int, dtype: DType) -> Array:
    """Each unit vector is stored, and so is each product."""
    a, b = finite_size(u), finite_size(v)
    inherited = np.where(np.isinf(u_slack + v_slack), np.inf, u_slack * (b + v_slack) + v_slack * a)
    stored = dtype.eps * (1.5 * a * b + 2 * dtype.tiny)
    adding = forward_error((a * b).sum(dim), u.shape[dim], accumulator(dtype))
    return np.asarray((inherited + stored).sum(dim) + adding)
