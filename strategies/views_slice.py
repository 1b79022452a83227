"""Cases for views of a part of a tensor."""

from dataclasses import replace
from typing import Any

from torchconform.reference.core import dtypes
from torchconform.reference.core.case import Input, Step, call
from torchconform.reference.core.shapes import Shape
from torchconform.strategies.core.arguments import spelled
from torchconform.strategies.core.draw import Draw
from torchconform.strategies.core.layouts import span
from torchconform.strategies.views_reshape import dim_order
from torchconform.strategies.views_split import cut_target


def narrow(draw: Draw) -> Step:
    tensor, dim, whole = cut_target(draw)
    first = draw.integer(0, whole) if draw.sometimes(0.6) else draw.integer(0, whole // 2)
    length = whole - first - (draw.integer(0, whole - first) if draw.chance(0.7) else 0)
    start: Any = first - whole if first < whole and draw.chance(0.4) else first
    if draw.breaks(0.1):
        too_long = (start, whole - first + 1)
        start, length = draw.one_of([too_long, (whole + 1, 0), (-whole - 1, 0), (start, -1)])
    start, length = draw.or_extreme(start), draw.or_extreme(length)
    if draw.sometimes(0.2):
        holding = [dtype for dtype in dtypes.INTEGERS if dtype.holds(start)]
        start = draw.with_values(start, draw.varied(holding))
    elif draw.breaks(0.03):
        unfit: list[Any] = [([0], dtypes.int64), (0, dtypes.bool_), (0, dtypes.float32)]
        start = Input.of(*draw.one_of(unfit))
    return spelled(draw, tensor, dim=dim, start=start, length=length)


def select(draw: Draw) -> Step:
    tensor, dim, length = cut_target(draw)
    if draw.breaks(0.08):
        index = draw.one_of([length, -length - 1])
    else:
        index = draw.integer(0, length - 1) if draw.sometimes(0.7) else max(length - 1, 0)
        index -= length * draw.chance(0.45)
    return spelled(draw, tensor, dim=dim, index=draw.or_extreme(index))


def diagonal(draw: Draw) -> Step:
    tensor = draw.tensor(draw.shape(max_rank=1) if draw.breaks(0.03) else draw.shape(min_rank=2))
    dim1, dim2 = dim_order(draw, max(tensor.ndim, 2))[:2]
    far = max(tensor.shape, default=0) + 1
    offset = draw.integer(-far, far) if draw.sometimes(0.25) else draw.one_of([0, 1, -1, 2, -2])
    offset = draw.or_extreme(offset)
    if "linalg" in draw.spelling or draw.sometimes(0.4):
        dims = {"dim1": dim1, "dim2": dim2}
        some = draw.optional(**dims) if draw.sometimes(0.5) else dims
        return call(tensor, **draw.optional(offset=offset), **some)
    return call(tensor, offset, dim1, dim2)


def unfold(draw: Draw) -> Step:
    shape = draw.shape()
    dim = draw.dim(len(shape))
    length = shape[dim % len(shape)] if shape else 1
    size = min(length, draw.one_of({2: 3, 1: 2, 3: 3, 0: 0.5, 5: 1}))
    if draw.sometimes(0.25):  # a few long windows
        size = max(length - draw.varied([0, 1, 3]), 0)
    step = draw.one_of([1, 2, 3, max(size, 1), size + 1, length + 1])
    if draw.breaks(0.1):
        size, step = draw.one_of([(length + 1, step), (-1, step), (size, 0), (size, -1)])
    step = draw.or_extreme(step)
    return spelled(draw, draw.tensor(shape), dimension=dim, size=size, step=step)


def as_strided(draw: Draw) -> Step:
    tensor = draw.tensor(draw.shape(), writable=draw.smooth)
    if draw.smooth:  # a derivative is taken by moving the elements, and the gaps must stay put
        tensor = replace(tensor, conj=False, neg=False)
    offset = draw.integer(0, tensor.size // 2) if draw.chance(0.6) else None
    room = tensor.size - (tensor.offset if offset is None else offset)
    size, stride = layout_within(draw, room)
    if draw.breaks(0.15):
        size, stride, offset = draw.one_of(
            [
                (size, stride, tensor.size - span(size, stride) + 1),
                ((*size, 2), (*stride, room), offset),
                ((*size, 3), (*stride, 2**62), offset),
                (size, stride, -1),
                ((*size, -1), (*stride, 1), offset),
                ((*size, 2), (*stride, -1), offset),
                (size, (*stride, 1), offset),
            ]
        )
    offset, kind = draw.or_extreme(offset), draw.varied([tuple, list])
    if offset is None and draw.sometimes(0.7):
        return spelled(draw, tensor, size=kind(size), stride=kind(stride))
    return spelled(draw, tensor, kind(size), kind(stride), storage_offset=offset)


def layout_within(draw: Draw, room: int) -> tuple[Shape, Shape]:
    """Sizes and strides that span at most `room` cells, and often exactly that many."""
    size: Shape = () if room > 0 else (0,)
    stride: Shape = (1,) * len(size)
    for _ in range(draw.integer(0, 3)):
        left = max(room - span(size, stride), 0)
        length = draw.size()
        if not size and draw.sometimes(0.3):
            length = left // draw.varied([1, 2, 3]) + 1 if left < 2000 else 130
        most = left // (length - 1) if length > 1 else 7
        step = min(most, draw.varied([1, most, 2, 0, 3, most // 2]))
        size, stride = (length, *size), (step, *stride)
    return size, stride
