"""Cases for functions of two operands, other than plain arithmetic and geometry."""

from torchconform.reference.core import dtypes
from torchconform.reference.core.case import Step, call
from torchconform.reference.core.fills import Fill
from torchconform.strategies.core.draw import Draw
from torchconform.strategies.core.operands import operands, promoted_dtype
from torchconform.strategies.core.pointwise import argument


def rsub(draw: Draw) -> Step:
    a, b = operands(draw, scalars=0.7)
    if draw.spelling != "torch.rsub" or draw.sometimes(0.5):
        return call(a, b)
    return call(a, b, alpha=draw.scalar(promoted_dtype(a, b), awkward=0))


def copysign(draw: Draw) -> Step:
    return call(*operands(draw, among=dtypes.REAL))


def ldexp(draw: Draw) -> Step:
    """Mostly whole exponents, out to where the power alone would overflow."""
    if draw.sometimes(0.35):
        return call(*operands(draw, scalars=0, among=dtypes.REAL))
    mantissas = draw.tensor(draw.shape())
    reach = draw.varied([4, 9] if draw.smooth else [4, 30, 160, 1100])
    exponents = Fill("between", draw.varied(range(100)), -reach, reach)
    dtype = draw.varied(dtypes.INTEGERS[:4] if draw.smooth else dtypes.INTEGERS)
    values = None if not draw.smooth and draw.sometimes(0.1) else exponents
    return call(mantissas, draw.tensor(draw.broadcastable(mantissas.shape), dtype, values=values))


def logaddexp(draw: Draw) -> Step:
    """Often logarithms of probabilities, or so far apart that an exponential would overflow."""
    if draw.sometimes(0.6):
        return call(*operands(draw, scalars=0, among=dtypes.REAL))
    shape, spans = draw.shape(), [(-2, 0), (-30, 30), (-900, 900)]
    shapes = (shape, draw.broadcastable(shape))
    return call(*(argument(draw, spans, smooth=spans, shape=each) for each in shapes))
