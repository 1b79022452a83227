"""Cases for arithmetic on two operands."""

from dataclasses import replace
from typing import Any

import numpy as np

from torchconform.reference.core import dtypes
from torchconform.reference.core.case import Input, Step, call
from torchconform.reference.core.promotion import promote_types
from torchconform.strategies.core.draw import Draw
from torchconform.strategies.core.operands import AWAY_FROM_ZERO, operands, promoted_dtype

_MODEST = ("small", "eighths", "positive")
_EXPONENTS = (2, 3, 0, 1, -1, -2, 0.5, -0.5, 2.0, 3.0, 1.0, 0.0, 4, 5, 1.5, -3)


def scaled_sum(draw: Draw) -> Step:
    a, b = operands(draw, scalar_first=True)
    if draw.spelling.startswith("operator.") or draw.sometimes(0.5):
        return call(a, b)
    dtype = promoted_dtype(a, b)
    if not draw.smooth and draw.sometimes(0.1):
        dtype = draw.varied(dtypes.ALL)
    elif draw.sometimes(0.3):
        dtype = dtypes.int64
    return call(a, b, alpha=draw.scalar(dtype, awkward=0.1))


def mul(draw: Draw) -> Step:
    return call(*operands(draw, scalar_first=True))


def div(draw: Draw) -> Step:
    takes_mode = not draw.spelling.startswith("operator.") and "true" not in draw.spelling
    if not takes_mode or draw.sometimes(0.15):
        return call(*_division(draw))
    mode = draw.varied({None: 2, "trunc": 9, "floor": 9, "round": 0 if draw.smooth else 0.5})
    return call(*(whole_division(draw) if mode else _division(draw)), rounding_mode=mode)


def floor_divide(draw: Draw) -> Step:
    return call(*whole_division(draw))


def _division(draw: Draw, **options: Any) -> tuple[Any, Any]:
    divisors = AWAY_FROM_ZERO if draw.smooth else None
    return operands(draw, **{"scalar_first": True, "values": (None, divisors), **options})


def whole_division(draw: Draw, **options: Any) -> tuple[Any, Any]:
    """Mostly without a zero among integer divisors, since one refuses the whole call."""
    a, b = _division(draw, **options)
    dtype = promoted_dtype(a, b)
    if not draw.smooth and draw.sometimes(0.12):
        return _overflowing(draw, a, b)
    if dtype.is_inexact or not isinstance(b, Input) or draw.sometimes(0.08):
        return a, b
    nonzero = replace(b, contents=np.where(dtype.round(b.cells) == 0, True, b.cells))
    return nonzero if a is b else a, nonzero


def _overflowing(draw: Draw, a: Any, b: Any) -> tuple[Any, Any]:
    """Operands of the same shapes whose quotient is beyond the dtype's range."""
    dtype = draw.dtype
    pair = (dtype.max, dtype.eps) if dtype.is_inexact else (dtype.min, -1)
    a, b = (
        draw.with_values(np.full(x.shape, value), dtype) if isinstance(x, Input) else value
        for x, value in zip((a, b), pair)
    )
    return a, b


def pow(draw: Draw) -> Step:
    modest = draw.smooth or draw.sometimes(0.6)
    bases = ("positive", "positive", "small") if draw.smooth else None
    a, b = operands(
        draw, scalars=0.45, scalar_first=True, values=(bases, _MODEST if modest else None)
    )
    if not isinstance(b, Input) and draw.sometimes(0.6):  # those with kernels of their own
        b = draw.varied(_EXPONENTS)
    if draw.smooth and promoted_dtype(a, b).is_complex:
        return call(_doubled(a), _doubled(b))
    return call(a, b)


def _doubled(operand: Any) -> Any:
    """A complex power magnifies rounding errors by more than the check of gradients allows."""
    if not (isinstance(operand, Input) and operand.dtype.is_inexact):
        return operand
    return replace(operand, dtype=promote_types(operand.dtype, dtypes.float64))
