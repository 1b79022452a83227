"""Cases for masks."""

from dataclasses import replace
from math import prod
from typing import Any

import numpy as np

from torchconform.reference.core import dtypes
from torchconform.reference.core.case import Case, Input, Step, call, step
from torchconform.reference.core.shapes import Shape, broadcasts_to
from torchconform.strategies.core.arguments import spelled
from torchconform.strategies.core.draw import Draw


def masked_select(draw: Draw) -> Step:
    tensor, mask = _masked(draw, grows=0.25)
    return call(tensor, mask=mask) if draw.sometimes(0.2) else call(tensor, mask)


def masked_fill(draw: Draw) -> Step:
    tensor, mask = _masked(draw, grows=0.12)
    return spelled(draw, tensor, mask=mask, value=fill_value(draw))


def masked_scatter(draw: Draw) -> Step:
    tensor, mask = _masked(draw, grows=0.12)
    whole = tensor.shape if broadcasts_to(mask.shape, tensor.shape) else mask.shape
    count = int(np.count_nonzero(mask.values)) * prod(whole) // max(mask.numel(), 1)
    shape = draw.varied([(count,), whole, (count + 3,), (2, count // 2 + 1), whole[::-1]])
    if count and draw.breaks(0.05):
        shape = (draw.varied([count - 1, 1, 0]),)
    return spelled(draw, tensor, mask=mask, source=draw.tensor(shape, source_dtype(draw)))


def fill_value(draw: Draw) -> Any:
    """A number or a 0-dim tensor, at times of another dtype or too large for the case's own."""
    if draw.sometimes(0.7 if draw.smooth else 0.35):
        castable = dtypes.INEXACT if draw.dtype.is_complex else dtypes.FLOATS
        dtype = draw.other_dtype(0.3, castable if draw.smooth else dtypes.ALL)
        value = draw.tensor((1,) if draw.breaks(0.05) else (), dtype)
        return replace(value, place="cpu") if draw.sometimes(0.1) else value
    if not draw.smooth and draw.dtype.numpy.itemsize < 8 and draw.sometimes(0.08):
        return draw.dtype.max * draw.varied([4, -4])
    return draw.scalar(draw.other_dtype(0.0 if draw.smooth else 0.2), awkward=0.35)


def source_dtype(draw: Draw) -> dtypes.DType:
    """The case's own; now and then another, which is invalid."""
    return draw.varied(dtypes.ALL) if draw.breaks(0.03) else draw.dtype


def argwhere(draw: Draw) -> Step:
    return call(_with_zeros(draw))


def nonzero(draw: Draw) -> Step | Case:
    tensor = _with_zeros(draw)
    if draw.chance(0.35):  # a whole case, since this form has no out=
        return Case.of(step(draw.spelling, tensor, as_tuple=True))
    return call(tensor, as_tuple=False) if draw.sometimes(0.2) else call(tensor)


def where(draw: Draw) -> Step | Case:
    if not draw.smooth and draw.chance(0.15):
        return Case.of(step("torch.where", _with_zeros(draw)))
    shape = draw.shape()
    shapes = [draw.broadcastable(shape), draw.broadcastable(shape)]
    shapes.insert(draw.varied([0, 1, 2]), shape)
    condition, is_method = _mask(draw, shapes[0]), draw.spelling == "Tensor.where"
    input = draw.tensor(shapes[1]) if is_method else _branch(draw, shapes[1], mixed=0.1)
    other = _branch(draw, shapes[2], mixed=0.35)
    if draw.breaks(0.01):
        return Case.of(step("torch.where", condition, input))
    leading = (input, condition) if is_method else (condition, input)
    return call(*leading, other=other) if draw.sometimes(0.2) else call(*leading, other)


def _branch(draw: Draw, shape: Shape, mixed: float) -> Any:
    dtype = draw.other_dtype(mixed)
    if not draw.sometimes(0.22):
        return draw.tensor(shape, dtype)
    if not draw.smooth and draw.dtype.numpy.itemsize < 8 and draw.sometimes(0.15):
        return draw.dtype.max * draw.varied([4, -4])  # too large for the other branch
    return draw.scalar(dtype, awkward=0.4)


def _masked(draw: Draw, grows: float) -> tuple[Input, Input]:
    """A tensor and a mask. `grows` is how often the mask has the larger shape."""
    shape = draw.shape()
    shapes = [shape, draw.broadcastable(shape)]
    if draw.chance(grows):
        shapes.reverse()
    return draw.tensor(shapes[0]), _mask(draw, shapes[1])


def _mask(draw: Draw, shape: Shape) -> Input:
    if draw.breaks(0.03):
        return draw.tensor(shape, draw.varied([dtypes.int64, dtypes.float32, dtypes.int8]))
    if draw.sometimes(0.03):
        return draw.tensor(shape, dtypes.uint8, values=("small",))
    return draw.mask(shape)


def _with_zeros(draw: Draw) -> Input:
    """Zeros among other values, some of which a careless test takes for zero."""
    values = draw.varied([("sparse", "small"), None, ("special",)])
    tensor = draw.tensor(draw.shape(), values=values)
    return draw.tracking(tensor, 0.1)
