"""Cases for vectors that are scaled to unit length."""

from dataclasses import replace
from typing import Any

import numpy as np

from torchconform.reference.core import dtypes
from torchconform.reference.core.case import Case, Input, Step, call
from torchconform.reference.core.dtypes import DType
from torchconform.reference.core.shapes import Shape
from torchconform.strategies.core.arguments import passing
from torchconform.strategies.core.draw import Draw
from torchconform.strategies.core.forms import with_out

_ORDERS = {2.0: 5, 1: 2, np.inf: 1.5, 3.0: 1, 1.5: 0.5}


def normalize(draw: Draw) -> Step | Case:
    shape = draw.shape()
    orders = _ORDERS if draw.smooth else _ORDERS | {0.5: 0.5, 0: 0.3, -1: 0.3}
    dim: Any = draw.dim(len(shape))
    if len(shape) > 1 and draw.chance(0.12):
        dim = draw.one_of([(0, -1), [-2, -1]])
    options = draw.optional(p=draw.varied(orders)) | _options(draw, dim)
    input = _vectors(draw, shape, dtypes.int64 if draw.breaks(0.02) else draw.dtype)
    made = replace(passing(draw, input, ("p", "dim", "eps"), options), function=draw.spelling)
    return with_out(made, draw) if not draw.smooth and draw.sometimes(0.15) else made


def cosine_similarity(draw: Draw) -> Step:
    shape = draw.shape()
    shapes = [shape, draw.broadcastable(shape)]
    if draw.sometimes(0.4):
        shapes.reverse()
    dtype = dtypes.int64 if draw.breaks(0.02) else draw.dtype
    x1 = _vectors(draw, shapes[0], dtype)
    other = draw.varied(dtypes.REAL) if not draw.smooth and draw.sometimes(0.1) else dtype
    x2 = x1 if draw.sometimes(0.05) else _vectors(draw, shapes[1], other)
    options = _options(draw, draw.dim(max(x1.ndim, x2.ndim)))
    if "dim" in options and draw.sometimes(0.4):
        return call(x1, x2, *options.values())
    return call(x1, x2, **options)


def _options(draw: Draw, dim: Any) -> dict[str, Any]:
    """An eps may be so large that it decides."""
    chosen = {"dim": dim} if dim != 1 else draw.optional(dim=1)
    return chosen | ({"eps": draw.varied([1e-3, 0.7, 2.5, 1e-6])} if draw.sometimes(0.4) else {})


def _vectors(draw: Draw, shape: Shape, dtype: DType) -> Input:
    """Any values; or ordinary ones, vectors of zeros, or ones near the default eps."""
    if draw.smooth or not dtype.is_floating_point or draw.sometimes(0.35):
        return draw.tensor(shape, dtype)
    tensor = draw.tensor(shape, dtype, values=("uniform", "eighths", "sparse", "negative"))
    scale = draw.varied({1.0: 6, 1e-4: 1, 1e-8: 1, 1e-12: 1, 300.0: 1})
    return replace(tensor, contents=dtype.round(tensor.cells * scale))
