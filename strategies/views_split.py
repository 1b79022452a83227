"""Cases for cutting a tensor into views."""

from dataclasses import replace
from typing import Any

from torchconform.reference.core import dtypes
from torchconform.reference.core.case import Input, Step, call
from torchconform.reference.core.shapes import replaced
from torchconform.strategies.core.arguments import spelled
from torchconform.strategies.core.draw import HIGHEST, Draw

MOST_PIECES = 36


def split(draw: Draw) -> Step:
    tensor, dim, length = cut_target(draw)
    if draw.chance(0.45):
        return along_dim(draw, dim, tensor, draw.varied([list, tuple])(_sections(draw, length)))
    if draw.breaks():
        return along_dim(draw, dim, tensor, draw.one_of([0, -1]))
    least = -(-length // MOST_PIECES)
    most = min(length, 4 * least + 4) if draw.sometimes(0.6) else length + 2
    return along_dim(draw, dim, tensor, draw.or_extreme(draw.integer(least, most)))


def split_with_sizes(draw: Draw) -> Step:
    tensor, dim, length = cut_target(draw)
    sizes = draw.varied([list, tuple])(_sections(draw, length))
    if draw.sometimes(0.15):
        return call(tensor, split_sizes=sizes, dim=dim)
    return along_dim(draw, dim, tensor, sizes)


def _sections(draw: Draw, length: int) -> list[int]:
    count = draw.varied([4, 5, 9]) if draw.sometimes(0.2) else draw.one_of({2: 3, 1: 1, 3: 3})
    cuts = sorted(draw.integer(0, length) for _ in range(count - 1))
    sizes = [end - start for start, end in zip([0, *cuts], [*cuts, length])]
    if draw.breaks(0.12):
        *rest, last = sizes
        return draw.one_of([[*rest, last + 1], [*rest, last - 1], [*rest, last + 1, -1], rest])
    wrapping = [HIGHEST, HIGHEST, *sizes, 2], [*sizes, *[2**62] * 4]
    return list(draw.or_extreme(sizes, *wrapping))


def chunk(draw: Draw) -> Step:
    tensor, dim, length = cut_target(draw)
    chunks = piece_count(draw, length)
    if length:  # an empty dim gives as many pieces as are asked for
        chunks = draw.or_extreme(chunks)
    if draw.sometimes(0.15):
        return call(tensor, chunks=chunks, dim=dim)
    return along_dim(draw, dim, tensor, chunks)


def piece_count(draw: Draw, length: int) -> int:
    most = min(length + 3, MOST_PIECES if draw.sometimes(0.3) else 8)
    return draw.one_of([0, -1]) if draw.breaks() else draw.integer(1, most)


def unbind(draw: Draw) -> Step:
    tensor, dim, length = cut_target(draw)
    if length > MOST_PIECES:  # a short dim is cut, and the long one stays
        along = dim % tensor.ndim
        shape = replaced(tensor.shape, along, draw.size(1), length)
        tensor, dim = draw.tensor(shape), along if dim >= 0 else along - len(shape)
    return along_dim(draw, dim, tensor)


def cut_target(draw: Draw) -> tuple[Input, int, int]:
    """A tensor, the dim to cut it along, and that dim's size."""
    shape = () if draw.breaks(0.02) else draw.shape(min_rank=1)
    dim = draw.dim(len(shape))
    if not shape:
        return draw.tensor(shape), dim, 1
    along = dim % len(shape)
    if max(shape) < 16 and draw.sometimes(0.3):
        shape = replaced(shape, along, draw.varied(range(6, 21)))
    return draw.tensor(shape), dim, shape[along]


def along_dim(draw: Draw, dim: int, *args: Any) -> Step:
    return call(*args) if dim == 0 and draw.sometimes(0.5) else spelled(draw, *args, dim=dim)


def tensor_split(draw: Draw) -> Step:
    tensor, dim, length = cut_target(draw)
    given: Any
    if draw.chance():
        keyword, given = "indices", draw.varied([list, tuple])(_indices(draw, length))
    else:
        keyword, given = "sections", piece_count(draw, length)
    if draw.sometimes(0.15):
        return call(tensor, **{keyword: given}, dim=dim)
    if draw.sometimes(0.3):
        unfit = [(given, dtypes.int32), ([[1]], dtypes.int64)]
        values, dtype = draw.one_of(unfit) if draw.breaks(0.15) else (given, dtypes.int64)
        given = replace(draw.with_values(values, dtype), place="cpu")
    return along_dim(draw, dim, tensor, given)


def _indices(draw: Draw, length: int) -> list[int]:
    """Mostly in order. Like the bounds of slices, they may be negative or lie past an end."""
    count = draw.varied([0, 4, 9]) if draw.sometimes(0.2) else draw.one_of([1, 2, 3])
    if draw.sometimes(0.35):
        return [draw.integer(-length - 2, length + 2) for _ in range(count)]
    return sorted(draw.integer(0, length) for _ in range(count))
