"""Cases for repeating and tiling."""

from math import prod
from typing import Any

import numpy as np

from torchconform.reference.core import dtypes
from torchconform.reference.core.case import Input, Step, call
from torchconform.reference.core.shapes import Shape
from torchconform.strategies.core.arguments import spelled
from torchconform.strategies.core.draw import HIGHEST, Draw
from torchconform.strategies.padding import MOST_ELEMENTS, or_vast

_MOST_ELEMENTS = 150_000


def with_dims(draw: Draw, input: Input, integers: list[int]) -> Step:
    """The integers as one sequence, by position or as `dims`; a method also takes them loose."""
    if draw.spelling.startswith("Tensor.") and integers and draw.sometimes(0.5):
        return call(input, *integers)
    dims = draw.varied([tuple, list])(integers)
    return call(input, dims=dims) if draw.sometimes(0.2) else call(input, dims)


def tile(draw: Draw) -> Step:
    shape = draw.slots(max_rank=4)
    counts: list[int] = []
    for _ in range(max(len(shape) + draw.one_of({0: 4, -1: 3, 1: 2, -2: 1, 2: 1}), 0)):
        counts.append(_count(draw, prod(shape) * prod(counts)))
    if counts and draw.breaks(0.04):
        counts[draw.integer(0, len(counts) - 1)] = -1
    return with_dims(draw, draw.tensor(shape), or_vast(draw, shape, counts))


def _count(draw: Draw, elements: int) -> int:
    if draw.terms:
        return draw.terms if elements < 10 else 1
    count = draw.one_of({2: 5, 1: 4, 3: 3, 0: 0.7, 17: 0.6, 300: 0.3})
    return count if max(elements, 1) * count <= _MOST_ELEMENTS else 1


def repeat_interleave(draw: Draw) -> Step:
    shape = draw.slots()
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


def repeat(draw: Draw) -> Step:
    shape = draw.slots(max_rank=4)
    counts: list[int] = []
    ones = draw.sometimes(0.1)
    for _ in range(len(shape) + draw.one_of({0: 5, 1: 3, 2: 1})):
        count = 1 if ones else draw.one_of({2: 5, 1: 5, 3: 3, 0: 0.5, 17: 0.5})
        count = _count(draw, prod(shape) * prod(counts)) if draw.terms else count
        counts.append(count if prod(shape) * prod(counts) * count <= MOST_ELEMENTS else 1)
    if shape and draw.breaks(0.03):
        counts = counts[: len(shape) - 1]
    elif counts and draw.breaks(0.04):
        counts[draw.integer(0, len(counts) - 1)] = -1
    tensor, counts = draw.tensor(shape), or_vast(draw, shape, counts)
    if counts and draw.sometimes(0.5):
        return call(tensor, *counts)
    sequence = draw.varied([tuple, list])(counts)
    return call(tensor, repeats=sequence) if draw.sometimes(0.15) else call(tensor, sequence)


def meshgrid(draw: Draw) -> Step:
    count = 0 if draw.breaks(0.01) else draw.one_of({2: 5, 1: 1, 3: 3, 4: 1})
    shapes = [draw.shape(max_rank=1, large=False) for _ in range(count)]
    tensors = [draw.tensor(shape) for shape in shapes]
    if tensors and draw.breaks(0.03):
        tensors[-1] = draw.tensor((draw.size(), 1))
    elif tensors and draw.breaks(0.03):
        tensors.append(draw.tensor((draw.size(),), draw.varied(dtypes.ALL)))
    elif count > 1 and not draw.terms and draw.sometimes(0.1):
        tensors[-1] = tensors[0]
    indexing = "ji" if draw.breaks(0.02) else draw.one_of({"ij": 2, "xy": 3, None: 2})
    options: dict[str, Any] = {"indexing": indexing} if indexing or draw.sometimes(0.2) else {}
    if tensors and not draw.sometimes(0.3):
        return call(*tensors, **options)
    return call(draw.varied([list, tuple])(tensors), **options)
