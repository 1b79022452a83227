"""Cases for reversing, rotating and repeating."""

from math import prod
from typing import Any

import numpy as np

from torchconform.reference.core import dtypes
from torchconform.reference.core.case import Input, Step, call
from torchconform.reference.core.shapes import Shape
from torchconform.strategies.core.arguments import spelled
from torchconform.strategies.core.draw import HIGHEST, Draw
from torchconform.strategies.padding import or_vast

_MOST_ELEMENTS = 150_000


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
    return _listing(draw, input, dims)


def _listing(draw: Draw, input: Input, integers: list[int]) -> Step:
    """The integers as one sequence, by position or as `dims`; a method also takes them loose."""
    if draw.spelling.startswith("Tensor.") and integers and draw.sometimes(0.5):
        return call(input, *integers)
    dims = draw.varied([tuple, list])(integers)
    return call(input, dims=dims) if draw.sometimes(0.2) else call(input, dims)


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


def tile(draw: Draw) -> Step:
    shape = draw.shape(max_rank=4)
    counts: list[int] = []
    for _ in range(max(len(shape) + draw.one_of({0: 4, -1: 3, 1: 2, -2: 1, 2: 1}), 0)):
        counts.append(_count(draw, prod(shape) * prod(counts)))
    if counts and draw.breaks(0.04):
        counts[draw.integer(0, len(counts) - 1)] = -1
    return _listing(draw, draw.tensor(shape), or_vast(draw, shape, counts))


def _count(draw: Draw, elements: int) -> int:
    count = draw.one_of({2: 5, 1: 4, 3: 3, 0: 0.7, 17: 0.6, 300: 0.3})
    return count if max(elements, 1) * count <= _MOST_ELEMENTS else 1


def repeat_interleave(draw: Draw) -> Step:
    shape = draw.shape()
    if draw.spelling.startswith("torch.") and not draw.smooth and draw.sometimes(0.2):
        repeats = _repeats(draw, (prod(shape),), _count(draw, prod(shape)))
        return call(repeats, **_output_size(draw, repeats, prod(shape)))
    dim = draw.dim(len(shape)) if draw.chance(0.75 if shape else 0.2) else None
    size = prod(shape) if dim is None or not shape else shape[dim % len(shape)]
    input, count = draw.tensor(shape), _count(draw, prod(shape) or size)
    given: Input | int
    if draw.chance(0.35):
        given = -1 if draw.breaks(0.04) else or_vast(draw, shape, [count])[0]
    elif draw.breaks(0.05):
        given = _repeats(draw, draw.one_of([(size + 2,), (size, 1), (1, 1)]), 2)
    else:
        given = _repeats(draw, draw.varied([(size,)] * 4 + [(1,), ()]), count)
        if given.dtype is dtypes.int64 and input.numel():
            given = _or_wrapping(draw, given)
    along: dict[str, Any] = {} if dim is None and draw.sometimes(0.8) else {"dim": dim}
    made = spelled(draw, input, repeats=given, **along)
    return call(*made.args, **made.kwargs, **_output_size(draw, given, size))


def _repeats(draw: Draw, shape: Shape, most: int) -> Input:
    """Counts up to `most`, often with zeros among them."""
    if draw.breaks(0.02):
        return draw.indices(shape, 1, 3, dtypes.float32)
    dtype = draw.varied({dtypes.int64: 14, dtypes.int32: 6, dtypes.int16: 0.5})
    counts = draw.indices(shape, min(draw.varied([0, 1]), most), most + 1, dtype)
    return draw.placing(counts, [-1, -2]) if counts.numel() and draw.breaks(0.04) else counts


def _or_wrapping(draw: Draw, repeats: Input) -> Input:
    """Rarely, vast counts instead, whose sum in int64 may come out small."""
    count = draw.or_extreme(0, 2**62, 2**62 + 1, HIGHEST)
    return draw.with_values(np.full(repeats.shape, count), repeats.dtype) if count else repeats


def _output_size(draw: Draw, repeats: Input | int, size: int) -> dict[str, int]:
    counts = [repeats] if isinstance(repeats, int) else repeats.values.ravel().tolist()
    # With output_size a negative count can make torch write outside its buffer, by a race.
    if not all(0 <= count <= _MOST_ELEMENTS for count in counts) or not draw.sometimes(0.35):
        return {}
    total = int(sum(counts)) * (size if len(counts) == 1 else 1)
    return {"output_size": abs(total + draw.one_of([1, -1])) if draw.breaks(0.1) else total}
