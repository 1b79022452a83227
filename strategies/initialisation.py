"""Cases for filling a tensor with random values."""

from math import sqrt
from typing import Any

from torchconform.reference.core.case import Input, Step, call
from torchconform.strategies.core.arguments import passing
from torchconform.strategies.core.draw import Draw
from torchconform.strategies.random import sample_shape, seeded

_RANGES = [(0, 1), (-1.0, 1.0), (-0.02, 0.02), (2, 5), (-7.5, -7), (0.1, 0.3), (0, 1e4), (3, 3)]
#: Mean, std and the two bounds. The second is what vision transformers use.
_TRUNCATIONS = [
    (0.0, 1.0, -2.0, 2.0), (0.0, 0.02, -2.0, 2.0), (0, 0.02, -0.04, 0.04), (1.0, 0.5, 0.0, 3.0),
    (0.0, 1.0, 1.0, 3.0), (-3, 2, -9, -6), (0.0, 1.0, -0.1, 0.3), (0.5, 3.0, -2.0, 2.0),
]  # fmt: skip
_WEIGHTS = [(70, 90), (300, 20), (16, 40, 3, 3), (64, 3, 7, 7), (20, 30, 5), (8, 12, 3, 4, 5)]
_NONLINEARITIES = {"leaky_relu": 4, "relu": 2, "linear": 1, "tanh": 1, "selu": 1, "conv2d": 0.5}


@seeded
def uniform_(draw: Draw) -> Step:
    a, b = (1.0, -1.0) if draw.breaks(0.03) else draw.varied(_RANGES)
    tensor = _target(draw)
    if draw.sometimes(0.1):
        return call(tensor)
    if draw.spelling.startswith("Tensor"):
        return draw.varied([call(tensor, a, b), call(tensor, a, to=b)])
    return passing(draw, tensor, "ab", {"a": a, "b": b})


@seeded
def normal_(draw: Draw) -> Step:
    std = -1.0 if draw.breaks(0.03) else draw.varied([1.0, 0.02, 0.5, 4, 30.0, 0.0])
    options = draw.optional(mean=draw.varied([0.0, 0, 1.5, -3]), std=std)
    return passing(draw, _target(draw), ("mean", "std"), options)


@seeded
def trunc_normal_(draw: Draw) -> Step:
    names, defaults = ("mean", "std", "a", "b"), _TRUNCATIONS[0]
    given = zip(names, draw.varied(_TRUNCATIONS), defaults)
    options = {name: x for name, x, default in given if x != default or draw.sometimes(0.5)}
    return passing(draw, _target(draw), names, options)


@seeded
def xavier(draw: Draw) -> Step:
    options = draw.optional(gain=draw.varied([sqrt(2), 1, 5 / 3, 0.01, 0.0]))
    return passing(draw, _weight(draw), ("gain",), options)


@seeded
def kaiming(draw: Draw) -> Step:
    options: dict[str, Any] = draw.optional(
        a=draw.varied([sqrt(5), 0, 0.2, 1]),
        mode=draw.varied(["fan_out", "fan_in"]),
        nonlinearity=draw.varied(_NONLINEARITIES),
    )
    if draw.breaks(0.03):
        options |= draw.varied([{"mode": "fan_avg"}, {"nonlinearity": "gelu"}])
    return passing(draw, _weight(draw), ("a", "mode", "nonlinearity"), options)


def _target(draw: Draw) -> Input:
    return _parameter(draw, draw.tensor(sample_shape(draw), values=("counting", "special")))


def _weight(draw: Draw) -> Input:
    if draw.breaks(0.03):
        return draw.tensor(draw.shape(0, 1))
    shape = draw.varied(_WEIGHTS) if draw.sometimes(0.35) else draw.shape(2)
    return _parameter(draw, draw.tensor(shape, values=("counting", "special")))


def _parameter(draw: Draw, tensor: Input) -> Input:
    """An initialiser takes a leaf that requires grad, and a method refuses one."""
    return draw.tracking(tensor, 0.03 if draw.spelling.startswith("Tensor") else 0.3)
