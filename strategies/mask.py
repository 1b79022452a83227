"""Cases for masks."""

from dataclasses import replace
from typing import Any

from torchconform.reference.core import dtypes
from torchconform.reference.core.case import Call, Case, Input, call, step
from torchconform.reference.core.shapes import Shape
from torchconform.strategies.core.draw import Draw


def masked_select(draw: Draw) -> Call:
    shape = draw.shape()
    shapes = [shape, draw.broadcastable(shape)]
    if draw.chance(0.25):
        shapes.reverse()
    tensor, mask = draw.tensor(shapes[0]), _mask(draw, shapes[1])
    return call(tensor, mask=mask) if draw.sometimes(0.2) else call(tensor, mask)


def argwhere(draw: Draw) -> Call:
    return call(_with_zeros(draw))


def nonzero(draw: Draw) -> Call | Case:
    tensor = _with_zeros(draw)
    if draw.chance(0.35):  # a whole case, since this form has no out=
        return Case.of(step(draw.spelling, tensor, as_tuple=True))
    return call(tensor, as_tuple=False) if draw.sometimes(0.2) else call(tensor)


def where(draw: Draw) -> Call | Case:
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
    return replace(tensor, requires_grad=tensor.dtype.is_inexact and draw.sometimes(0.1))
