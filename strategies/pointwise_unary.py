"""Cases for functions of one operand."""

from math import prod

import numpy as np

from torchconform.reference.core.case import Step, call
from torchconform.reference.core.promotion import floating
from torchconform.reference.core.shapes import Shape
from torchconform.strategies.core.arguments import passing
from torchconform.strategies.core.draw import Draw
from torchconform.strategies.core.operands import AWAY_FROM_ZERO
from torchconform.strategies.core.pointwise import (
    NEAR_ZERO,
    argument,
    overflow_and_underflow,
    overflowing,
)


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


def logarithm(draw: Draw) -> Step:
    """Also for `rsqrt`: around 1, and at exact powers."""
    spans = [(0.5, 1.5), (1 - 1e-3, 1 + 1e-3), (0, 1e-4), (1, 1e4)]
    return call(argument(draw, spans, marks=(1, 0, 4, 8, 10, 1000), smooth=[(0.1, 8)]))


def log1p(draw: Draw) -> Step:
    return call(argument(draw, [*NEAR_ZERO, (-1, 3)], marks=(0, -1), smooth=[(-0.9, 6)]))


def exponential(draw: Draw) -> Step:
    """For functions that are flat or zero at zero, and grow as `exp` does."""
    return call(argument(draw, [*NEAR_ZERO, (-20, 20), *overflowing(draw)], marks=(0,)))


def exp2(draw: Draw) -> Step:
    ends = np.log2(overflow_and_underflow(draw))
    return call(
        argument(draw, [(-20, 20), *((end - 2, end + 2) for end in ends)], marks=(0, 1, 10))
    )


def nan_to_num(draw: Draw) -> Step:
    """Gradients are checked at the replaced elements too."""
    tensor = draw.tensor(draw.shape())
    if tensor.dtype.is_inexact and tensor.numel() and draw.sometimes(0.7):
        both = [complex(1, np.inf), complex(np.nan, -np.inf)] * (not draw.smooth)
        tensor = draw.placing(tensor, [np.nan, np.inf, -np.inf, *both])
    numbers = [1.0, 0, -2.5, 0.1, 100, None, *([] if draw.smooth else [np.nan, np.inf, -1e9, 1e40])]
    names = ("nan", "posinf", "neginf")
    given = {name: draw.varied(numbers) for name in names if draw.sometimes(0.5)}
    return passing(draw, tensor, names, given)


def _sweeping(draw: Draw, low: float, high: float) -> Step:
    shape = draw.shape()
    if draw.smooth or not draw.sometimes(0.2):
        return call(draw.tensor(shape))
    return _spread(draw, shape, low, high)


def _spread(draw: Draw, shape: Shape, low: float, high: float) -> Step:
    return call(draw.with_values(np.linspace(high, low, prod(shape)).reshape(shape), draw.dtype))
