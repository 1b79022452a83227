"""Bags of embeddings."""

import numpy as np

from torchconform.reference.core.accuracy import (
    EITHER_ZERO,
    SHORT_SUM,
    accumulator,
    allow_in_gradient,
    finite_size,
    forward_error,
    sum_error,
    ulps,
)
from torchconform.reference.core.dtypes import Array, DType
from torchconform.reference.core.outcomes import require, terms, unspecified_if
from torchconform.reference.core.semantics import models
from torchconform.reference.core.tensor import Tensor, new
from torchconform.reference.embedding import looked_up
from torchconform.reference.indexing_gather_scatter import INDEX_DTYPES


@models("F.embedding_bag")
def embedding_bag(
    input: Tensor,
    weight: Tensor,
    offsets: Tensor | None = None,
    max_norm: float | None = None,
    norm_type: float = 2,
    scale_grad_by_freq: bool = False,
    mode: str = "mean",
    sparse: bool = False,
    per_sample_weights: Tensor | None = None,
    include_last_offset: bool = False,
    padding_idx: int | None = None,
) -> Tensor:
    require(mode in ("sum", "mean", "max"), "rejects-mode")
    require(mode != "max" or not (scale_grad_by_freq or sparse), "rejects-mode")
    require(mode == "sum" or per_sample_weights is None, "rejects-mode")
    require(weight.ndim == 2, "rejects-rank")
    unspecified_if(not weight.dtype.is_floating_point, "a table that is not real floating-point")
    unspecified_if(input.dtype not in INDEX_DTYPES, "indices of another dtype")
    bags, count = bags_of(input, offsets, include_last_offset)
    factors = _factors(input, per_sample_weights, weight.dtype)
    indices, (height, width) = input.values.ravel(), weight.shape
    strays = indices[bags == count]
    unspecified_if(((strays < 0) | (strays >= height)).any(), "a bad index that is in no bag")
    rows, errors = looked_up(input, weight, padding_idx, max_norm, norm_type, scale_grad_by_freq)
    kept = (bags < count) & (padding_idx is None or indices != padding_idx % height)
    rows = rows.reshape(len(kept), width)[kept]
    indices, bags, factors = indices[kept], bags[kept], factors[kept]
    sizes = np.bincount(bags, minlength=count)[:, None]
    divisors = np.maximum(sizes, 1) if mode == "mean" else np.ones_like(sizes)
    result = _by_bag(np.maximum if mode == "max" else np.add, count, bags, rows * factors)
    if not terms().rounding:
        return new(result / divisors, weight.dtype)
    _allow_in_table_gradient(weight, indices, bags, count, finite_size(factors) / divisors[bags])
    slack = np.zeros(result.shape)
    if errors is not None:
        errors = errors.reshape(len(kept), width)[kept] + ulps(rows, weight.dtype, 1)
        slack += _by_bag(np.add, count, bags, errors * (finite_size(factors) + weight.dtype.tiny))
    if mode != "max":
        magnitude = _by_bag(np.add, count, bags, finite_size(rows) * finite_size(factors))
        inner = accumulator(weight.dtype)
        slack += sum_error(magnitude, sizes, inner, rows, factors)
        slack += 0 if errors is None else forward_error(magnitude, sizes, inner)
        slack += _storing_error(result, weight.dtype, mode)
    return new(result / divisors, weight.dtype, slack / divisors + EITHER_ZERO)


def bags_of(input: Tensor, offsets: Tensor | None, include_last_offset: bool) -> tuple[Array, int]:
    """The bag of each index, and the number of bags, which those after the last bag get."""
    require(input.ndim == (2 if offsets is None else 1), "rejects-offsets")
    if offsets is None:
        unspecified_if(not input.shape[1], "bags whose fixed length is 0")
        return np.arange(input.numel()) // input.shape[1], input.shape[0]
    require(offsets.ndim == 1, "rejects-offsets")
    unspecified_if(offsets.dtype not in INDEX_DTYPES, "offsets that are no indices")
    starts, count = offsets.values, offsets.numel() - include_last_offset
    in_order = (np.diff(starts, append=input.numel()) >= 0).all() and not starts[:1].any()
    unspecified_if(not in_order, "offsets that do not rise from 0, within the input")
    unspecified_if(count < 0 or (input.numel() and not count), "indices, and no bag")
    return np.searchsorted(starts, np.arange(input.numel()), "right") - 1, count


def _factors(input: Tensor, per_sample_weights: Tensor | None, dtype: DType) -> Array:
    if per_sample_weights is None:
        return np.ones((input.numel(), 1))
    require(per_sample_weights.shape == input.shape, "rejects-sample-weights")
    unspecified_if(per_sample_weights.dtype is not dtype, "weights of another dtype")
    return per_sample_weights.values.reshape(-1, 1)


def _by_bag(ufunc: np.ufunc, count: int, bags: Array, rows: Array) -> Array:
    """`bags` is sorted. An empty one gives zeros."""
    result, firsts = np.zeros((count, rows.shape[1])), np.flatnonzero(np.diff(bags, prepend=-1))
    if len(firsts):
        result[bags[firsts]] = ufunc.reduceat(rows, firsts)
    return result


def _storing_error(sums: Array, dtype: DType, mode: str) -> Array | float:
    if mode == "mean":  # the sum and the count may each be rounded before they are divided
        return ulps(sums, dtype, 2)
    inner = accumulator(dtype)
    return 0.0 if inner is dtype else ulps(sums, inner, 1)  # a tie may be rounded either way


def _allow_in_table_gradient(
    weight: Tensor, indices: Array, bags: Array, count: int, factors: Array
) -> None:
    """A row's uses in one bag are one term to a derivative, and several to the kernel."""
    if not weight.requires_grad:
        return
    uses = np.bincount(indices, minlength=weight.shape[0])[:, None] + 1
    dtype, inner = weight.dtype, accumulator(weight.dtype)
    stored = np.minimum(uses, 2 / dtype.eps if terms().sums_in_half else SHORT_SUM) / 2
    roundings = uses * inner.eps / dtype.eps + (0 if inner is dtype else stored)

    def size(seeds: Array) -> Array:
        magnitude = np.zeros(weight.shape)
        np.add.at(magnitude, indices, seeds[bags] * factors)
        return np.asarray(magnitude * roundings)

    allow_in_gradient(weight, size, dtype, seeds=(count, weight.shape[1]))
