"""Cases for minima, maxima and medians."""

from math import inf, nan, prod
from typing import Any

import numpy as np

from torchconform.reference.core import dtypes
from torchconform.reference.core.case import Case, Input, Step, call
from torchconform.reference.core.fills import Fill
from torchconform.reference.core.shapes import Shape
from torchconform.strategies import comparison
from torchconform.strategies.core.arguments import passing
from torchconform.strategies.core.draw import Draw
from torchconform.strategies.reduction import along, some_dims, without_out


def extreme(draw: Draw) -> Step:
    """For max and min."""
    return comparison.extreme(draw) if draw.sometimes(0.25) else _searching(draw, whole=[{}])


def position(draw: Draw) -> Step:
    """For argmax and argmin."""
    return _searching(draw, whole=[{}, {}, {"dim": None}, {"keepdim": False}, {"keepdim": True}])


def extreme_value(draw: Draw) -> Step:
    """For amax and amin. Under a gradient, elements tie or else lie well apart."""
    shape = draw.shape()
    options = along(draw, some_dims(draw, shape))
    input = draw.tensor(shape, values=("small", "eighths")) if draw.smooth else ranked(draw, shape)
    return passing(draw, input, ("dim", "keepdim"), options)


def median(draw: Draw) -> Step | Case:
    if draw.chance(0.7):
        input, dim = sortable(draw)
        return passing(draw, input, ("dim", "keepdim"), along(draw, dim))
    shape = draw.shape(large=not draw.smooth)
    return without_out(draw, call(distinct(draw, shape) if draw.smooth else ranked(draw, shape)))


def _searching(draw: Draw, whole: list[dict[str, Any]]) -> Step:
    shape = draw.shape()
    if draw.chance(0.3):
        return passing(draw, ranked(draw, shape), ("dim", "keepdim"), draw.varied(whole))
    options = {"axis" if draw.sometimes(0.1) else "dim": draw.dim(len(shape))}
    if (keepdim := draw.chance(0.4)) or draw.sometimes(0.3):
        options["keepdim"] = keepdim
    return passing(draw, ranked(draw, shape), ("dim", "keepdim"), options)


def sortable(draw: Draw) -> tuple[Input, int]:
    """An input and the dim to sort. A gradient needs lanes without ties, where it is defined."""
    shape = draw.shape(large=not draw.smooth)
    dim = draw.dim(len(shape))
    if not (shape and (draw.smooth or draw.sometimes(0.1))):
        return ranked(draw, shape), dim
    return distinct(draw, shape, dim % len(shape)), dim


def distinct(draw: Draw, shape: Shape, dim: int | None = None) -> Input:
    """A tensor whose lanes, or without a dim whose elements, are shuffled runs of integers."""
    noise = Fill("uniform", draw.varied(range(50))).cells(prod(shape), dtypes.float64)
    ranks = noise.reshape(shape).argsort(dim, "stable").reshape(shape)
    ranks = ranks - 2
    if draw.smooth:  # half precision runs out of integers, so go on with those that it has
        octave, place = np.divmod(ranks, round(1 / draw.dtype.eps))
        ranks = np.where(octave > 1, np.ldexp(1 / draw.dtype.eps + place, octave - 1), ranks)
    return draw.with_values(ranks, draw.dtype)


def ranked(draw: Draw, shape: Shape) -> Input:
    """A tensor that often has ties, NaN, or neighbours that a narrower dtype would merge."""
    dtype = draw.varied(dtypes.COMPLEX) if draw.sometimes(0.01) else draw.dtype
    is_long = max(shape, default=0) >= 16 and 0 not in shape
    if is_long and dtype.is_floating_point and not draw.smooth and draw.sometimes(0.2):
        return draw.placing(draw.tensor(shape, dtype, values=("uniform", "counting")), (nan,))
    if draw.smooth or not prod(shape) or draw.sometimes(0.55):
        return draw.tensor(shape, dtype)
    if dtype.is_integer and draw.sometimes(0.4):
        low = int(draw.varied([dtype.max - 4, dtype.min, dtype.max // 2]))
        return draw.tensor(shape, dtype, values=Fill("between", len(shape), low, low + 4))
    tensor = draw.tensor(shape, dtype, values=("small", "negative", "sparse", "near-ties"))
    edges = (nan, nan, inf, -inf, -0.0) if dtype.is_inexact else (dtype.max, dtype.min)
    return draw.placing(tensor, edges) if draw.sometimes(0.6) else tensor
