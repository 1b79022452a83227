"""Cases for rounding and for remainders."""

from math import prod

import numpy as np

from torchconform.reference.core import dtypes
from torchconform.reference.core.case import Input, Step, call
from torchconform.strategies.core.draw import Draw
from torchconform.strategies.core.operands import AWAY_FROM_ZERO
from torchconform.strategies.pointwise_arithmetic import whole_division

_DECIMALS = {1: 4, 2: 4, -1: 4, 0: 2, 3: 2, -2: 2}
_FAR_DECIMALS = (5, -4, 7, 10, 15, -9, 23, 40, -40, 310)


def to_whole(draw: Draw) -> Step:
    return call(_near_steps(draw, 1.0))


def round(draw: Draw) -> Step:
    """Mostly floats with `decimals`, since no other dtype has a kernel for that."""
    if not draw.sometimes(0.6 if draw.dtype.is_floating_point else 0.1):
        return to_whole(draw)
    far = not draw.smooth and draw.sometimes(0.15)
    decimals = draw.varied(_FAR_DECIMALS) if far else draw.varied(_DECIMALS)
    return call(_near_steps(draw, 10.0**-decimals), decimals=decimals)


def _near_steps(draw: Draw, unit: float) -> Input:
    """Often multiples of half the unit and their neighbours, up to where fractions run out."""
    shape, dtype = draw.shape(), draw.dtype
    if draw.smooth:  # away from the steps, where any gradient would pass
        return draw.tensor(shape, values=("uniform", "negative"))
    if not dtype.is_floating_point or draw.sometimes(0.55):
        return draw.tensor(shape)
    count = np.arange(prod(shape)) + draw.varied(range(12))
    start = draw.varied([0, 0, 0, 100, 0.5 / dtype.eps - 1, 1 / dtype.eps, 2**31, 2**63])
    halves = (start + (count // 6 % 16 + 1) / 2) * (-1) ** count
    with np.errstate(all="ignore"):
        values = dtype.round(halves * unit) * (1 + (count % 3 - 1) * 0.6 * dtype.eps)
    return draw.with_values(values.reshape(shape), dtype)


def remainder(draw: Draw) -> Step:
    return _left_over(draw, scalar_first=True)


def fmod(draw: Draw) -> Step:
    return _left_over(draw, scalar_first=False)


def _left_over(draw: Draw, scalar_first: bool) -> Step:
    """A gradient needs quotients that are not whole."""
    values = (("uniform",), AWAY_FROM_ZERO) if draw.smooth else (None, None)
    among = dtypes.ALL if draw.sometimes(0.3) else dtypes.REAL
    return call(*whole_division(draw, scalar_first=scalar_first, values=values, among=among))
