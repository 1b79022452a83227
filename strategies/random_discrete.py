"""Cases for random choices."""

from dataclasses import replace
from typing import Any

import numpy as np

from torchconform.reference.core import dtypes
from torchconform.reference.core.case import Input, Step, call
from torchconform.reference.core.dtypes import DType
from torchconform.reference.core.fills import Fill
from torchconform.reference.core.shapes import Shape
from torchconform.strategies.core.arguments import passing
from torchconform.strategies.core.draw import Draw
from torchconform.strategies.creation import options
from torchconform.strategies.random import sample_shape, seeded

#: Among them the longest that uint8, bfloat16 and float16 can number, and one more.
_LENGTHS = [200, 256, 257, 258, 1000, 2049, 2050, 5000, 40_001]
#: Rows, classes and samples: many rows, many samples, or a vocabulary.
_CHOICES = [(4000, 3, 1), (2000, 5, 2), (1, 4, 8000), (3, 40, 3000), (1, 3000, 2000), (200, 100, 1)]


@seeded
def bernoulli(draw: Draw) -> Step:
    shape = sample_shape(draw)
    if not draw.in_place:
        return call(draw.tracking(_probabilities(draw, shape, draw.dtype), 0.05))
    target = draw.tensor(shape, draw.other_dtype(0.4, dtypes.REAL), values=("counting",))
    p: Any = 1.5 if draw.breaks(0.03) else draw.varied([0.3, 0.9, 0.01, 0, 1.0])
    if draw.chance(0.4):
        p = _probabilities(draw, draw.broadcastable(shape), draw.dtype)
    return passing(draw, target, "p", {} if draw.sometimes(0.1) else {"p": p})


def _probabilities(draw: Draw, shape: Shape, dtype: DType) -> Input:
    """Tenths from 0 to 1, or small ones, which a coarse uniform number would miss or favour."""
    top, scale = draw.varied({(10, 0.1): 4, (1, 1.0): 1, (2, 1e-4): 1, (3, 0.01): 1})
    tensor = draw.tensor(shape, dtype, values=Fill("between", draw.varied(range(50)), 0, top + 1))
    if tensor.numel() and draw.breaks(0.03):
        tensor = draw.placing(tensor, (2e4, -1.0, np.nan))
    return _scaled(tensor, scale)


def _scaled(tensor: Input, scale: float) -> Input:
    return replace(tensor, contents=tensor.dtype.round(tensor.cells * scale))


@seeded
def randperm(draw: Draw) -> Step:
    n = draw.varied(_LENGTHS) if draw.sometimes(0.4) else draw.integer(0, 40)
    n = -1 if draw.breaks(0.03) else n
    return call(n=n, **options(draw)) if draw.sometimes(0.1) else call(n, **options(draw))


@seeded
def multinomial(draw: Draw) -> Step:
    replacement = draw.chance()
    shape = draw.shape(0, 3) if draw.breaks(0.03) else draw.shape(1, 2, least=1, large=False)
    count = draw.integer(1, 6)
    if draw.sometimes(0.3):
        rows, classes, count = draw.varied(_CHOICES)
        shape = (classes,) if rows == 1 else (rows, classes)
    weights = _weights(draw, shape)
    if draw.breaks(0.04):
        count = draw.varied([-1, sum(shape) + 1])
    elif not replacement and weights.ndim and weights.numel():
        count = max(min(count, int(np.count_nonzero(weights.values, axis=-1).min())), 1)
    chosen = {"num_samples": count, "replacement": replacement}
    if not replacement and draw.sometimes(0.5):
        del chosen["replacement"]
    return passing(draw, weights, list(chosen), chosen)


def _weights(draw: Draw, shape: Shape) -> Input:
    """They need not add up to 1, and some are often 0."""
    if draw.breaks(0.02):
        return draw.tensor(shape, dtypes.int64, values=("positive",))
    tensor = draw.tensor(shape, values=("positive", "constant"))
    if tensor.numel() and draw.breaks(0.05):
        return draw.placing(tensor, (-1.0, np.nan, np.inf))
    values = tensor.values * draw.varied({1.0: 3, 2.0**-8: 1, 1000.0: 1})
    if shape and draw.sometimes(0.5):
        pattern = np.array(draw.varied([(0, 1, 1), (1, 0), (1, 8), (4, 1, 0, 0), (0, 0, 1)]))
        values = values * np.resize(pattern, shape[-1])
    elif draw.sometimes(0.5):
        return tensor
    return draw.tracking(draw.with_values(values, draw.dtype), 0.1)


@seeded
def gumbel_softmax(draw: Draw) -> Step:
    shape = draw.shape(1, least=1, large=False)
    dim = draw.dim(len(shape))
    if not draw.smooth and draw.sometimes(0.25):
        shape, dim = draw.varied([((5000, 2), -1), ((3, 4000), 0), ((40, 5, 60), 1)])
    logits = draw.tensor(shape, values=("eighths", "small", "constant", "negative"))
    if not draw.smooth and draw.sometimes(0.2):
        logits = draw.placing(logits, (-np.inf,))
    chosen = draw.optional(tau=draw.varied([0.5, 1, 2.0, 0.1, 5.0]), hard=draw.sometimes(0.4))
    return passing(draw, logits, ("tau", "hard"), chosen | ({} if dim == -1 else {"dim": dim}))
