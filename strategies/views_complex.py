"""Cases for views of complex numbers."""

from dataclasses import replace

from torchconform.reference.core import dtypes
from torchconform.reference.core.case import Input, Step, call
from torchconform.reference.core.fills import special_values
from torchconform.reference.core.shapes import Shape
from torchconform.strategies.core.draw import Draw
from torchconform.strategies.core.layouts import span


def any_tensor(draw: Draw) -> Step:
    """For `conj` and `real`, which hand a real tensor back."""
    if draw.sometimes(0.3):
        return call(draw.tensor(draw.shape()))
    return call(_complex(draw, conjugated=0.5))


def imag(draw: Draw) -> Step:
    return call(_real(draw) if draw.breaks() else _complex(draw, conjugated=0.5))


def view_as_real(draw: Draw) -> Step:
    if draw.breaks():
        return call(_real(draw))
    return call(_complex(draw, conjugated=0 if draw.smooth else 0.08))


def _real(draw: Draw) -> Input:
    return draw.tensor(draw.shape(), draw.varied(dtypes.REAL))


def _complex(draw: Draw, conjugated: float) -> Input:
    tensor = draw.tensor(draw.shape(), draw.varied(dtypes.COMPLEX))
    return replace(tensor, conj=draw.sometimes(conjugated), neg=draw.sometimes(0.15))


def view_as_complex(draw: Draw) -> Step:
    shape = draw.shape(max_rank=4)
    if draw.breaks(0.06):
        return call(_pairs(draw, shape, draw.varied(dtypes.ALL)))
    if draw.breaks(0.05):
        return call(draw.tensor(shape))
    if not draw.smooth and draw.sometimes(0.25):  # in any layout, which few can be viewed in
        return call(draw.tensor((*shape, 2)))
    return call(_pairs(draw, shape, draw.dtype))


def _pairs(draw: Draw, shape: Shape, dtype: dtypes.DType) -> Input:
    """Adjacent pairs, themselves in any layout, in a storage that may have a cell to spare."""
    outer = draw.tensor(shape, dtype, values=None if draw.smooth else ("counting", "bits"))
    shape, strides = (*shape, 2), (*(2 * stride for stride in outer.strides), 1)
    size = span(shape, strides) + 4 * outer.offset + draw.varied([0, 1])
    pairs = replace(outer, shape=shape, strides=strides, offset=2 * outer.offset, size=size)
    if pairs.numel() and not draw.smooth and draw.sometimes(0.3):
        pairs = draw.placing(pairs, special_values(dtype))
    return replace(pairs, neg=dtype.is_floating_point and draw.sometimes(0.1))
