"""Cases for functions of one operand."""

from math import prod

import numpy as np

from torchconform.reference.core.case import Step, call
from torchconform.reference.core.promotion import floating
from torchconform.reference.core.shapes import Shape
from torchconform.strategies.core.draw import Draw
from torchconform.strategies.core.operands import AWAY_FROM_ZERO


def any_tensor(draw: Draw) -> Step:
    return call(draw.tensor(draw.shape()))


def nonzero_if_smooth(draw: Draw) -> Step:
    """For functions with a jump or a pole at zero."""
    return call(draw.tensor(draw.shape(), values=AWAY_FROM_ZERO if draw.smooth else None))


def sqrt(draw: Draw) -> Step:
    """Often all inside the domain, which a gradient needs."""
    inside = draw.sometimes(0.8 if draw.smooth else 0.2)
    return call(draw.tensor(draw.shape(), values=("positive", "counting") if inside else None))


def exp(draw: Draw) -> Step:
    """Often across the whole range, from results that vanish to results that overflow."""
    dtype = floating(draw.dtype)
    return _sweeping(draw, np.log(dtype.tiny * dtype.eps) - 1, np.log(dtype.max) + 1)


def sin(draw: Draw) -> Step:
    """Often at multiples of pi, where a careless reduction of the argument shows."""
    return _sweeping(draw, 0, np.pi * draw.varied([1, 12, 6000]))


def cos(draw: Draw) -> Step:
    """Often at the zeros, where a careless reduction of the argument shows."""
    return _sweeping(draw, np.pi / 2, np.pi * draw.varied([1.5, 12.5, 6000.5]))


def log(draw: Draw) -> Step:
    """Often around 1, where the result is small."""
    if draw.smooth or draw.sometimes(0.7):
        return sqrt(draw)
    reach = draw.varied([0.5, 1e-3, 1e-6])
    return _spread(draw, draw.shape(), 1 - reach, 1 + reach)


def saturating(draw: Draw) -> Step:
    """Often from tiny arguments to those whose exponential overflows. Gradients avoid the poles."""
    if draw.smooth and draw.dtype.is_complex:
        return nonzero_if_smooth(draw)
    reach = draw.varied([20, 1e-3, 1, 1.2 * np.log(floating(draw.dtype).max)])
    return _sweeping(draw, reach, -reach)


def _sweeping(draw: Draw, low: float, high: float) -> Step:
    shape = draw.shape()
    if draw.smooth or not draw.sometimes(0.2):
        return call(draw.tensor(shape))
    return _spread(draw, shape, low, high)


def _spread(draw: Draw, shape: Shape, low: float, high: float) -> Step:
    return call(draw.with_values(np.linspace(high, low, prod(shape)).reshape(shape), draw.dtype))
