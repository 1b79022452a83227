"""Cases for fold and F.unfold."""

from math import prod
from typing import Any

from torchconform.reference.core.case import Step, call
from torchconform.reference.core.shapes import Shape, replaced
from torchconform.reference.core.windows import Axis
from torchconform.strategies.core.arguments import passing
from torchconform.strategies.core.draw import Draw
from torchconform.strategies.core.windows import (
    any_axis,
    each_dim,
    image_shape,
    often_channels_last,
    window_settings,
)
from torchconform.strategies.reduction import SUMMABLE

_POSITIONS = ("kernel_size", "dilation", "padding", "stride")
_LONGEST = 330  # windows that meet in one pixel


def unfold(draw: Draw) -> Step:
    if draw.terms:
        count = min(draw.terms, _LONGEST)
        return call(draw.tensor((1, 1, 1, 1)), (1, count), padding=(0, count - 1))
    image, _, settings = _blocks(draw)
    return passing(draw, often_channels_last(draw, draw.tensor(image)), _POSITIONS, settings)


def fold(draw: Draw) -> Step:
    if draw.terms:
        count = min(draw.terms, _LONGEST)
        return call(draw.tensor((1, count, count)), 1, (1, count), padding=(0, count - 1))
    image, axes, settings = _blocks(draw)
    sizes, taps = image[-2:], prod(axis.kernel for axis in axes)
    count = prod(max(axis.fitting(size), 1) for axis, size in zip(axes, sizes))
    shape = (*image[:-3], image[-3] * taps, count) if len(image) > 2 else (count,)
    if draw.breaks():
        dim = draw.one_of(range(len(shape))[-2:])
        shape = replaced(shape, dim, shape[dim] + 1)
    input = draw.tensor(shape, values=SUMMABLE if draw.sometimes(0.3) else None)
    output_size = sizes[0] if sizes[0] == sizes[1] and draw.sometimes(0.5) else sizes
    options = {"output_size": output_size} | settings
    return passing(draw, input, ("output_size", *_POSITIONS), options)


def _blocks(draw: Draw) -> tuple[Shape, list[Axis], dict[str, Any]]:
    axes, channels = each_dim(draw, 2, lambda: any_axis(draw)), draw.size(1)
    most = (3_000 if draw.smooth else 50_000) // (channels * prod(axis.kernel for axis in axes))
    image = image_shape(draw, channels, axes, most)
    settings = window_settings(draw, axes, {"kernel": 0, "dilation": 1, "padding": 0, "stride": 1})
    settings = {"kernel_size": settings.pop("kernel")} | settings
    # These take one number or a pair, but no tuple of one.
    settings = {k: v[0] if isinstance(v, tuple) and len(v) == 1 else v for k, v in settings.items()}
    if draw.breaks():
        too_long = max(size + 2 * axis.padding for axis, size in zip(axes, image[-2:])) + 1
        wrong = [("kernel_size", 0), ("dilation", 0), ("padding", -1), ("stride", 0)]
        settings.update([draw.one_of([*wrong, ("kernel_size", too_long)])])
    elif draw.breaks(0.02):
        image = replaced(image, draw.varied(range(len(image))), 0)
    return image, axes, settings
