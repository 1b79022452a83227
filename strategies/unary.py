"""Cases for functions of one operand."""

import numpy as np

from torchconform.reference.core.case import Call, call
from torchconform.reference.core.promotion import floating
from torchconform.strategies.core.draw import Draw


def any_tensor(draw: Draw) -> Call:
    return call(draw.tensor(draw.shape()))


def sqrt(draw: Draw) -> Call:
    """Often all inside the domain, which a gradient needs."""
    inside = draw.sometimes(0.8 if draw.smooth else 0.2)
    return call(draw.tensor(draw.shape(), values=("positive", "counting") if inside else None))


def exp(draw: Draw) -> Call:
    """Often across the whole range, from results that vanish to results that overflow."""
    dtype = floating(draw.dtype)
    return _sweeping(draw, np.log(dtype.tiny * dtype.eps) - 1, np.log(dtype.max) + 1)


def sin(draw: Draw) -> Call:
    """Often at multiples of pi, where a careless reduction of the argument shows."""
    return _sweeping(draw, 0, np.pi * draw.varied([1, 12, 6000]))


def _sweeping(draw: Draw, low: float, high: float) -> Call:
    tensor = draw.tensor(draw.shape())
    if draw.smooth or not draw.sometimes(0.2):
        return call(tensor)
    values = np.linspace(high, low, tensor.numel()).reshape(tensor.shape)
    return call(draw.with_values(values, draw.dtype))
