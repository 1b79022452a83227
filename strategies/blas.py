"""Cases for products of vectors and matrices."""

from dataclasses import replace
from math import inf, nan, prod
from typing import Any

from torchconform.reference.core import dtypes
from torchconform.reference.core.case import Input, Step, call
from torchconform.reference.core.shapes import Shape, replaced
from torchconform.strategies.core.arguments import passing
from torchconform.strategies.core.draw import LARGE, Draw
from torchconform.strategies.reduction import SUMMABLE

# On both sides of the widths of vector registers, and of the blocks that BLAS works in.
_BLOCKS = (17, 8, 16, 31, 33, 48, 64, 65, 129)
_LONG = (257, 300, 513, 1030, 4100)
# Each operand in turn, and then the result, has enough elements to be split between threads.
_LARGE_MATRICES = ((257, 129, 3), (129, 257, 1), (3, 257, 129), (182, 2, 183))
_RANKS = {
    (2, 2): 2, (1, 1): 1, (2, 1): 1, (1, 2): 1.5, (3, 3): 3, (3, 2): 2, (2, 3): 2, (3, 1): 1.5,
    (1, 3): 1.5, (4, 4): 2, (4, 3): 1, (3, 4): 1, (4, 2): 1, (2, 4): 1, (4, 1): 0.5, (1, 4): 0.5,
    (5, 3): 0.5, (4, 5): 0.5,
}  # fmt: skip


def dot(draw: Draw) -> Step:
    shape = draw.shape(1, 1)
    return _multiplying(draw, "tensor", shape, shape)


def mv(draw: Draw) -> Step:
    rows, inner, _ = matrix_sizes(draw)
    return _multiplying(draw, "vec", (rows, inner), (inner,))


def mm(draw: Draw) -> Step:
    rows, inner, columns = matrix_sizes(draw)
    return _multiplying(draw, "mat2", (rows, inner), (inner, columns))


def bmm(draw: Draw) -> Step:
    batch, (rows, inner, columns) = draw.size(), matrix_sizes(draw)
    other = (1 if batch > 1 else 2) if draw.breaks(0.04) else batch
    return _multiplying(draw, "mat2", (batch, rows, inner), (other, inner, columns))


def matmul(draw: Draw) -> Step:
    left_rank, right_rank = draw.one_of(_RANKS)
    rows, inner, columns = matrix_sizes(draw)
    batch = tuple(draw.size() for _ in range(max(left_rank, right_rank) - 2))
    if prod(batch) * max(rows * inner, inner * columns, rows * columns) > LARGE:
        batch = tuple(min(size, 2) for size in batch)
    left, right = (tuple(1 if draw.sometimes(0.3) else n for n in batch) for _ in range(2))
    if batch and draw.breaks():
        right = replaced(right, len(batch) - 1, left[-1] + 2)
    right = (*right, inner, columns)[-right_rank:] if right_rank > 1 else (inner,)
    return _multiplying(draw, "other", (*left, rows, inner)[-left_rank:], right)


def addmv(draw: Draw) -> Step:
    rows, inner, _ = matrix_sizes(draw)
    return _adding(draw, ("mat", "vec"), (rows, inner), (inner,))


def addmm(draw: Draw) -> Step:
    rows, inner, columns = matrix_sizes(draw)
    return _adding(draw, ("mat1", "mat2"), (rows, inner), (inner, columns))


def baddbmm(draw: Draw) -> Step:
    batch, (rows, inner, columns) = draw.size(), matrix_sizes(draw)
    batch = min(batch, 2) if rows * inner * columns > LARGE else batch
    other = (1 if batch > 1 else 2) if draw.breaks(0.03) else batch
    return _adding(draw, ("batch1", "batch2"), (batch, rows, inner), (other, inner, columns))


def matrix_sizes(draw: Draw) -> Shape:
    """Rows, inner size and columns."""
    sizes: Shape = (draw.size(), draw.size(), draw.size())
    if draw.terms:
        return replaced(
            tuple(min(size, 2) or 1 for size in sizes), draw.varied([1, 0, 2]), draw.terms
        )
    kind = draw.varied({"small": 10, "square": 1.5, "blocks": 4, "one": 2, "long": 2.5})
    if not draw.smooth and draw.sometimes(0.04):
        return draw.varied(_LARGE_MATRICES)
    if kind == "square":
        return (draw.varied([sizes[0], sizes[0], 16, 33]),) * 3
    if kind == "blocks":
        return tuple(draw.varied(_BLOCKS[:4] if draw.smooth else _BLOCKS) for _ in sizes)
    if kind == "small":
        return sizes
    longer = _LONG if kind == "long" and not draw.smooth else _BLOCKS
    return replaced(sizes, draw.varied([1, 1, 0, 2]), draw.varied(longer))


def _multiplying(draw: Draw, name: str, left: Shape, right: Shape) -> Step:
    a, b = _factors(draw, left, right)
    return call(a, **{name: b}) if draw.sometimes(0.1) else call(a, b)


def _factors(draw: Draw, left: Shape, right: Shape) -> tuple[Input, Input]:
    if draw.breaks(0.04):
        inner = max(len(right) - 2, 0)
        right = replaced(right, inner, draw.one_of([right[inner] + 1, int(right[inner] != 1)]))
    elif draw.breaks(0.02):
        left = draw.one_of([(), (1, *left), left[1:]])
    elif draw.breaks(0.02):
        right = draw.one_of([(), (*right, 1), (1, *right)])
    dtype = draw.varied(dtypes.ALL) if draw.breaks(0.03) else draw.dtype
    long = max(left, default=0) > 15 and not draw.smooth
    values = SUMMABLE if long and draw.sometimes(0.45) else None
    a = draw.matrices(draw.tensor(left, values=values))
    if len(left) == 2 and right == left[::-1] and draw.sometimes(0.25):  # a Gram matrix's factors
        return a, replace(a, shape=right, strides=a.strides[::-1])
    if left == right and draw.sometimes(0.1):
        return a, a
    return a, draw.matrices(draw.tensor(right, dtype, values=values))


def _adding(draw: Draw, names: tuple[str, str], left: Shape, right: Shape) -> Step:
    shape = (*left[:-1], *right[len(left) - 1 :])
    if draw.breaks(0.02):
        shape = (1, *shape)
    elif not draw.in_place or draw.sometimes(0.1):
        shape = draw.broadcastable(shape)
    input = draw.tensor(shape, draw.varied(dtypes.ALL) if draw.breaks(0.02) else None)
    options: dict[str, Any] = draw.optional(beta=_scale(draw), alpha=_scale(draw))
    if options.get("beta") == 0 and input.dtype.is_inexact and input.numel() and not draw.smooth:
        input = draw.placing(input, (nan, inf, -inf))
    return passing(draw, input, names, dict(zip(names, _factors(draw, left, right))) | options)


def _scale(draw: Draw) -> Any:
    if draw.sometimes(0.12):
        return 0
    return draw.scalar(dtypes.int64 if draw.sometimes(0.25) else None, awkward=0.04)
