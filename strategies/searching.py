"""Cases for looking values up among others."""

from dataclasses import replace
from math import inf, nan, prod
from typing import Any

import numpy as np

from torchconform.reference.core import dtypes
from torchconform.reference.core.case import Input, Step, call
from torchconform.reference.core.dtypes import Array, DType
from torchconform.reference.core.fills import Fill
from torchconform.reference.core.shapes import Shape
from torchconform.strategies.core.arguments import spelled
from torchconform.strategies.core.draw import Draw

NUMBERS = (*dtypes.FLOATS, *dtypes.INTEGERS)


def searchsorted(draw: Draw) -> Step:
    shape = draw.shape(min_rank=0 if draw.breaks(0.02) else 1, max_rank=draw.one_of([1, 4]))
    sequence, options = _pool(draw, shape, draw.dtype), _options(draw)
    if draw.sometimes(0.4):
        options["side"] = "right" if options.get("right") else draw.varied(["left", "right"])
    if draw.breaks(0.03):
        options |= {"right": True, "side": draw.one_of(["left", "middle"])}
    if shape and draw.chance(0.3):
        options["sorter"] = _sorter(draw, sequence.values.argsort(-1, "stable"))
    elif shape and not draw.sometimes(0.02):
        sequence = draw.with_values(np.sort(sequence.values), draw.dtype)
    if len(shape) < 2:
        return call(sequence, _sought(draw, sequence, draw.shape()), **options)
    batch = shape[:-1]
    if draw.breaks():
        batch = draw.one_of([batch[1:], (*batch, 1), (batch[0] + 1, *batch[1:])])
    count = draw.size() if prod(batch) > 50 or not draw.sometimes(0.2) else 210  # for threads
    return call(sequence, _among(draw, sequence, (*batch, count)), **options)


def bucketize(draw: Draw) -> Step:
    edges = np.unique(_pool(draw, draw.shape(1, 1), draw.dtype).values)
    edges = edges[~np.isnan(edges)]
    if draw.breaks(0.03):
        edges = draw.one_of([edges[None], np.ones(())])
    boundaries = draw.with_values(edges, draw.dtype)
    input = _sought(draw, boundaries, draw.shape())
    return spelled(draw, input, boundaries=boundaries, keywords=_options(draw))


def isin(draw: Draw) -> Step:
    """Torch compares each pair if there are few test elements, and sorts them all otherwise."""
    many = (draw.varied([12, 30, 100]),)
    tests = _pool(draw, many if draw.sometimes(0.4) else draw.shape(large=False), draw.dtype)
    elements = _sought(draw, tests, draw.shape())
    operands = [tests, elements] if draw.sometimes(0.25) else [elements, tests]
    options = draw.optional(invert=draw.sometimes(0.4), assume_unique=draw.sometimes(0.3))
    if options.get("assume_unique"):
        operands = [_once_each(draw, x) if isinstance(x, Input) else x for x in operands]
    return call(*operands, **options)


def _options(draw: Draw) -> dict[str, Any]:
    return draw.optional(right=draw.sometimes(0.6), out_int32=draw.sometimes(0.3))


def _pool(draw: Draw, shape: Shape, dtype: DType) -> Input:
    """A tensor that often has ties, infinities and NaN, or neighbours that a float would merge."""
    if draw.sometimes(0.5) or not prod(shape):
        return draw.tensor(shape, dtype)
    if dtype.is_integer and draw.sometimes(0.5):
        low = min(draw.varied([2**24, 2**8, 2**11, 2**53]), int(dtype.max) - 4)
        return draw.tensor(shape, dtype, values=Fill("between", prod(shape), low, low + 4))
    tensor = draw.tensor(shape, dtype, values=("small", "eighths", "counting"))
    edges = (nan, inf, -inf, -0.0) if dtype.is_inexact else (dtype.max, dtype.min)
    return draw.placing(tensor, edges)


def _sought(draw: Draw, pool: Input, shape: Shape) -> Any:
    """A tensor of this shape, or a number."""
    if not draw.chance(0.15):
        return _among(draw, pool, shape)
    if pool.numel() and draw.sometimes(0.5):
        number = pool.values.item(draw.varied([0, pool.numel() // 2, -1]))
        wraps = pool.dtype.is_integer and pool.dtype is not dtypes.int64 and draw.sometimes(0.3)
        return number + pool.dtype.max - pool.dtype.min + 1 if wraps else number
    return draw.scalar(draw.other_dtype(0.3, NUMBERS), awkward=0.4)


def _among(draw: Draw, pool: Input, shape: Shape) -> Input:
    """Often, every other cell is one of the pool's elements."""
    tensor = _pool(draw, shape, draw.other_dtype(0.35, NUMBERS))
    if not pool.numel() or draw.sometimes(0.35):
        return tensor
    picks = Fill("between", tensor.size, 0, 2 * pool.numel()).cells(tensor.size, dtypes.int64)
    taken = tensor.dtype.round(pool.values.take(picks // 2))
    return replace(tensor, contents=np.where(picks % 2, taken, tensor.cells), neg=False)


def _sorter(draw: Draw, order: Array) -> Input:
    if draw.breaks(0.08):
        return draw.with_values(draw.one_of([order[None], order + 1, order - 1]), dtypes.int64)
    return draw.with_values(order, dtypes.float32 if draw.breaks(0.03) else dtypes.int64)


def _once_each(draw: Draw, tensor: Input) -> Input:
    firsts = np.sort(np.unique(tensor.values, return_index=True)[1])
    if len(firsts) == tensor.numel():
        return tensor
    return draw.with_values(tensor.values.take(firsts), tensor.dtype)
