"""Cases for joining tensors."""

from torchconform.reference.core.case import Input, Step, call
from torchconform.reference.core.shapes import Shape, replaced
from torchconform.strategies.core.draw import Draw

_COUNTS = {2: 5, 1: 2, 3: 3}


def cat(draw: Draw) -> Step:
    shape = () if draw.breaks(0.02) else draw.shape(min_rank=1)
    dim = draw.dim(len(shape))
    along = dim % max(len(shape), 1)
    shapes = [shape]
    for _ in range(_count(draw) - 1):
        if draw.sometimes(0.06):
            shapes.insert(draw.varied([0, len(shapes)]), (0,))
        else:
            shapes.append(replaced(shape, along, draw.size()) if draw.chance() else shape)
    return _joining(draw, shapes, dim)


def stack(draw: Draw) -> Step:
    shape = draw.shape(max_rank=4)
    return _joining(draw, [shape] * _count(draw), draw.dim(len(shape) + 1))


def _count(draw: Draw) -> int:
    return draw.varied([5, 4, 6, 9]) if draw.sometimes(0.15) else draw.one_of(_COUNTS)


def _joining(draw: Draw, shapes: list[Shape], dim: int) -> Step:
    if draw.breaks(0.02):
        shapes = []
    elif draw.breaks():
        shapes = [*shapes[:-1], _mismatched(draw, shapes[-1])]
    mixed = 0.5 if draw.sometimes(0.2) else 0.0
    tensors: list[Input] = [draw.tensor(shape, draw.other_dtype(mixed)) for shape in shapes]
    if tensors and draw.sometimes(0.1):
        tensors.append(tensors[0])
    sequence = draw.varied([list, tuple])(tensors)
    if dim == 0 and draw.sometimes(0.5):
        return call(sequence)
    return call(sequence, dim=dim) if draw.sometimes(0.5) else call(sequence, dim)


def _mismatched(draw: Draw, shape: Shape) -> Shape:
    if not shape or draw.chance(0.3):
        return (*shape, 1)
    dim = draw.integer(0, len(shape) - 1)
    return replaced(shape, dim, shape[dim] + 1 if shape[dim] < 2 else 1)
