"""Cases for running sums, products and extremes."""

from torchconform.reference.core.case import Input, Step
from torchconform.reference.core.shapes import Shape
from torchconform.strategies.core.arguments import passing
from torchconform.strategies.core.draw import Draw
from torchconform.strategies.reduction import addends, casting, factors
from torchconform.strategies.reduction_minmax import ranked


def cumsum(draw: Draw) -> Step:
    shape, dim = _scanning(draw)
    return _totalling(draw, addends(draw, shape), dim)


def cumprod(draw: Draw) -> Step:
    shape, dim = _scanning(draw)
    return _totalling(draw, factors(draw, shape, dim), dim)


def record(draw: Draw) -> Step:
    """For cummax and cummin."""
    shape, dim = _scanning(draw)
    return passing(draw, ranked(draw, shape), ("dim",), {"dim": dim})


def _scanning(draw: Draw) -> tuple[Shape, int]:
    """A shape and a dim. With nothing to scan, a kernel may return before it checks the dim."""
    shape = draw.shape()
    rank = max(len(shape), 1)
    if (not shape or 0 in shape) and draw.breaks(0.25):
        return shape, draw.one_of([rank, -rank - 1])
    if max(shape, default=0) > 15 and draw.sometimes(0.5):
        return shape, shape.index(max(shape))
    return shape, draw.dim(len(shape))


def _totalling(draw: Draw, input: Input, dim: int) -> Step:
    options = casting(draw)
    if options and draw.in_place:
        options["dtype"] = input.dtype
    return passing(draw, input, ("dim",), {"dim": dim} | options)
