"""Cases for losses that compare an input with a target, element by element."""

from dataclasses import replace
from typing import Any

import numpy as np

from torchconform.reference.core import dtypes
from torchconform.reference.core.case import Case, Input, Step, call, step
from torchconform.reference.core.fills import Fill
from torchconform.reference.core.shapes import Shape
from torchconform.strategies.activation import logits
from torchconform.strategies.core.draw import Draw
from torchconform.strategies.core.forms import with_backward
from torchconform.strategies.loss import reduction

_THRESHOLDS = [0.5, 1.0, 2, 0.1, 1 / 9, 3.0]


def mse_loss(draw: Draw) -> Step:
    """And `l1_loss`."""
    input, target = _pair(draw)
    options = reduction(draw)
    takes_weight = options in ({"reduction": "none"}, {"reduction": "sum"})
    return call(input, target, **options, **(_weight(draw, input) if takes_weight else {}))


def smooth_l1_loss(draw: Draw) -> Step:
    beta = -1.0 if draw.breaks(0.02) else draw.varied([*_THRESHOLDS, 0.0])
    return call(*_pair(draw), **reduction(draw), **draw.optional(beta=beta))


def huber_loss(draw: Draw) -> Step:
    delta = draw.varied([0.0, -1.0]) if draw.breaks(0.02) else draw.varied(_THRESHOLDS)
    input, target = _pair(draw)
    options = reduction(draw, legacy=False) | draw.optional(delta=delta)
    return call(input, target, **options, **(_weight(draw, input) if draw.sometimes(0.6) else {}))


def _pair(draw: Draw) -> tuple[Input, Input]:
    shape = draw.shape()
    shapes = [shape, draw.broadcastable(shape) if draw.chance(0.4) else shape]
    if draw.sometimes(0.3):
        shapes.reverse()
    values = ("small", "eighths", "uniform") if draw.sometimes(0.4) else None
    dtype = draw.other_dtype(0.12, dtypes.FLOATS if draw.smooth else dtypes.REAL)
    input = draw.tensor(shapes[0], values=values)
    return input, input if draw.sometimes(0.03) else draw.tensor(shapes[1], dtype, values=values)


def _weight(draw: Draw, input: Input) -> dict[str, Input]:
    if not draw.sometimes(0.6 if draw.smooth else 0.25):
        return {}
    shape = (*input.shape, 2) if draw.breaks(0.1) else input.shape
    return {
        "weight": draw.tensor(shape, draw.dtype.real, values=draw.or_any(("positive", "sparse")))
    }


def binary_cross_entropy(draw: Draw) -> Step | Case:
    shape = draw.shape()
    input = _shares(draw, shape, inside=draw.smooth or draw.sometimes(0.5))
    if input.numel() and not draw.smooth and draw.sometimes(0.3):
        dtype = input.dtype
        edges = (0.0, 1.0, -0.0, dtype.tiny, 1e-20, 1e-6, 1 - dtype.eps / 2)
        input = _placing(draw, input, (1.5, -0.5, np.nan) if draw.breaks(0.15) else edges)
    return _binary(draw, input, "weight")


def binary_cross_entropy_with_logits(draw: Draw) -> Step | Case:
    input = logits(draw, draw.shape())
    if draw.smooth and input.numel() and draw.sometimes(0.3):  # where the sigmoid is flat
        input = draw.placing(input, (20.0, -20.0, 100.0, -100.0))
    return _binary(draw, input, "weight", "pos_weight")


def _binary(draw: Draw, input: Input, *names: str) -> Step | Case:
    shape, options = input.shape, reduction(draw)
    target = _shares(draw, (*shape, 1) if draw.breaks(0.03) else shape, inside=draw.sometimes(0.2))
    weights: dict[str, Any] = {
        name: draw.tensor(draw.broadcastable(shape), values=draw.or_any(("positive", "sparse")))
        for name in names
        if draw.chance(0.4)
    }
    positional = [weights.pop("weight")] if "weight" in weights and draw.sometimes(0.3) else []
    made = step(draw.spelling, input, target, *positional, **weights, **options)
    return with_backward(made, draw, constant=(positional, weights)) if draw.smooth else made


def _shares(draw: Draw, shape: Shape, inside: bool) -> Input:
    """Labels or fractions from 0 to 1, or strictly `inside` that range."""
    parts = draw.varied([8, 10, 100] if inside else [1, 1, 8, 10])
    fill = Fill("between", draw.varied(range(99)), int(inside), parts + (not inside))
    tensor = draw.tensor(shape, values=fill)
    return replace(tensor, contents=tensor.dtype.round(tensor.cells / parts))


def _placing(draw: Draw, tensor: Input, options: tuple[float, ...]) -> Input:
    cells = tensor.cells.copy()
    cells[tensor.tensor().positions.flat[draw.varied([0, -1])]] = draw.varied(options)
    return replace(tensor, contents=tensor.dtype.round(cells))


def kl_div(draw: Draw) -> Step:
    shape, log_target = draw.shape(), draw.sometimes(0.4)
    input = draw.tensor(shape, values=draw.or_any(("negative", "uniform", "eighths")))
    if draw.chance(0.1):
        shape = draw.broadcastable(shape)
    if log_target or (not draw.smooth and draw.sometimes(0.15)):
        target = draw.tensor(shape, values=draw.or_any(("negative", "eighths")))
    else:
        target = _shares(draw, shape, inside=draw.sometimes(0.8 if draw.smooth else 0.3))
    options = {"log_target": True} if log_target else draw.optional(log_target=False)
    return call(input, target, **reduction(draw, "batchmean", "batchmean"), **options)
