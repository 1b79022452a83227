"""Cases for arithmetic on three tensors."""

from typing import Any

from torchconform.reference.core import dtypes
from torchconform.reference.core.case import Input, Step, call
from torchconform.reference.core.dtypes import DType
from torchconform.reference.core.shapes import Shape
from torchconform.strategies.core.draw import Draw
from torchconform.strategies.core.operands import AWAY_FROM_ZERO, Patterns, operands, promoted_dtype

_WEIGHTS = (0.25, 0.75, 0.5, 0.0, 1.0, 0.999, 1e-3, 0.49999)


def lerp(draw: Draw) -> Step:
    """Mostly in one dtype, and with weights on both sides of a half, where kernels switch ends."""
    among = dtypes.ALL if draw.sometimes(0.1) else (draw.dtype,)
    start, end = operands(draw, scalars=0, among=among)
    weight: Any
    if draw.sometimes(0.5):
        weight = _third(draw, start, end, draw.other_dtype(0.06), _fractions(draw))
    else:
        weight = draw.varied(_WEIGHTS) if draw.sometimes(0.5) else _factor(draw, draw.dtype)
    return call(start, end, weight=weight) if draw.sometimes(0.2) else call(start, end, weight)


def _fractions(draw: Draw) -> Patterns:
    return ("eighths",) if draw.sometimes(0.4) else None


def addcmul(draw: Draw) -> Step:
    return _scaled(draw, None)


def addcdiv(draw: Draw) -> Step:
    return _scaled(draw, AWAY_FROM_ZERO if draw.smooth else None)


def _scaled(draw: Draw, last: Patterns) -> Step:
    a, b = operands(draw, scalars=0)
    c = _third(draw, a, b, draw.other_dtype(0.2), last)
    if last is None and draw.sometimes(0.12):  # as optimisers square a gradient
        c = draw.varied([b, a])
    if draw.sometimes(0.3):
        return call(a, b, c)
    return call(a, b, c, value=_factor(draw, promoted_dtype(a, b, c)))


def _third(draw: Draw, a: Input, b: Input, dtype: DType, values: Patterns) -> Input:
    """A tensor that broadcasts to one of the two, or that makes the result larger than both."""
    shape: Shape = max(a.shape, b.shape, key=len)
    grows = len(shape) < 5 and a.numel() * b.numel() < 10_000 and draw.chance(0.1)
    shape = (draw.size(), *shape) if grows else draw.broadcastable(shape)
    return draw.tensor(shape, dtype, values=values)


def _factor(draw: Draw, dtype: DType) -> Any:
    if not draw.smooth and draw.sometimes(0.08):
        dtype = draw.varied(dtypes.ALL)
    elif draw.sometimes(0.2):
        dtype = dtypes.int64
    return draw.scalar(dtype, awkward=0.12)
