"""Cases for normalisation."""

from collections.abc import Sequence
from dataclasses import replace
from math import prod
from typing import Any

import numpy as np

from torchconform.reference.core.accuracy import accumulator
from torchconform.reference.core.case import Case, Input, Step, call, step
from torchconform.reference.core.dtypes import DType, float32
from torchconform.reference.core.shapes import Shape, replaced
from torchconform.strategies.activation import NON_FLOATS
from torchconform.strategies.core.draw import Draw
from torchconform.strategies.core.forms import with_backward

_ORDINARY = ("uniform", "eighths", "small", "negative")
_VARIANCES = ("positive", "counting", "positive", "sparse")
_EPSILONS = {1e-5: 2, 1e-3: 2, 0.5: 2, 1e-12: 1, 0.0: 0.5}


def layer_norm(draw: Draw) -> Step:
    input, last = _with_last_sizes(draw)
    options = _affine(draw, tuple(last), _parameter_dtype(draw))
    return _calling(draw, input, last, **options, eps=_eps(draw))


def rms_norm(draw: Draw) -> Step:
    input, last = _with_last_sizes(draw)
    if input.dtype.is_floating_point and not draw.smooth and draw.sometimes(0.2):
        # So small that eps counts, or so large that a square overflows float16.
        input = _changed(input, times=draw.varied([2.0**-12, 2.0**-6, 128.0]))
    weight = _affine(draw, tuple(last), draw.dtype)["weight"]
    return _calling(draw, input, last, weight=weight, eps=_eps(draw))


def group_norm(draw: Draw) -> Step:
    shape = draw.shape(0, 1) if draw.breaks(0.02) else _batch_shape(draw)
    channels = prod(shape[1:2])
    divisors = [n for n in range(1, min(channels, 32) + 1) if channels % n == 0]
    groups = draw.one_of([*divisors, channels or 1])
    if len(shape) > 1 and channels <= 4 and draw.chance(0.4):
        groups = draw.one_of([2, 3])
        channels *= groups
        shape = replaced(shape, 1, channels)
    if draw.breaks(0.03):
        groups = draw.varied([channels + 1, 0, -1])
    input, options = _data(draw, shape), _affine(draw, (channels,), _parameter_dtype(draw))
    return _calling(draw, input, groups, **options, eps=_eps(draw))


def batch_norm(draw: Draw) -> Step | Case:
    return _by_channel(draw, _batch_shape(draw), "training")


def instance_norm(draw: Draw) -> Step | Case:
    return _by_channel(draw, _batch_shape(draw, flat=0.3), "use_input_stats")


def _with_last_sizes(draw: Draw) -> tuple[Input, Sequence[int]]:
    shape = draw.shape(min_rank=1)
    last = shape[-draw.one_of([1, *range(1, len(shape) + 1)]) :]
    if draw.breaks():
        last = draw.one_of([replaced(last, 0, last[0] + 1), (), (1, *shape)])
    return _data(draw, shape), list(last) if draw.sometimes(0.3) else last


def _calling(draw: Draw, *args: Any, **options: Any) -> Step:
    if draw.twice or draw.sometimes(0.3):  # second differences need their eps
        return call(*args, *options.values())
    return call(*args, **draw.optional(**options))


def _batch_shape(draw: Draw, flat: float = 3) -> Shape:
    """`flat` is the weight of having no spatial dims."""
    rank = draw.one_of({3: 2, 2: flat, 4: 5, 5: 1.5})
    return draw.shape(rank, rank)


def _by_channel(draw: Draw, shape: Shape, flag: str) -> Step | Case:
    """`flag` is the argument that asks for the input's own statistics."""
    channels, training = shape[1], draw.chance(0.65)
    input, dtype = _data(draw, shape), _parameter_dtype(draw)
    running: list[Input | None] = [None, None]
    if not (draw.sometimes(0.2) if training else draw.breaks(0.04)):
        running = [
            draw.tensor((channels + draw.breaks(0.015),), dtype, values=values, writable=training)
            for values in map(draw.or_any, (_ORDINARY, _VARIANCES))
        ]
    options = _affine(draw, (channels,), dtype) | {
        flag: training,
        "momentum": draw.varied([0.5, 0.1, 0.9, 0.01, 1.0, 0.0]),
        "eps": _eps(draw),
    }
    if draw.twice or draw.sometimes(0.3):  # second differences need their eps
        made = step(draw.spelling, input, *running, *options.values())
    else:
        is_default = training != (flag == "training")
        options = draw.optional(**options) | ({} if is_default else {flag: training})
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
    if kind != "far" or draw.twice or draw.terms or (draw.smooth and draw.sometimes(0.5)):
        return tensor
    # Under a gradient, the model's differences must still see a small step.
    eps = max(tensor.dtype.eps, float32.eps if draw.smooth else 0)
    return _changed(tensor, plus=draw.varied([1, -1, 0.1, 8]) * eps**-0.5)


def _changed(tensor: Input, times: float = 1.0, plus: float = 0.0) -> Input:
    with np.errstate(over="ignore"):
        return replace(tensor, contents=tensor.dtype.round(tensor.cells * times + plus))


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
