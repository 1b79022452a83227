"""Cases for tensors that take their dtype and device, and perhaps their shape, from another."""

from typing import Any

from torchconform.reference.core.case import Input, Step, call
from torchconform.reference.core.formats import STRIDED
from torchconform.reference.core.shapes import Shape
from torchconform.strategies.copying import anywhere, cast_source, shape_and_format
from torchconform.strategies.core import layouts
from torchconform.strategies.core.arguments import spelled
from torchconform.strategies.core.draw import Draw
from torchconform.strategies.creation import ndarray, nested, options, perhaps_negative, sized


def lender(draw: Draw, shape: Shape) -> tuple[Input, dict[str, Any]]:
    """A tensor and keywords that between them ask for the case's dtype."""
    chosen = draw.optional(**options(draw, 0.5))
    if draw.sometimes(0.1):
        chosen |= draw.optional(layout=STRIDED, pin_memory=False)
    source = draw.tensor(shape, draw.other_dtype(0.7) if "dtype" in chosen else None)
    return anywhere(draw, draw.tracking(source)), chosen


def like(draw: Draw) -> Step:
    shape, layout = shape_and_format(draw, 0.35)
    source, chosen = lender(draw, shape)
    return call(source, **layout, **chosen)


def full_like(draw: Draw) -> Step:
    made = like(draw)
    return spelled(draw, *made.args, fill_value=_fill_value(draw), keywords=made.kwargs)


def _fill_value(draw: Draw) -> Any:
    return draw.scalar(draw.other_dtype(), awkward=0.4)


def _small_lender(draw: Draw) -> tuple[Input, dict[str, Any]]:
    return lender(draw, draw.varied([(2,), (), (0,), (2, 3, 2, 2)]))


def new_sized(draw: Draw) -> Step:
    """For `new_zeros` and `new_empty`."""
    sizes, (source, chosen) = sized(draw, draw.shape()), _small_lender(draw)
    return call(source, *sizes.args, **sizes.kwargs, **chosen)


def new_ones(draw: Draw) -> Step:
    sizes = sized(draw, draw.shape())
    source = draw.tensor(draw.shape(large=False), draw.other_dtype(0.6))
    source = anywhere(draw, draw.tracking(source))
    return call(source, *sizes.args, **sizes.kwargs, **draw.optional(**options(draw, 0.6)))


def new_full(draw: Draw) -> Step:
    size = draw.varied([tuple, list])(perhaps_negative(draw, draw.shape()))
    source, chosen = _small_lender(draw)
    return spelled(draw, source, size=size, fill_value=_fill_value(draw), keywords=chosen)


def new_empty_strided(draw: Draw) -> Step:
    shape, (source, chosen) = draw.shape(), _small_lender(draw)
    strides = draw.varied(layouts.ANY)(shape, draw.varied(range(3000)))
    strides = (*strides, 1) if draw.breaks() else strides
    size = perhaps_negative(draw, shape)
    return spelled(draw, source, size=size, stride=strides, keywords=chosen)


def new_tensor(draw: Draw) -> Step:
    kind, (source, chosen) = draw.one_of(["python", "tensor", "ndarray"]), _small_lender(draw)
    dtype = draw.other_dtype(0.5)
    if kind == "tensor":
        data = anywhere(draw, draw.tracking(cast_source(draw, draw.shape(), dtype, draw.dtype)))
    elif kind == "ndarray":
        data = ndarray(draw, draw.shape(), dtype)
    else:  # what a list's numbers don't fit is left open
        data = nested(draw, draw.dtype if dtype.is_complex or draw.dtype.is_integer else dtype)
    return call(source, data, **chosen)
