"""Extremes and sorting. NaN ranks highest, except that a minimum finds it too."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from torchconform.reference.core import dtypes
from torchconform.reference.core.accuracy import EITHER_ZERO, UNSPECIFIED
from torchconform.reference.core.dtypes import Array
from torchconform.reference.core.outcomes import require, unspecified_if
from torchconform.reference.core.semantics import models
from torchconform.reference.core.shapes import wrap_dim
from torchconform.reference.core.source import literal
from torchconform.reference.core.tensor import Breach, Tensor, new
from torchconform.reference.limit import maximum, minimum
from torchconform.reference.reduce import lanes_of

Ranked = tuple[Tensor, Tensor]  # values and indices


@models("torch.max Tensor.max")
def max(
    input: Tensor,
    dim: int | Tensor | None = None,
    keepdim: bool = False,
    *,
    axis: int | None = None,
    other: Tensor | None = None,
) -> Tensor | Ranked:
    along = next((given for given in (dim, axis, other) if given is not None), None)
    if isinstance(along, Tensor):
        return maximum(input, along)
    found = _extreme(np.argmax, input, along, keepdim)
    return found[0] if along is None else found


@models("torch.min Tensor.min")
def min(
    input: Tensor,
    dim: int | Tensor | None = None,
    keepdim: bool = False,
    *,
    axis: int | None = None,
    other: Tensor | None = None,
) -> Tensor | Ranked:
    along = next((given for given in (dim, axis, other) if given is not None), None)
    if isinstance(along, Tensor):
        return minimum(input, along)
    found = _extreme(np.argmin, input, along, keepdim)
    return found[0] if along is None else found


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


def _extreme(find: Callable[..., Array], input: Tensor, dim: int | None, keepdim: bool) -> Ranked:
    lanes = lanes_of(_ordered(input), dim, keepdim)
    require(lanes.shape[-1], "rejects-empty")
    indices = find(lanes, -1, keepdims=True)
    values = np.take_along_axis(lanes, indices, -1)
    slack = _tied_zeros(values, lanes, -1)
    return new(values[..., 0], input.dtype, slack[..., 0]), new(indices[..., 0], dtypes.int64)


@models("torch.sort Tensor.sort")
def sort(
    input: Tensor, dim: int = -1, descending: bool = False, *, stable: bool | None = False
) -> Ranked:
    dim = wrap_dim(dim, input.ndim)
    length = (input.shape or (1,))[dim]
    return _leading(input, length, dim, descending, stable=bool(stable))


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
    source = _ordered(input)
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
    selection = _Selection(source, dim, values)
    slack = _tied_zeros(values, source, dim) if in_order else UNSPECIFIED
    return (
        new(values, input.dtype, slack, promise=None if in_order else selection.in_any_order),
        new(indices, dtypes.int64, UNSPECIFIED, promise=selection.selects_values),
    )


@dataclass
class _Selection:
    """What is promised where the order of ties, or of all the values, is torch's choice."""

    source: Array
    dim: int
    values: Array  # in torch's order, once that has been seen

    def in_any_order(self, actual: Array) -> Breach | None:
        wanted, self.values = np.sort(self.values, self.dim), actual
        if (at := _first(~_equal(np.sort(actual, self.dim), wanted))) is None:
            return None
        lane, expected = self._lane(at), literal(wanted[self._along(at)].tolist())
        return Breach(
            f"{lane} should hold {expected} in some order",
            f"sorted(repr(v + 0) for v in {lane}.tolist()) "
            f"== sorted(repr(v + 0) for v in {expected})",
        )

    def selects_values(self, indices: Array) -> Breach | None:
        inside = indices.clip(0, self.source.shape[self.dim] - 1)
        selected = np.take_along_axis(self.source, inside, self.dim)
        if at := _first((inside != indices) | ~_equal(selected, self.values)):
            tied = np.flatnonzero(_equal(self.source[self._along(at)], self.values[at])).tolist()
            return Breach(
                f"{{}}{list(at)} is {indices[at]}, should be an index of {self.values[at]}",
                f"{{}}{list(at)}.item() in {tied}",
            )
        if at := _first(np.diff(np.sort(indices, self.dim), axis=self.dim) == 0):
            lane = self._lane(at)
            return Breach(f"{lane} repeats an index", f"len(set({lane}.tolist())) == len({lane})")
        return None

    def _along(self, at: tuple[int, ...]) -> tuple[int | slice, ...]:
        return (*at[: self.dim], slice(None), *at[self.dim + 1 :])

    def _lane(self, at: tuple[int, ...]) -> str:
        return f"{{}}[{', '.join(':' if d == self.dim else str(k) for d, k in enumerate(at))}]"


def _ordered(input: Tensor) -> Array:
    unspecified_if(input.dtype.is_complex, "complex numbers have no order")
    return input.values


def _tied_zeros(values: Array, source: Array, dim: int) -> Array:
    """The slack of values from lanes that may hold zeros of both signs."""
    zero, negative = source == 0, np.signbit(source)
    both = (zero & negative).any(dim, keepdims=True) & (zero & ~negative).any(dim, keepdims=True)
    return np.where(both & (values == 0), EITHER_ZERO, 0.0)


def _equal(a: Array, b: Array) -> Array:
    return np.asarray((a == b) | (np.isnan(a) & np.isnan(b)))


def _first(wrong: Array) -> tuple[int, ...] | None:
    return tuple(map(int, np.argwhere(wrong)[0])) if wrong.any() else None
