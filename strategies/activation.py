"""Cases for activation functions."""

from dataclasses import replace

import numpy as np

from torchconform.reference.core import dtypes
from torchconform.reference.core.case import Case, Input, Step, call
from torchconform.reference.core.dtypes import DType
from torchconform.reference.core.shapes import Shape
from torchconform.strategies.comparison import maybe_complex
from torchconform.strategies.core.draw import Draw

NON_FLOATS = [dtype for dtype in dtypes.ALL if not dtype.is_floating_point]


def logits(draw: Draw, shape: Shape, dtype: DType | None = None) -> Input:
    """Any values, or ordinary ones with a few that are masked or that overflow a naive exp."""
    dtype = draw.varied(NON_FLOATS) if draw.breaks(0.03) else dtype or draw.dtype
    if draw.smooth or draw.sometimes(0.4):
        return draw.tensor(shape, dtype)
    tensor = draw.tensor(shape, dtype, values=("uniform", "eighths", "constant", "negative"))
    if tensor.numel() and dtype.is_floating_point and draw.sometimes(0.3):
        return draw.placing(tensor, (-np.inf, 100.0, 1000.0, -1000.0, np.nan))
    return tensor


def softmax(draw: Draw) -> Step | Case:
    shape = draw.shape()
    dim = draw.dim(len(shape))
    if draw.sometimes(0.25):
        source = draw.varied(dtypes.FLOATS if draw.smooth else dtypes.FLOATS + dtypes.REAL)
        tensor, options = logits(draw, shape, source), {"dtype": draw.dtype}
    else:
        tensor, options = logits(draw, shape), {}
    made = call(tensor, dim=dim, **options) if draw.sometimes(0.5) else call(tensor, dim, **options)
    if draw.spelling.startswith("torch.special") and not draw.smooth:  # no out= there
        return Case.of(replace(made, function=draw.spelling))
    return made


def gelu(draw: Draw) -> Step:
    """Often across the whole bend, and out to where both tails are flat."""
    tensor = draw.tensor(draw.shape())
    if not draw.smooth and draw.sometimes(0.25):
        values = np.linspace(-1, 1, tensor.numel()) * draw.varied([3, 6, 15])
        tensor = draw.with_values(values.reshape(tensor.shape), draw.dtype)
    form = "sigmoid" if draw.breaks(0.02) else draw.varied({"none": 1, "tanh": 2})
    return call(tensor, **draw.optional(approximate=form))


def relu(draw: Draw) -> Step:
    maybe_complex(draw)
    options = draw.optional(inplace=draw.sometimes(0.6)) if draw.spelling == "F.relu" else {}
    draw.in_place |= options.get("inplace", False)
    patterns = ("small", "eighths") if draw.smooth else None  # zeros, for the kink
    return call(draw.tensor(draw.shape(), values=patterns), **options)
