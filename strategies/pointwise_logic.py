"""Cases for operations on truth values and on bits."""

from dataclasses import replace

from torchconform.reference.core import dtypes
from torchconform.reference.core.case import Input, Step, call
from torchconform.reference.core.fills import Fill
from torchconform.strategies.core.draw import Draw
from torchconform.strategies.core.operands import Patterns, operands, promoted_dtype

INTEGRAL = (*dtypes.INTEGERS, dtypes.bool_)


def logical(draw: Draw) -> Step:
    return call(*operands(draw, scalars=0, values=(_truths(draw), _truths(draw))))


def logical_not(draw: Draw) -> Step:
    return call(draw.tensor(draw.shape(), values=_truths(draw)))


def _truths(draw: Draw) -> Patterns:
    """Mostly with many zeros, in either part of a complex number too."""
    return ("small", "sparse", "special") if draw.sometimes(0.65) else None


def bitwise(draw: Draw) -> Step:
    """Only the operators are documented to take a number first."""
    among = dtypes.ALL if draw.sometimes(0.15) else INTEGRAL
    return call(*operands(draw, scalar_first=draw.spelling.startswith("operator."), among=among))


def bitwise_not(draw: Draw) -> Step:
    return call(draw.tensor(draw.shape(), draw.other_dtype(0.1)))


def shift(draw: Draw) -> Step:
    """Mostly by counts from zero to the dtype's width."""
    among = dtypes.ALL if draw.sometimes(0.15) else INTEGRAL
    bits, count = operands(draw, scalar_first=True, among=among)
    if bits is count or draw.sometimes(0.15):
        return call(bits, count)
    width = 8 * promoted_dtype(bits, count).numpy.itemsize
    if not isinstance(count, Input):
        return call(bits, draw.varied([1, 0, 3, width // 2, width - 2, width - 1, width]))
    counts = Fill("between", draw.varied(range(50)), 0, width + draw.varied([0, 0, 2]))
    return call(bits, replace(count, contents=counts))
