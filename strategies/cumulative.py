"""Cases for running sums, products and extremes, and for differences."""

from dataclasses import replace
from math import inf, nan
from typing import Any

import numpy as np

from torchconform.reference.core.case import Input, Step
from torchconform.reference.core.fills import Fill
from torchconform.reference.core.shapes import Shape, replaced
from torchconform.strategies.core.arguments import passing
from torchconform.strategies.core.draw import Draw
from torchconform.strategies.reduction import addends, casting, factors
from torchconform.strategies.reduction_minmax import ranked


def cumsum(draw: Draw) -> Step:
    shape, dim = _scanning(draw)
    return _totalling(draw, addends(draw, shape), dim)


def cumprod(draw: Draw) -> Step:
    shape, dim = _scanning(draw)
    return _totalling(draw, factors(draw, shape, dim), dim)


def record(draw: Draw) -> Step:
    """For cummax and cummin."""
    shape, dim = _scanning(draw)
    return passing(draw, ranked(draw, shape), ("dim",), {"dim": dim})


def logcumsumexp(draw: Draw) -> Step:
    shape, dim = _scanning(draw)
    input = draw.tensor(shape)
    kind = draw.varied({"plain": 4, "far": 2, "masked": 0 if draw.smooth else 2})
    if kind == "far" and input.numel():  # where exp overflows or underflows
        low = draw.varied([-12, 9] if draw.smooth else [-1000, 1000, 86, -110, 9, 708])
        input = replace(input, contents=Fill("between", input.size, low, low + 5))
        if not draw.smooth and draw.sometimes(0.5):
            input = draw.placing(input, (-inf, 0.0, inf, nan))
    elif kind == "masked":  # runs of one infinity, whose difference is NaN
        cells = Fill("sparse", input.size).cells(input.size, input.dtype)
        input = replace(input, contents=np.where(cells == 0, draw.varied([-inf, -inf, inf]), cells))
    if input.dtype.is_complex and (draw.smooth or draw.sometimes(0.85)):
        phases = Fill("eighths", input.size).cells(input.size, input.dtype.real) / 4
        input = replace(input, contents=input.cells.real + 1j * phases)
    return passing(draw, input, ("dim",), {"dim": dim})


def diff(draw: Draw) -> Step:
    shape = draw.shape(min_rank=0 if draw.breaks(0.03) else 1)
    input, dim = draw.tensor(shape), draw.dim(len(shape))
    n = -1 if draw.breaks(0.02) else draw.varied({1: 6, 2: 3, 3: 1.5, 0: 0.7, 5: 1})
    options: dict[str, Any] = {"n": n, "dim": dim}
    for name, default in (("n", 1), ("dim", -1)):
        if options[name] == default and draw.sometimes(0.6):
            del options[name]
    for end in ("prepend", "append"):
        if shape and draw.chance(0.3):
            sizes = replaced(shape, dim % len(shape), draw.size() if input.numel() < 999 else 1)
            if draw.breaks(0.08):
                sizes = draw.one_of([(*sizes, 1), sizes[1:], tuple(size + 1 for size in sizes)])
            options[end] = draw.tensor(sizes, draw.other_dtype(0.0 if draw.smooth else 0.2))
    return passing(draw, input, ("n", "dim", "prepend", "append"), options)


def _scanning(draw: Draw) -> tuple[Shape, int]:
    """A shape and a dim. With nothing to scan, a kernel may return before it checks the dim."""
    shape = draw.shape()
    rank = max(len(shape), 1)
    if (not shape or 0 in shape) and draw.breaks(0.25):
        return shape, draw.one_of([rank, -rank - 1])
    if max(shape, default=0) > 15 and draw.sometimes(0.5):
        return shape, shape.index(max(shape))
    return shape, draw.dim(len(shape))


def _totalling(draw: Draw, input: Input, dim: int) -> Step:
    options = casting(draw)
    if options and draw.in_place:
        options["dtype"] = input.dtype
    return passing(draw, input, ("dim",), {"dim": dim} | options)
