"""Minima, maxima and medians. NaN ranks highest, except that a minimum finds it too."""

from collections.abc import Callable

import numpy as np

from torchconform.reference.comparison import maximum, minimum
from torchconform.reference.core import dtypes
from torchconform.reference.core.accuracy import UNSPECIFIED
from torchconform.reference.core.derivatives import STEP
from torchconform.reference.core.dtypes import Array
from torchconform.reference.core.outcomes import require, terms, unspecified_if
from torchconform.reference.core.semantics import models
from torchconform.reference.core.tensor import Tensor, new
from torchconform.reference.core.ties import selecting, tied_zeros
from torchconform.reference.reduction import Dims, lanes_of

Ranked = tuple[Tensor, Tensor]  # values and indices


def _max_or_min(
    find: Callable[..., Array], of_two: Callable[[Tensor, Tensor], Tensor]
) -> Callable[..., Tensor | Ranked]:
    def extreme(
        input: Tensor,
        dim: int | Tensor | None = None,
        keepdim: bool = False,
        *,
        axis: int | None = None,
        other: Tensor | None = None,
    ) -> Tensor | Ranked:
        along = next((given for given in (dim, axis, other) if given is not None), None)
        if isinstance(along, Tensor):
            return of_two(input, along)
        found = _extreme(find, input, along, keepdim)
        return found[0] if along is None else found

    return extreme


max = models("torch.max Tensor.max", op="max")(_max_or_min(np.argmax, maximum))
min = models("torch.min Tensor.min", op="min")(_max_or_min(np.argmin, minimum))


@models("torch.amax Tensor.amax")
def amax(input: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
    return _shared_extreme(np.argmax, input, dim, keepdim)


@models("torch.amin Tensor.amin")
def amin(input: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
    return _shared_extreme(np.argmin, input, dim, keepdim)


def _shared_extreme(find: Callable[..., Array], input: Tensor, dim: Dims, keepdim: bool) -> Tensor:
    """Ties share the gradient evenly, so what is differentiated is the mean of the ties."""
    extreme = _extreme(find, input, dim, keepdim)[0]
    if terms().rounding or not input.requires_grad:
        return extreme
    gaps = lanes_of(input.values, dim, keepdim) - extreme.values[..., None]
    tied = np.abs(gaps) < 4 * STEP  # as far as a finite difference moves them apart
    return new(extreme.values + gaps.sum(-1, where=tied) / tied.sum(-1).clip(1), input.dtype)


@models("torch.argmax Tensor.argmax", differentiable=False)
def argmax(
    input: Tensor, dim: int | None = None, keepdim: bool = False, *, axis: int | None = None
) -> Tensor:
    return _extreme(np.argmax, input, axis if dim is None else dim, keepdim)[1]


@models("torch.argmin Tensor.argmin", differentiable=False)
def argmin(
    input: Tensor, dim: int | None = None, keepdim: bool = False, *, axis: int | None = None
) -> Tensor:
    return _extreme(np.argmin, input, axis if dim is None else dim, keepdim)[1]


def _extreme(find: Callable[..., Array], input: Tensor, dim: Dims, keepdim: bool) -> Ranked:
    lanes = lanes_of(ordered(input), dim, keepdim)
    require(lanes.shape[-1], "rejects-empty")
    indices = find(lanes, -1, keepdims=True)
    values = np.take_along_axis(lanes, indices, -1)
    slack = None if values.all() else tied_zeros(values, lanes, -1)[..., 0]
    return new(values[..., 0], input.dtype, slack), new(indices[..., 0], dtypes.int64)


@models("torch.median Tensor.median")
def median(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor | Ranked:
    unspecified_if(dim is None and not input.numel(), "the median of no elements")
    lanes = lanes_of(ordered(input), dim, keepdim)
    require(count := lanes.shape[-1], "rejects-empty")
    order = lanes.argsort(-1)
    has_nan = np.isnan(lanes).any(-1)
    indices = np.where(has_nan, order[..., -1], order[..., (count - 1) // 2])
    middle = np.take_along_axis(lanes, indices[..., None], -1)
    if input.requires_grad and not terms().rounding:  # moving one of three ties may change nothing
        unspecified_if(((lanes == middle).sum(-1) > 2).any(), "which tie gets the gradient")
    values = new(middle[..., 0], input.dtype, tied_zeros(middle, lanes, -1)[..., 0])
    if dim is None:
        return values
    return values, new(indices, dtypes.int64, UNSPECIFIED, promise=selecting(middle[..., 0], lanes))


def ordered(input: Tensor) -> Array:
    unspecified_if(input.dtype.is_complex, "complex numbers have no order")
    return input.values
