"""Cases for the functions of `torch.special`."""

from dataclasses import replace
from math import log, sqrt

import numpy as np

from torchconform.reference.core import dtypes
from torchconform.reference.core.case import Input, Step, call
from torchconform.strategies.core.arguments import spelled
from torchconform.strategies.core.draw import Draw
from torchconform.strategies.core.operands import operands
from torchconform.strategies.core.pointwise import (
    NEAR_ZERO,
    argument,
    overflow_and_underflow,
    overflowing,
)

_ORDERS = {1: 6, 0: 1.5, 2: 3, 3: 2, 4: 1, 7: 1, 12: 0.5, 40: 0.5}


def erfcx(draw: Draw) -> Step:
    """Kernels change their method at -6.1, 50 and 5e7."""
    end = -sqrt(log(overflow_and_underflow(draw)[0]))
    spans = [(-1, 1), (-7, 7), (0, 60), (50, 1e8), (end - 1, end + 1)]
    return call(argument(draw, spans, marks=(0, 50, -6.1, 5e7), smooth=[(-3, 3), (0, 20)]))


def i0(draw: Draw) -> Step:
    """Kernels change their series at 8."""
    spans = [*NEAR_ZERO, (-10, 10), (-40, 40), *overflowing(draw)]
    return call(argument(draw, spans, marks=(0, 8, -8), kinks=(0,), smooth=[(-4, 4), (6, 9)]))


def logit(draw: Draw) -> Step:
    eps = draw.varied({None: 5, 0.125: 2, 1e-6: 2, 0.1: 1, 0.25: 1, 0.0: 0.5, 0.5: 0.5, 0.625: 0.5})
    kinks = (eps, 1 - eps) if eps in (0.125, 0.25) else ()
    spans = [(0, 1), (0, 1), (0.49, 0.51), (0, 1e-5), (0.999, 1), (-1, 2)]
    tensor = argument(draw, spans, marks=(0, 1, 0.5), kinks=kinks, smooth=[(0.02, 0.98)])
    return call(tensor) if eps is None and draw.sometimes(0.8) else spelled(draw, tensor, eps=eps)


def xlogy(draw: Draw) -> Step:
    """Often with zeros in both, as in an entropy."""
    factors = ("small", "sparse") if draw.sometimes(0.4) else None
    inside = ("positive", "positive", "sparse") if draw.smooth or draw.sometimes(0.5) else None
    return call(*operands(draw, scalar_first=True, among=dtypes.REAL, values=(factors, inside)))


def gamma(draw: Draw) -> Step:
    return call(_among_poles(draw))


def polygamma(draw: Draw) -> Step:
    n = -1 if draw.breaks(0.02) else draw.varied([1, 0, 2, 3] if draw.smooth else _ORDERS)
    tensor = _among_poles(draw)
    if n > 1 and tensor.dtype.is_inexact:
        # Torch adds one term for each whole number up to 0, so -1e15 + 0.5 would take months.
        cells = tensor.cells * (-1 if tensor.neg else 1)
        tensor = replace(tensor, contents=np.where(cells < -1000, np.rint(cells), cells), neg=False)
    return call(n, tensor) if draw.spelling.startswith("torch.") else call(tensor, n)


def _among_poles(draw: Draw) -> Input:
    spans = [(0, 3), (0, 12), (-6, 0), (-300, 0), (0, 1e4), (-1e-3, 1e-3)]
    smooth = [(0.25, 8), (1, 30), (-0.75, -0.25), (-3.75, -3.25)]
    return argument(draw, spans, marks=(-1, 0, -2, -300, 1, 2, 10, -0.5), smooth=smooth)
