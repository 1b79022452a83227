"""Cases for writing whole slices, or single elements, by index vectors."""

from dataclasses import replace
from math import prod
from typing import Any

import numpy as np

from torchconform.reference.core import dtypes
from torchconform.reference.core.case import Input, Step
from torchconform.reference.core.shapes import Shape, replaced
from torchconform.strategies.core.arguments import spelled
from torchconform.strategies.core.draw import LARGE, WRAPS_TO_ZERO, Draw
from torchconform.strategies.indexing_gather_scatter import (
    EXACT_VALUES,
    index_vector,
    signed,
    split_at,
)
from torchconform.strategies.indexing_mask import fill_value, source_dtype

_MOST_WRITTEN = 2 * LARGE


def index_add(draw: Draw) -> Step:
    values = EXACT_VALUES if draw.sometimes(0.35) else None
    input, dim, index = _sliced(draw, narrow=0.3, distinct=draw.sometimes(0.2), values=values)
    source = _source(draw, input, dim, index, values)
    options = {}
    if draw.sometimes(0.5):
        options["alpha"] = draw.scalar(dtypes.int64 if draw.sometimes(0.2) else None)
    return spelled(draw, input, dim=dim, index=index, source=source, keywords=options)


def index_reduce(draw: Draw) -> Step:
    reduce = "mean" if draw.terms else draw.varied({"mean": 3, "prod": 2, "amax": 2, "amin": 2})
    values = EXACT_VALUES if draw.sometimes(0.35) else None
    input, dim, index = _sliced(draw, narrow=0.3, distinct=draw.sometimes(0.2), values=values)
    source = _source(draw, input, dim, index, values)
    options = draw.optional(include_self=not draw.sometimes(0.7))
    reduce = "sum" if draw.breaks(0.01) else reduce
    return spelled(
        draw, input, dim=dim, index=index, source=source, reduce=reduce, keywords=options
    )


def index_copy(draw: Draw) -> Step:
    input, dim, index = _sliced(draw, narrow=0.01, distinct=draw.smooth or draw.sometimes(0.6))
    return spelled(draw, input, dim=dim, index=index, source=_source(draw, input, dim, index))


def index_fill(draw: Draw) -> Step:
    input, dim, index = _sliced(draw, narrow=0.01, distinct=draw.sometimes(0.4))
    index = signed(draw, index, split_at(input.shape, dim)[1])
    return spelled(draw, input, dim=dim, index=index, value=fill_value(draw))


def index_put(draw: Draw) -> Step:
    accumulate = draw.sometimes(0.55) or bool(draw.terms)
    patterns = EXACT_VALUES if accumulate and draw.sometimes(0.4) else None
    input = draw.tensor(draw.slots(min_rank=1), values=patterns)
    taken = draw.integer(1, input.ndim)
    leading, rest = input.shape[:taken], input.shape[taken:]
    if draw.chance(0.25):
        indices, picked = _by_mask(draw, leading)
    else:
        distinct = not accumulate and (draw.smooth or draw.sometimes(0.7))
        indices, picked = _by_coordinates(draw, leading, prod(rest), distinct)
    if draw.breaks(0.03):
        indices += [draw.indices((1,), 0, 1) for _ in range(len(rest) + 1)]
    elif draw.breaks(0.02):
        indices[-1] = draw.with_values(indices[-1].values, dtypes.float32)
    shape = () if draw.sometimes(0.12) else draw.broadcastable((*picked, *rest))
    values = draw.tensor(shape, source_dtype(draw), values=patterns)
    options: dict[str, Any] = {}
    if accumulate or draw.sometimes(0.3):
        options["accumulate"] = accumulate
    given = draw.varied([tuple(indices), indices])
    return spelled(draw, input, indices=given, values=values, **options)


def _sliced(
    draw: Draw, *, narrow: float, distinct: bool, values: tuple[str, ...] | None = None
) -> tuple[Input, int, Input]:
    shape = draw.slots()
    dim = draw.dim(len(shape))
    input = draw.tensor(shape, values=values)
    return input, dim, index_vector(draw, shape, dim, narrow=narrow, distinct=distinct)


def _source(
    draw: Draw, input: Input, dim: int, index: Input, values: tuple[str, ...] | None = None
) -> Input:
    """A slice for each index."""
    shape = input.shape and replaced(input.shape, dim % input.ndim, index.numel())
    if shape == input.shape and not draw.in_place and draw.sometimes(0.1):
        return input
    if shape and draw.breaks(0.06):
        wrong = draw.integer(0, len(shape) - 1)
        shape = replaced(shape, wrong, draw.one_of([shape[wrong] + 1, 1]))
    elif shape and draw.breaks(0.02):
        shape = shape[1:] if draw.chance() else (*shape, 1)
    return draw.tensor(shape, source_dtype(draw), values=values)


def _by_mask(draw: Draw, sizes: Shape) -> tuple[list[Input], Shape]:
    """Indices for dims of these sizes, and the shape that they pick."""
    beside = sizes[-1] if len(sizes) > 1 and draw.chance(0.3) else 0  # a dim for coordinates
    covered = sizes[:-1] if beside else sizes
    if draw.breaks(0.12):
        covered = replaced(covered, 0, draw.one_of([covered[0] + 1, 1]))
    mask = draw.mask(covered)
    picked = (int(mask.values.sum()),)
    if draw.sometimes(0.04):
        mask = draw.with_values(mask.values, dtypes.uint8)
    return [mask, draw.indices(picked, -beside, beside)] if beside else [mask], picked


def _by_coordinates(
    draw: Draw, sizes: Shape, width: int, distinct: bool
) -> tuple[list[Input], Shape]:
    """As `_by_mask`, where each pick stands for `width` elements."""
    picked, slots = draw.shape(max_rank=draw.one_of({1: 3, 3: 2})), prod(sizes)
    if not draw.smooth and draw.sometimes(0.08):  # enough for threads to meet in one slot
        picked = (LARGE // max(width, 1) + 3,)
    if not slots:
        picked = (*picked[1:], 0)
    elif prod(picked) * width > _MOST_WRITTEN or (distinct and prod(picked) > slots):
        picked = (min(slots, _MOST_WRITTEN // max(width, 1)),)
    dtype = draw.varied({dtypes.int64: 3, dtypes.int32: 1})
    if distinct and slots:
        flat = draw.indices(picked, 0, slots, distinct=True).values
        parts = [draw.with_values(part, dtype) for part in np.unravel_index(flat, sizes)]
        indices = [signed(draw, part, size) for part, size in zip(parts, sizes)]
    else:
        shapes = [picked, *(draw.broadcastable(picked) for _ in sizes[1:])]
        low = -1 if draw.sometimes(0.4) else 0
        indices = [draw.indices(own, low * n, n, dtype) for own, n in zip(shapes, sizes)]
    if indices[-1].numel() and draw.breaks(0.06):
        outside = [sizes[-1], -sizes[-1] - 1, WRAPS_TO_ZERO]
        indices[-1] = draw.placing(draw.indices(indices[-1].shape, 0, sizes[-1], dtype), outside)
    elif draw.sometimes(0.05):
        indices = [replace(index, place="cpu") for index in indices]
    return indices, picked
