"""Sorting. NaN ranks highest."""

import numpy as np

from torchconform.reference.core import dtypes
from torchconform.reference.core.accuracy import UNSPECIFIED
from torchconform.reference.core.outcomes import require, unspecified_if
from torchconform.reference.core.semantics import models
from torchconform.reference.core.shapes import wrap_dim
from torchconform.reference.core.tensor import Tensor, new
from torchconform.reference.core.ties import Selection, tied_zeros
from torchconform.reference.reduction_minmax import Ranked, ordered


@models("torch.sort Tensor.sort")
def sort(
    input: Tensor, dim: int = -1, descending: bool = False, *, stable: bool | None = False
) -> Ranked:
    dim = wrap_dim(dim, input.ndim)
    length = (input.shape or (1,))[dim]
    return _leading(input, length, dim, descending, stable=bool(stable))


@models("torch.argsort Tensor.argsort", differentiable=False)
def argsort(
    input: Tensor, dim: int = -1, descending: bool = False, *, stable: bool = False
) -> Tensor:
    return sort(input, dim, descending, stable=stable)[1]


@models("torch.topk Tensor.topk")
def topk(input: Tensor, k: int, dim: int = -1, largest: bool = True, sorted: bool = True) -> Ranked:
    dim = wrap_dim(dim, input.ndim)
    require(0 <= k <= (input.shape or (1,))[dim], "rejects-bad-k")
    unspecified_if(not (k or input.ndim), "no element of a tensor that has no dim to shorten")
    return _leading(input, k, dim, largest, in_order=sorted)


def _leading(
    input: Tensor, k: int, dim: int, descending: bool, stable: bool = False, in_order: bool = True
) -> Ranked:
    """The first `k` elements of each lane once it is sorted."""
    source = ordered(input)
    if not input.ndim:
        return new(source, input.dtype), new(0, dtypes.int64)
    if descending:  # sorting the mirror image keeps ties in their order
        order = source.shape[dim] - 1 - np.flip(np.flip(source, dim).argsort(dim, "stable"), dim)
    else:
        order = source.argsort(dim, "stable")
    indices = order.take(np.arange(k), dim)
    values = np.take_along_axis(source, indices, dim)
    if stable:
        return new(values, input.dtype), new(indices, dtypes.int64)
    selection = Selection(source, dim, values)
    slack = tied_zeros(values, source, dim) if in_order else UNSPECIFIED
    return (
        new(values, input.dtype, slack, promise=None if in_order else selection.in_any_order),
        new(indices, dtypes.int64, UNSPECIFIED, promise=selection.selects_values),
    )
