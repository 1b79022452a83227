"""Cases for activation functions that work element by element."""

from collections.abc import Callable, Mapping, Sequence
from inspect import signature
from math import inf
from typing import Any

from torchconform.reference.core.case import Step, call
from torchconform.reference.core.semantics import built_in_models
from torchconform.reference.core.shapes import replaced
from torchconform.strategies.core.arguments import passing, spelled
from torchconform.strategies.core.draw import Draw
from torchconform.strategies.core.forms import Strategy
from torchconform.strategies.core.pointwise import NEAR_ZERO, argument, overflowing

#: The functions that take `inplace=`.
SWITCHED = (
    *("F.silu", "F.mish", "F.elu", "F.celu", "F.selu", "F.leaky_relu", "F.threshold"),
    *("F.hardtanh", "F.relu6", "F.hardsigmoid", "F.hardswish"),
)
_SLOPES = (0.2, 0.01, 0.5, 0.0, 1, 2.0, -0.5)
_WIDTHS = (0.5, 1, 2.0, 0.0, 0.3, 0.25)
_SMOOTH = ((-4, 4), (-7, 7), (-30, 30), (-900, 900))


def activation(
    kinks: Callable[..., Sequence[float]] = lambda *_: (0,),
    invalid: Mapping[str, float] | None = None,
    **parameters: Sequence[float],
) -> Strategy:
    """Calls with some of these parameters, in the model's order. `kinks` is given them all."""

    def strategy(draw: Draw) -> Step:
        model = signature(built_in_models()[draw.spelling].function).parameters
        usual = {name: model[name].default for name in parameters}
        given: dict[str, Any] = {
            name: draw.varied(options)
            for name, options in parameters.items()
            if usual[name] is model[name].empty or draw.sometimes(0.7)
        }
        if invalid and draw.breaks():
            given |= invalid
        if draw.spelling in SWITCHED and draw.sometimes(0.45):
            given["inplace"] = draw.in_place = draw.sometimes(0.75)
        points = kinks(*(given.get(name, usual[name]) for name in parameters))
        spans = [*NEAR_ZERO, (-7, 7), (-30, 30), (-900, 900), *overflowing(draw)]
        finite = [point for point in points if abs(point) < inf]
        return passing(
            draw, argument(draw, spans, kinks=finite, smooth=_SMOOTH), list(parameters), given
        )

    return strategy


plain = activation()
softplus = activation(
    lambda beta, threshold: (threshold / beta, 0),
    beta=(2, 1, 0.5, 10.0, 0.1, -1.0, 100),
    threshold=(20, 1, 5.0, 0, 100, 1000.0),
)
elu = activation(alpha=(0.5, 1.0, 2, 0.1, 0.0, -1.0))
celu = activation(alpha=(0.5, 1.0, 2, 0.1, 1.5, -2.0))
leaky_relu = activation(negative_slope=_SLOPES)
hardtanh = activation(
    lambda *bounds: bounds, min_val=(-2, 0.0, -0.5, -0.1, 1, -inf), max_val=(2, 1.0, 6, 1.3, inf)
)
relu6 = activation(lambda: (0, 6))
hard = activation(lambda: (-3, 3))
threshold = activation(
    lambda threshold, _: (threshold,), threshold=(1, 0, -2, 0.5, 0.1), value=(0, 20, 1, -1.5, 0.1)
)
hardshrink = activation(lambda lambd: (lambd, -lambd), lambd=(*_WIDTHS, -1.0))
softshrink = activation(lambda lambd: (lambd, -lambd), {"lambd": -0.5}, lambd=_WIDTHS)


def prelu(draw: Draw) -> Step:
    """In a long sum every element is negative, so that it adds to the weight's gradient."""
    shape = draw.shape()
    if draw.terms:
        input = draw.with_values(-draw.tensor(shape).values, draw.dtype)
    else:
        input = argument(draw, [(-7, 7)], kinks=(0,), smooth=[(-4, 4)], shape=shape)
    channels = shape[1] if len(shape) > 1 else 1
    sizes = draw.one_of([(channels,), (channels,), (1,), ()])
    if draw.breaks():
        sizes = draw.one_of([(channels + 2,), (channels, 2)])
    slopes = draw.or_any(("uniform", "eighths"))
    return spelled(draw, input, weight=draw.tensor(sizes, values=slopes))


def glu(draw: Draw) -> Step:
    shape = () if draw.breaks(0.02) else draw.shape(min_rank=1)
    dim = draw.dim(len(shape)) if draw.chance(0.7) else None
    if shape:
        along = (-1 if dim is None else dim) % len(shape)
        size = shape[along] * 2 if shape[along] < 200 else shape[along] // 2 * 2
        shape = replaced(shape, along, size + draw.breaks())
    spans = [(-7, 7), (-30, 30), *overflowing(draw)]
    tensor = argument(draw, spans, smooth=_SMOOTH[:3], shape=shape)
    return call(tensor) if dim is None else spelled(draw, tensor, dim=dim)
