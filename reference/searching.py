"""Looking values up among others."""

from collections.abc import Callable
from functools import partial

import numpy as np

from torchconform.reference.core import dtypes
from torchconform.reference.core.accuracy import accumulator, unspecified_where
from torchconform.reference.core.dtypes import Array, DType
from torchconform.reference.core.elementwise import Operand
from torchconform.reference.core.outcomes import may_refuse_if, require, unspecified_if
from torchconform.reference.core.promotion import result_type
from torchconform.reference.core.semantics import models
from torchconform.reference.core.tensor import Tensor, new

#: Whether a value, the second, belongs after an element of a sorted lane.
Order = Callable[[Array, Array], Array]


@models("torch.searchsorted", differentiable=False)
def searchsorted(
    sorted_sequence: Tensor,
    input: Operand,
    *,
    out_int32: bool = False,
    right: bool = False,
    side: str | None = None,
    sorter: Tensor | None = None,
) -> Tensor:
    require(side in (None, "right") or (side == "left" and not right), "rejects-side")
    require(sorted_sequence.ndim, "rejects-rank")
    values, batch = values_of(input), sorted_sequence.shape[:-1]
    require(not batch or values.shape[:-1] == batch, "rejects-mismatch")
    lanes = in_order(sorted_sequence, sorter)
    rises = _follows(lanes.values[..., :-1], lanes.values[..., 1:], right=True)
    unspecified_if(not rises.all(), "a sequence that is not sorted")
    order = partial(_follows, right=right or side == "right")
    places = compared(partial(bisected, order), lanes, input, _index_dtype(out_int32))
    if np.isnan(values).any():  # it may go anywhere among those of the sequence
        among_nan = np.isnan(values) & np.isnan(lanes.values).any(-1, keepdims=bool(batch))
        return new(
            places.values, places.dtype, unspecified_where(among_nan, np.asarray(places.slack))
        )
    return places


@models("torch.bucketize", differentiable=False)
def bucketize(
    input: Operand, boundaries: Tensor, *, out_int32: bool = False, right: bool = False
) -> Tensor:
    require(boundaries.ndim == 1, "rejects-rank")
    edges = boundaries.values
    rises = (edges[:-1] < edges[1:]).all() and not np.isnan(edges).any()
    unspecified_if(not rises, "boundaries that do not strictly increase")
    return searchsorted(boundaries, input, out_int32=out_int32, right=right)


@models("torch.isin", differentiable=False)
def isin(
    elements: Operand, test_elements: Operand, *, assume_unique: bool = False, invert: bool = False
) -> Tensor:
    for values in map(values_of, (elements, test_elements) if assume_unique else ()):
        unspecified_if(np.unique(values, equal_nan=False).size < values.size, "repeated elements")
    return compared(partial(np.isin, invert=invert), elements, test_elements, dtypes.bool_)


def in_order(sequence: Tensor, sorter: Tensor | None) -> Tensor:
    if sorter is None:
        return sequence
    require(sorter.shape == sequence.shape and sorter.dtype.is_integer, "rejects-sorter")
    may_refuse_if(sorter.dtype is not dtypes.int64)
    order = sorter.values
    require(((order >= 0) & (order < sequence.shape[-1])).all(), "rejects-out-of-range")
    return new(np.take_along_axis(sequence.values, order, -1), sequence.dtype)


def bisected(follows: Order, lanes: Array, values: Array) -> Array:
    """How many elements of its lane each value follows. A single lane serves all values."""
    rows, count = values.ravel() if lanes.ndim == 1 else values, lanes.shape[-1]
    low, high = np.zeros(rows.shape, np.int64), np.full(rows.shape, count)
    for _ in range(count.bit_length()):
        middle = (low + high) // 2
        after = follows(np.take_along_axis(lanes, np.minimum(middle, count - 1), -1), rows)
        low, high = np.where(after & (low < high), middle + 1, low), np.where(after, high, middle)
    return low.reshape(values.shape)


def _follows(element: Array, value: Array, right: bool) -> Array:
    """NaN ranks highest, as it does when a sequence is sorted."""
    return np.asarray((element <= value if right else element < value) | np.isnan(value))


def _index_dtype(out_int32: bool) -> DType:
    return dtypes.int32 if out_int32 else dtypes.int64


def values_of(operand: Operand) -> Array:
    return operand.values if isinstance(operand, Tensor) else np.asarray(operand)


def compared(
    look_up: Callable[[Array, Array], Array], a: Operand, b: Operand, result: DType
) -> Tensor:
    """No doc says whether two dtypes are promoted first, so it is open where that would matter.

    An integer that wraps would be another number, though.
    """
    dtype, pair = result_type(a, b), [values_of(a), values_of(b)]
    unspecified_if(dtype.is_complex, "complex numbers have no order")
    may_refuse_if(any(each.ndim == 0 and not dtype.holds(each.item()) for each in pair))
    if not dtype.is_inexact or all(getattr(each, "dtype", None) is dtype for each in (a, b)):
        return new(look_up(*pair), result, 0.0)
    exact = look_up(*(each.astype(np.longdouble) for each in pair))
    ways = [
        look_up(*(dtype.round(first.round(each)) for each in pair))
        for first in {dtype, accumulator(dtype)}
    ]
    return new(exact, result, unspecified_where(np.not_equal(ways, exact).any(0)))
