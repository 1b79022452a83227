"""Cases for trigonometric and hyperbolic functions, and coordinates in the plane."""

from math import pi

from torchconform.reference.core import dtypes
from torchconform.reference.core.case import Step, call
from torchconform.strategies.core.draw import Draw
from torchconform.strategies.core.operands import AWAY_FROM_ZERO, operands
from torchconform.strategies.core.pointwise import NEAR_ZERO, argument


def tan(draw: Draw) -> Step:
    spans, marks = [*NEAR_ZERO, (-20, 20), (0, 2e4)], (0, pi / 2, pi, -1.5 * pi)
    return call(argument(draw, spans, marks=marks, smooth=[(-1.4, 1.4), (1.8, 4.5)]))


def within_one(draw: Draw) -> Step:
    """For functions whose domain is from -1 to 1."""
    spans = [*NEAR_ZERO, (0.99, 1), (-1, -0.99)]
    return call(argument(draw, spans, marks=(1, -1, 0), smooth=[(-0.95, 0.95)]))


def bounded(draw: Draw) -> Step:
    """For functions that are steepest at zero, and level off."""
    return call(argument(draw, [*NEAR_ZERO, (-7, 7), (-30, 30)], marks=(0, 1)))


def atan2(draw: Draw) -> Step:
    heights = AWAY_FROM_ZERO if draw.smooth and draw.sometimes(0.7) else None
    return call(*operands(draw, scalars=0, among=dtypes.REAL, values=(heights, None)))


def hypot(draw: Draw) -> Step:
    return call(*operands(draw, scalars=0, among=dtypes.REAL))


def polar(draw: Draw) -> Step:
    """Mostly with moduli that are not negative, and of one dtype."""
    if draw.breaks(0.03):
        draw.dtype = draw.varied([dtypes.int64, dtypes.complex64])
    among = dtypes.REAL if draw.breaks(0.1) else [draw.dtype]
    moduli = ("positive", "counting", "sparse") if draw.smooth or draw.sometimes(0.6) else None
    return call(*operands(draw, scalars=0, among=among, values=(moduli, None)))
