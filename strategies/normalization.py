"""Cases for normalisation."""

from dataclasses import replace
from math import prod
from typing import Any

import numpy as np

from torchconform.reference.core.accuracy import accumulator
from torchconform.reference.core.case import Case, Input, Step, call, step
from torchconform.reference.core.dtypes import DType
from torchconform.reference.core.shapes import Shape, replaced
from torchconform.strategies.activation import NON_FLOATS
from torchconform.strategies.core.draw import Draw
from torchconform.strategies.core.forms import with_backward

_ORDINARY = ("uniform", "eighths", "small", "negative")
_VARIANCES = ("positive", "counting", "positive", "sparse")
_EPSILONS = {1e-5: 2, 1e-3: 2, 0.5: 2, 1e-12: 1, 0.0: 0.5}


def layer_norm(draw: Draw) -> Step:
    shape = draw.shape(min_rank=1)
    last = shape[-draw.one_of([1, *range(1, len(shape) + 1)]) :]
    if draw.breaks():
        last = draw.one_of([replaced(last, 0, last[0] + 1), (), (1, *shape)])
    input = _data(draw, shape)
    options = _affine(draw, last, _parameter_dtype(draw)) | {"eps": _eps(draw)}
    sizes = list(last) if draw.sometimes(0.3) else last
    if draw.twice or draw.sometimes(0.3):  # second differences need their eps
        return call(input, sizes, *options.values())
    return call(input, sizes, **draw.optional(**options))


def batch_norm(draw: Draw) -> Step | Case:
    rank = draw.one_of({2: 3, 3: 2, 4: 5, 5: 1.5})
    shape = draw.shape(rank, rank)
    channels, training = shape[1], draw.chance(0.65)
    input, dtype = _data(draw, shape), _parameter_dtype(draw)
    running: list[Input | None] = [None, None]
    if not (draw.sometimes(0.2) if training else draw.breaks(0.04)):
        running = [
            draw.tensor((channels + draw.breaks(0.015),), dtype, values=values, writable=training)
            for values in map(draw.or_any, (_ORDINARY, _VARIANCES))
        ]
    options = _affine(draw, (channels,), dtype) | {
        "training": training,
        "momentum": draw.varied([0.5, 0.1, 0.9, 0.01, 1.0, 0.0]),
        "eps": _eps(draw),
    }
    if draw.twice or draw.sometimes(0.3):  # second differences need their eps
        made = step(draw.spelling, input, *running, *options.values())
    else:
        options = draw.optional(**options) | ({"training": True} if training else {})
        made = step(draw.spelling, input, *running, **options)
    return with_backward(made, draw, constant=running) if draw.smooth else Case.of(made)


def _data(draw: Draw, shape: Shape) -> Input:
    """Any values, ordinary ones, or ordinary ones far from 0, where a naive variance cancels."""
    if draw.breaks(0.02):
        return draw.tensor(shape, draw.varied(NON_FLOATS))
    if draw.terms and draw.sometimes(0.5):  # equal rows give a weight's terms one sign
        return draw.with_values(np.indices(shape)[-1] % 3, draw.dtype)
    kind = draw.varied({"ordinary": 4, "any": 3, "far": 3})
    tensor = draw.tensor(shape, values=None if kind == "any" else _ORDINARY)
    if kind != "far" or draw.smooth:
        return tensor
    mean = draw.varied([1, -1, 0.1, 8]) * tensor.dtype.eps**-0.5
    return replace(tensor, contents=tensor.dtype.round(tensor.cells + mean))


def _parameter_dtype(draw: Draw) -> DType:
    return accumulator(draw.dtype) if draw.sometimes(0.35) else draw.dtype


def _affine(draw: Draw, shape: Shape, dtype: DType) -> dict[str, Any]:
    def parameter() -> Input | None:
        sizes = (*shape[:-1], prod(shape[-1:]) + 1) if draw.breaks(0.02) else shape
        values = draw.or_any(_ORDINARY)
        return None if draw.sometimes(0.15) else draw.tensor(sizes, dtype, values=values)

    return {"weight": parameter(), "bias": parameter()}


def _eps(draw: Draw) -> float:
    """Differences are too coarse for the derivative of a tiny deviation's reciprocal."""
    if draw.twice:
        return 0.5
    return draw.varied([0.5, 1e-3, 1e-5]) if draw.smooth else draw.varied(_EPSILONS)
