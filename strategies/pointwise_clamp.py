"""Cases for clamping."""

from typing import Any

import numpy as np

from torchconform.reference.core import dtypes
from torchconform.reference.core.case import Input, Step, call
from torchconform.strategies.comparison import maybe_complex
from torchconform.strategies.core.draw import Draw


def clamp(draw: Draw) -> Step:
    maybe_complex(draw)
    input = draw.tensor(draw.shape())
    kind = draw.one_of({_number: 3, _tensor: 2})
    kind = _tensor if draw.smooth and draw.sometimes(0.5) else kind  # which has a gradient too
    for name in ("min", "max"):
        if f"clamp_{name}" in draw.spelling:
            bound = kind(draw, input)
            return call(input, **{name: bound}) if draw.sometimes(0.3) else call(input, bound)
    names = () if draw.breaks(0.02) else draw.varied({("min", "max"): 2, ("min",): 1, ("max",): 1})
    bounds: list[Any] = [kind(draw, input) for _ in names]
    if kind is _number and draw.sometimes(0.7):
        bounds.sort(key=float)
    given = dict(zip(names, bounds))
    if draw.sometimes(0.5):
        return call(input, **given)
    return call(input, *bounds) if "min" in given else call(input, None, given.get("max"))


def _number(draw: Draw, input: Input) -> Any:
    """A bound: any scalar, or one of the input's own elements."""
    if input.numel() and draw.sometimes(0.3):
        return input.values.flat[draw.varied([0, -1, input.numel() // 2])].item().real
    if not draw.smooth and draw.sometimes(0.04):
        return np.nan
    return draw.scalar(_bound_dtype(draw), awkward=0.25)


def _tensor(draw: Draw, input: Input) -> Input:
    shape = draw.broadcastable(input.shape)
    if input.numel() < 1000 and draw.sometimes(0.08):
        shape = (2, *(1,) * (input.ndim - len(shape)), *shape)  # the input is broadcast too
    return draw.tensor(shape, _bound_dtype(draw))


def _bound_dtype(draw: Draw) -> dtypes.DType:
    return draw.other_dtype(0.25, dtypes.REAL).real
