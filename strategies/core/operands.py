"""The two operands of an elementwise operation."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from torchconform.reference.core import dtypes
from torchconform.reference.core.case import Input, plain
from torchconform.reference.core.dtypes import DType, Number
from torchconform.reference.core.fills import special_values
from torchconform.reference.core.promotion import result_type
from torchconform.reference.core.shapes import Shape, broadcasts_to
from torchconform.strategies.core.draw import Draw

Patterns = Sequence[str] | None

AWAY_FROM_ZERO = ("positive", "negative")


def operands(
    draw: Draw,
    *,
    scalars: float = 0.25,
    scalar_first: bool = False,
    close: float = 2.5,
    among: Sequence[DType] = dtypes.ALL,
    values: tuple[Patterns, Patterns] = (None, None),
) -> tuple[Any, Any]:
    """Two operands that broadcast; now and then two that don't, or that are on two devices.

    `scalars` is how often one of them is a number: the second, unless `scalar_first` allows either.
    A dtype other than the case's own comes from `among`. `values` is each one's fill patterns.
    `close` is the weight, against 17 for the rest, of two tensors that tie or nearly do.
    """
    shape, dtype = draw.shape(), draw.other_dtype(0.35, among)
    if scalars and draw.sometimes(0.7 if draw.huge else scalars):
        first = scalar_first and not draw.in_place and draw.sometimes(0.35)
        tensor = draw.tensor(shape, values=values[first])
        number = _number(draw, tensor, dtype)
        return (number, tensor) if first else (tensor, number)
    shapes = _shapes(draw, shape)
    a = draw.tensor(shapes[0], values=values[0])
    b = draw.tensor(shapes[1], dtype, values=values[1])
    relation = draw.varied({"none": 12, "same": 1, "close": close, "special": 4})
    if relation == "same":
        return a, a
    if a.numel() and b.numel():
        if relation == "close" and broadcasts_to(b.shape, a.shape):
            b = _close_to(draw, a, b)
        elif relation == "special" and not draw.smooth:
            a, b = _with_special_pair(draw, a, b)
    if not draw.sometimes(0.03 if a.ndim and b.ndim else 0.2) or (b.ndim and draw.smooth):
        return a, b
    if b.ndim and not draw.in_place:
        return replace(a, place="cpu"), b
    return a, replace(b, place="cpu")


def promoted_dtype(*drawn: Any) -> DType:
    return result_type(*(x.tensor() if isinstance(x, Input) else plain(x) for x in drawn))


def _shapes(draw: Draw, shape: Shape) -> tuple[Shape, Shape]:
    other = () if draw.sometimes(0.1) else draw.broadcastable(shape)
    grown = draw.one_of({"second": 6, "first": 2, "both": 1})
    if grown == "second" or (draw.in_place and not draw.sometimes(0.15)):
        return shape, other
    if grown == "first":
        return other, shape
    kept = (1,) * (len(shape) - len(other)) + other
    return tuple(size if k == 1 else 1 for size, k in zip(shape, kept)), other


def _number(draw: Draw, tensor: Input, dtype: DType) -> Any:
    """Any scalar, or one of the tensor's own elements."""
    if tensor.numel() and draw.sometimes(0.15):
        return tensor.values.flat[draw.varied([0, -1])].item()
    return draw.scalar(dtype, awkward=0.35)


def _close_to(draw: Draw, a: Input, b: Input) -> Input:
    """In the place of `b`: values of `a`, and unless gradients are checked, their neighbours."""
    corner = (0,) * (a.ndim - b.ndim) + tuple(slice(size) for size in b.shape)
    values = b.dtype.round(a.values[corner])
    if not draw.smooth:
        steps = ((np.arange(b.numel()) + draw.varied([1, 0, 2])) % 3 - 1).reshape(b.shape)
        with np.errstate(all="ignore"):
            values = values * (1 + steps * b.dtype.eps) if b.dtype.is_inexact else values + steps
    return draw.with_values(values, b.dtype)


def _with_special_pair(draw: Draw, a: Input, b: Input) -> tuple[Input, Input]:
    """Special values that meet, in the result's first or last element."""
    pair = draw.varied(special_values(a.dtype)), draw.varied(special_values(b.dtype))
    if draw.sometimes(0.4):
        pair = draw.varied(_hard_pairs(a.dtype, b.dtype))
    end = draw.varied([0, -1])
    return _putting(a, end, pair[0]), _putting(b, end, pair[1])


def _hard_pairs(a: DType, b: DType) -> list[tuple[Number, Number]]:
    if a.is_inexact and b.is_inexact:
        return [(a.max, b.tiny), (0.0, -0.0), (-0.0, 0.0), (np.inf, np.inf), (np.nan, np.nan)]
    return [(a.min, -1), (a.max, b.max), (a.min, -1), (0, 0)]


def _putting(tensor: Input, end: int, value: Number) -> Input:
    cells = tensor.cells.copy()
    cells[tensor.tensor().positions.flat[end]] = tensor.dtype.round(value)
    return replace(tensor, contents=cells)
