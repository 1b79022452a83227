"""Cases for counting elements."""

from math import inf, nan, prod
from typing import Any

import numpy as np

from torchconform.reference.core import dtypes
from torchconform.reference.core.case import Step
from torchconform.reference.core.fills import Fill
from torchconform.strategies.core.arguments import passing
from torchconform.strategies.core.draw import HIGHEST, Draw
from torchconform.strategies.quantiles import repeating
from torchconform.strategies.reduction import SUMMABLE

_BINS = {4: 3, 1: 1, 2: 2, 3: 2, 7: 1, 10: 2, 100: 1, 151: 0.5, 256: 0.5}
_RANGES = (
    (0, 4), (-2, 2), (-4.0, 4.0), (0, 1), (0.1, 0.7), (-3, 0), (1, 1), (0, 1000), (-1e4, 1e4),
    (0, 1e-3), (0.5, 2.5), (0, inf), (1e6, 1e6 + 1),
)  # fmt: skip


def histc(draw: Draw) -> Step:
    shape = draw.shape()
    bins = draw.one_of([0, -1]) if draw.breaks(0.03) else draw.varied(_BINS)
    low, high = (2, 1) if draw.breaks(0.03) else draw.varied(_RANGES)
    kind = draw.varied({"any": 4, "spread": 3, "edges": 2, "crowded": 1})
    if kind == "any" or not prod(shape):
        input = draw.tensor(shape)
    elif kind == "crowded":  # more in one bin than half precision can count one by one
        input = draw.tensor((draw.varied([600, 4200]),), values=("sparse", "constant"))
    else:
        if kind == "edges":  # as when labels are counted
            low = draw.varied([0, -2, 100])
            high = low + max(bins, 1) * draw.varied([1, 1, 3])
        top = int(min(high, 1e4)) + 2
        input = draw.tensor(shape, values=Fill("between", prod(shape), min(int(low), top) - 1, top))
        if draw.sometimes(0.4):
            input = draw.placing(input, (low, high, nan, inf, -inf))
    options = draw.optional(bins=draw.or_extreme(bins))
    if draw.sometimes(0.7):
        options |= {"min": low, "max": high} if low or draw.sometimes(0.7) else {"max": high}
    return passing(draw, input, ("bins", "min", "max"), options)


def bincount(draw: Draw) -> Step:
    shape = draw.one_of([(), (2, 2), (0, 2)]) if draw.breaks(0.04) else draw.shape(1, 1)
    dtype = dtypes.float32 if draw.breaks(0.02) else draw.dtype
    input = draw.indices(shape, 0, draw.varied([4, 1, 2, 10, 128]), dtype)
    if input.numel() and dtype.is_integer and draw.sometimes(0.25):  # one more would wrap
        largest = min(dtype.max, 40_000) if dtype is not dtypes.int64 else 300
        input = draw.placing(input, [largest])
        if dtype.min < 0 and draw.breaks(0.3):
            input = draw.placing(input, [-1, dtype.min, HIGHEST if dtype is dtypes.int64 else -2])
    options: dict[str, Any] = {}
    if draw.chance(0.55):
        sizes = draw.one_of([(input.numel() + 1,), (*shape, 2), ()]) if draw.breaks() else shape
        weighing = draw.varied([dtypes.float32, dtypes.float64, draw.varied(dtypes.REAL)])
        values = SUMMABLE if draw.sometimes(0.4) else None
        options["weights"] = draw.tensor(sizes, weighing, values=values)
    if draw.sometimes(0.5):
        least = -1 if draw.breaks(0.06) else draw.varied([5, 0, 1, 3, 200])
        options["minlength"] = draw.or_extreme(least)
    return passing(draw, input, ("weights", "minlength"), options)


def unique(draw: Draw) -> Step:
    """For unique and unique_consecutive."""
    consecutive, shape = draw.spelling.endswith("consecutive"), draw.shape()
    dim = draw.dim(len(shape)) if draw.chance(0.4) else None
    input = repeating(draw, shape)
    if input.numel() > 1 and draw.sometimes(0.3 if dim is None else 0.6):  # whole slices repeat
        axis = None if dim is None else dim % len(shape)
        count = input.numel() if axis is None else shape[axis]
        picks = Fill("between", draw.varied(range(50)), 0, count // 2 + 1).cells(
            count, dtypes.int64
        )
        picks = np.sort(picks) if consecutive and draw.sometimes(0.6) else picks
        input = draw.with_values(input.values.take(picks, axis).reshape(shape), input.dtype)
    flags = {} if consecutive else {"sorted": draw.sometimes(0.7)}
    flags |= {"return_inverse": draw.sometimes(0.75), "return_counts": draw.sometimes(0.75)}
    options = draw.optional(**flags) | ({} if dim is None else {"dim": dim})
    return passing(draw, input, (*flags, "dim"), options)
