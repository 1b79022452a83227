"""Embeddings and one-hot vectors."""

import numpy as np

from torchconform.reference.core import dtypes
from torchconform.reference.core.accuracy import (
    accumulator,
    finite_size,
    unspecified_where,
)
from torchconform.reference.core.dtypes import Array
from torchconform.reference.core.outcomes import (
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
    rows, slack = looked_up(input, weight, padding_idx, max_norm, norm_type, scale_grad_by_freq)
    return new(rows, weight.dtype, slack)


def looked_up(
    input: Tensor,
    weight: Tensor,
    padding_idx: int | None,
    max_norm: float | None,
    norm_type: float,
    scale_grad_by_freq: bool,
) -> tuple[Array, Array | None]:
    """The rows that the indices name, and their slack."""
    require(weight.ndim == 2, "rejects-rank")
    require(input.dtype in INDEX_DTYPES, "rejects-index-dtype")
    indices, count = input.values, weight.shape[0]
    in_range = ((indices >= 0) & (indices < count)).all()
    unspecified_if(not (in_range or weight.numel()), "bad indices, with no element to read")
    require(padding_idx is None or -count <= padding_idx < count, "rejects-padding-idx")
    require(in_range, "rejects-out-of-range")
    may_refuse_if(not weight.dtype.is_floating_point)
    uses = np.bincount(indices.ravel(), minlength=count)
    table, errors = weight.values, None
    if max_norm is not None:
        unspecified_if(not weight.numel(), "norms of no elements")
        unspecified_if(not weight.dtype.is_floating_point, "norms of a table that is not real")
        unspecified_if(weight.overlaps_itself(), "a write to elements that share memory")
        used, norms = uses[:, None] > 0, np.linalg.norm(table, norm_type, axis=1, keepdims=True)
        renormed = np.where(used & (norms > max_norm), table * (max_norm / norms), table)
        errors = _renorm_slack(weight, renormed, used, norms, max_norm, norm_type)
        # Autograd does not see the write.
        table = renormed if terms().rounding else table + held(renormed - table)
        weight.write(table, errors)
    if weight.requires_grad and not terms().rounding:
        # A row passes on this share of its gradient, so only that share of a change shows.
        share = 1 / np.maximum(uses, 1) if scale_grad_by_freq else np.ones(count)
        if padding_idx is not None:
            share[padding_idx] = 0
        fixed = held(table.copy())
        table = fixed + share[:, None] * (table - fixed)
    return table[indices], None if errors is None else errors[indices]


def _renorm_slack(
    weight: Tensor, renormed: Array, used: Array, norms: Array, max_norm: float, p: float
) -> Array:
    """For a table whose used rows are scaled down from these p-norms to `max_norm`."""
    table, dtype, working = weight.values, weight.dtype, accumulator(weight.dtype)
    roundings = table.shape[1] + _NORM_ROUNDINGS + finite_size(np.log(norms))
    relative = working.eps * roundings + 2 * dtype.eps + _NORM_GUARD / max_norm
    # Both the scale and its product with an element may be subnormal.
    slack = np.abs(renormed) * relative + (np.abs(table) + 1) * dtype.tiny * dtype.eps
    slack = np.where(used & (norms * (1 + relative) > max_norm), slack, 0.0)
    powers = norms ** (p if np.isfinite(p) else 1)
    ordinary = (powers < working.max / 2) & (norms < dtype.max / 2)
    return unspecified_where(used & ~ordinary, slack)
