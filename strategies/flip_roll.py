"""Cases for flipping and rolling."""

from math import prod
from typing import Any

from torchconform.reference.core.case import Step, call
from torchconform.strategies.core.arguments import spelled
from torchconform.strategies.core.draw import Draw
from torchconform.strategies.repeating import with_dims


def flip(draw: Draw) -> Step:
    shape = draw.shape()
    input = draw.tensor(shape)
    if not draw.spelling.endswith("flip"):
        return call(input)
    rank = max(len(shape), 1)
    chosen = draw.permutation(range(rank))[: draw.one_of({1: 5, 2: 3, rank: 3, 0: 0.5})]
    dims = [dim - rank if draw.sometimes(0.45) else dim for dim in chosen]
    if draw.breaks(0.07):
        dims.append(draw.one_of([rank, -rank - 1, *chosen[:1], *dims[-1:]]))
    return with_dims(draw, input, dims)


def roll(draw: Draw) -> Step:
    shape = draw.shape()
    count = draw.one_of({1: 5, 0: 2, 2: 3, 3: 1} if shape else {0: 8, 1: 1})
    dims = [draw.dim(len(shape)) for _ in range(count)]
    sizes = [(shape or (1,))[dim % max(len(shape), 1)] for dim in dims] or [prod(shape)]
    shifts = [_shift(draw, size) for size in sizes]
    if draw.breaks(0.04):
        shifts = draw.one_of([[*shifts, 1], shifts[1:]])
    along = {"dims": _one_or_several(draw, dims)} if dims else {}
    return spelled(draw, draw.tensor(shape), shifts=_one_or_several(draw, shifts), **along)


def _one_or_several(draw: Draw, integers: list[int]) -> Any:
    if len(integers) == 1 and draw.sometimes(0.7):
        return integers[0]
    return draw.varied([tuple, list])(integers)


def _shift(draw: Draw, size: int) -> int:
    """Within one turn, a whole number of turns, or more than a narrow integer holds."""
    amounts = [1, 2, 0, size // 2, size - 1, size, size + 1, 3 * size + 2, 2**32 + 1, 2**53 + 1]
    return int(draw.or_extreme(draw.varied(amounts) * draw.varied([1, -1])))
