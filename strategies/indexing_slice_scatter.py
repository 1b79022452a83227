"""Cases for copying a part of a tensor, and for replacing one."""

from dataclasses import replace
from typing import Any

from torchconform.reference.core import dtypes
from torchconform.reference.core.case import Case, Input, Step, call
from torchconform.reference.core.shapes import Shape, replaced
from torchconform.strategies.core.arguments import spelled
from torchconform.strategies.core.draw import Draw
from torchconform.strategies.core.forms import with_backward
from torchconform.strategies.indexing import any_slice


def _along_a_dim(draw: Draw) -> tuple[Shape, int, int]:
    """A shape, a dim as it is passed, and that dim counted from the front."""
    if draw.breaks(0.02):
        return (), draw.one_of([0, -1]), 0
    shape = draw.shape(min_rank=1)
    dim = draw.dim(len(shape))
    return shape, dim, dim % len(shape)


def _place(draw: Draw, last: int) -> int:
    """From 0 to `last`, and often at either end."""
    return draw.one_of([draw.integer(0, last)] * 3 + [0, max(last, 0)])


def _src(draw: Draw, shape: Shape) -> Input:
    """A tensor for a part of this shape. Values of another dtype are ones that cast exactly."""
    if draw.breaks(0.05):
        shape = draw.one_of([(1, *shape), shape[1:], tuple(1 for _ in shape), (*shape[:-1], 6)])
    if draw.smooth or not draw.sometimes(0.1):
        return draw.tensor(shape)
    return draw.tensor(shape, draw.varied(dtypes.REAL), values=("small",))


def narrow_copy(draw: Draw) -> Step:
    shape, dim, along = _along_a_dim(draw)
    size = (shape or (1,))[along]
    start = size if draw.sometimes(0.04) else _place(draw, size - 1)
    length = size - start - _place(draw, size - start - 1) if draw.chance(0.93) else 0
    if draw.breaks(0.06):
        start, length = draw.one_of(
            [(start, size - start + 1), (start, -1), (size + 1, 0), (-size - 1, 1)]
        )
    elif start < size and draw.sometimes(0.35):
        start -= size
    start, length = draw.or_extreme(start), draw.or_extreme(length)
    return spelled(draw, draw.tensor(shape), dim=dim, start=start, length=length)


def select_scatter(draw: Draw) -> Step:
    shape, dim, along = _along_a_dim(draw)
    size = (shape or (1,))[along]
    index = _place(draw, size - 1) - (size if draw.sometimes(0.4) else 0)
    if draw.breaks(0.04):
        index = draw.one_of([size, -size - 1])
    index = draw.or_extreme(index)
    return spelled(
        draw, draw.tensor(shape), _src(draw, replaced(shape, along)), dim=dim, index=index
    )


def slice_scatter(draw: Draw) -> Step:
    shape, dim, along = _along_a_dim(draw)
    size = (shape or (1,))[along]
    part = any_slice(draw, size)
    step = draw.one_of([0, -1]) if draw.breaks(0.03) else part.step or 1
    tensors = draw.tensor(shape), _src(draw, replaced(shape, along, len(range(size)[part])))
    arguments = {"dim": dim, "start": part.start, "end": part.stop, "step": step}
    if draw.sometimes(0.5):
        return spelled(draw, *tensors, **arguments)
    defaults = {"dim": 0, "start": None, "end": None, "step": 1}
    return call(*tensors, **{k: v for k, v in arguments.items() if v != defaults[k]})


def as_strided_scatter(draw: Draw) -> Step | Case:
    input = draw.tensor(draw.shape(), writable=not draw.sometimes(0.1))
    arguments: dict[str, Any] = {}
    start = input.offset
    if draw.sometimes(0.6):
        start = draw.varied([0, start, start + 1, input.size // 2]) % max(input.size, 1)
        arguments["storage_offset"] = start
    elif draw.sometimes(0.2):
        arguments["storage_offset"] = None
    size, stride = _window(draw, input.size - start)
    if draw.breaks(0.03):
        size, stride = (2, *size), (max(input.size - start, 1), *stride)
    elif draw.breaks(0.03):
        size, stride = draw.one_of([(size, (*stride, 1)), ((2, *size), (-1, *stride))])
    elif draw.breaks(0.01):
        arguments["storage_offset"] = -1
    elif "storage_offset" in arguments:
        arguments["storage_offset"] = draw.or_extreme(arguments["storage_offset"])
    spell = draw.varied([tuple, list])
    made = spelled(
        draw, input, _src(draw, size), size=spell(size), stride=spell(stride), **arguments
    )
    if draw.smooth and draw.sometimes(0.5):  # so that the gradient of src is judged by itself
        return with_backward(replace(made, function=draw.spelling), draw, constant=input)
    return made


def _window(draw: Draw, room: int) -> tuple[Shape, Shape]:
    """Sizes and strides, in any order, of distinct cells among the next `room`."""
    if room < 1 or draw.sometimes(0.03):
        return (0,), (1,)
    dims, span = [], 1
    for left in reversed(range(draw.one_of({1: 4, 2: 5, 3: 2, 0: 1}))):
        stride = span + draw.varied({0: 3, 1: 2, 2: 1})
        most = (room - span) // stride + 1
        size = min(draw.varied([2, 3, 1, 19] if left else [2, most, most, most // 2 + 1]), most)
        dims.append((size, stride))
        span += (size - 1) * stride
    dims = draw.permutation(dims[::-1])
    return tuple(size for size, _ in dims), tuple(stride for _, stride in dims)
