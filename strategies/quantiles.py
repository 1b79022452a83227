"""Cases for elements that are chosen by their rank, or by how often they occur."""

from dataclasses import replace
from math import nan, prod
from typing import Any

import numpy as np

from torchconform.reference.core import dtypes
from torchconform.reference.core.case import Input, Step
from torchconform.reference.core.fills import Fill
from torchconform.reference.core.shapes import Shape
from torchconform.strategies.core.arguments import passing
from torchconform.strategies.core.draw import Draw
from torchconform.strategies.reduction import along
from torchconform.strategies.reduction_minmax import distinct, ranked, sortable

_SHARES = (0.5, 0.0, 1.0, 0.25, 0.75, 0.375, 0.1, 0.9, 0.3, 0.99, 1 / 3, 1e-9)
_INTERPOLATIONS = {"linear": 4, "lower": 1, "higher": 1, "nearest": 2, "midpoint": 2}


def kthvalue(draw: Draw) -> Step:
    input, dim = sortable(draw)
    shape = input.shape or (1,)
    size = shape[dim % len(shape)]
    if draw.breaks():
        k = draw.one_of([size + 1, 0, -1])
    else:
        k = max(min(draw.varied([1, size, 2, (size + 1) // 2, size - 1, 3]), size), 1)
    options = {"k": draw.or_extreme(k)} | _along_or_last(draw, dim)
    return passing(draw, input, ("k", "dim", "keepdim"), options)


def mode(draw: Draw) -> Step:
    shape = draw.shape(large=not draw.smooth)
    options = _along_or_last(draw, draw.dim(len(shape)))
    return passing(draw, repeating(draw, shape), ("dim", "keepdim"), options)


def repeating(draw: Draw, shape: Shape) -> Input:
    """A tensor of few values, at times with NaNs and both zeros among them."""
    if draw.sometimes(0.35):
        return ranked(draw, shape)
    tensor = draw.tensor(shape, values=("small", "sparse", "eighths", "positive"))
    if not (prod(shape) and draw.dtype.is_inexact) or draw.smooth or draw.sometimes(0.5):
        return tensor
    if draw.sometimes(0.5):
        return draw.placing(tensor, (nan, nan, -0.0))
    missing = Fill("between", draw.varied(range(50)), 0, 5).cells(tensor.size, dtypes.int64) == 0
    return replace(tensor, contents=np.where(missing, nan, tensor.cells))


def quantile(draw: Draw) -> Step:
    if draw.chance(0.7):
        input, dim = sortable(draw)
        options = along(draw, dim)
    else:
        shape = draw.shape(large=not draw.smooth)
        input = distinct(draw, shape) if draw.smooth else ranked(draw, shape)
        options = along(draw, None)
    interpolation = "cubic" if draw.breaks(0.02) else draw.varied(_INTERPOLATIONS)
    if interpolation != "linear" or draw.sometimes(0.3):
        options["interpolation"] = interpolation
    return passing(draw, input, ("q", "dim", "keepdim"), {"q": _shares(draw)} | options)


def _shares(draw: Draw) -> Input | float:
    offered = [1.5, -0.1, nan] if draw.breaks(0.04) else _SHARES
    if draw.smooth:  # at either end, q has no derivative
        offered = [share for share in offered if 0.01 < share < 1] + [0.5]
    if not draw.chance(0.55):
        return draw.varied(offered)
    shape = (
        (1, 2) if draw.breaks(0.03) else draw.varied({(): 2, (1,): 2, (3,): 4, (5,): 1, (0,): 0.4})
    )
    shares = [draw.varied(offered) for _ in range(prod(shape))]
    return draw.with_values(np.reshape(shares, shape), draw.dtype)


def _along_or_last(draw: Draw, dim: int) -> dict[str, Any]:
    options = along(draw, dim)
    if dim == -1 and draw.sometimes(0.6):
        del options["dim"]
    return options
