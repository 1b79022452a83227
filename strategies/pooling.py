"""Cases for pooling."""

from dataclasses import replace
from math import isqrt
from typing import Any

import numpy as np

from torchconform.reference.core.case import Step, call
from torchconform.reference.core.shapes import replaced
from torchconform.strategies.convolution import (
    CHANNELS,
    Axis,
    image_shape,
    often_channels_last,
    window_settings,
)
from torchconform.strategies.core.arguments import passing
from torchconform.strategies.core.draw import Draw
from torchconform.strategies.reduction import SUMMABLE


def max_pool2d(draw: Draw) -> Step:
    if draw.terms and draw.smooth:  # one pixel wins in every window
        count = min(draw.terms, 330)
        return call(
            draw.with_values(np.eye(1, count, count // 2)[None], draw.dtype),
            (1, count),
            1,
            (0, count // 2),
        )
    rank = draw.one_of([2, 5]) if draw.breaks(0.02) else draw.one_of({4: 3, 3: 1})
    shape = draw.shape(rank, rank, least=1)
    if max(shape) < 16:
        shape = (*shape[:-2], shape[-2] + draw.one_of([2, 0, 5]), shape[-1] + draw.one_of([2, 0]))
    if draw.sometimes(0.04):
        shape = replaced(shape, draw.varied([0, 0, *range(rank)]), 0)
    square = draw.chance(0.4)
    sizes = [min(shape[-2:])] if square else shape[-2:]
    windows = [_window(draw, size) for size in sizes]
    settings: dict[str, Any] = {
        name: each[0] if square and not draw.sometimes(0.2) else (each[0], each[-1])
        for name, each in zip(("kernel_size", "stride", "padding", "dilation"), zip(*windows))
    }
    if draw.breaks(0.04):
        wrong = [("kernel_size", 0), ("stride", 0), ("dilation", 0), ("padding", -1)]
        settings.update([draw.one_of([*wrong, ("padding", windows[0][0] // 2 + 1)])])
    settings["ceil_mode"] = draw.sometimes(0.5)
    tensor = draw.tensor(shape)
    if draw.sometimes(0.25):
        made = call(tensor, *settings.values())
    else:
        kernel = settings.pop("kernel_size")
        made = call(tensor, kernel, **draw.optional(**settings))
    if draw.spelling == "F.max_pool2d" and draw.sometimes(0.6):
        return replace(made, kwargs={**made.kwargs, "return_indices": True})
    return made


def _window(draw: Draw, size: int) -> tuple[int, int, int, int]:
    """A kernel size, stride, padding and dilation that mostly fit a dim of this size."""
    kernel = draw.one_of({2: 4, 3: 4, 1: 1, 4: 1, 5: 0.5})
    dilation = draw.varied({1: 5, 2: 3, 3: 1})
    if size < 4 and draw.sometimes(0.1 if draw.smooth else 0.04):
        # It straddles the image, and reads only padding.
        return 2, draw.varied([1, 2]), 1, size + 1
    if not draw.sometimes(0.12):
        kernel = min(kernel, max(size, 1))
        dilation = min(dilation, max((size - 1) // max(kernel - 1, 1), 1))
    stride = draw.varied([1, 2, 3, kernel + 1])
    return kernel, stride, draw.varied(range(kernel // 2 + 1)), dilation


def avg_pool2d(draw: Draw) -> Step:
    if draw.terms:  # a window of so many pixels, or a pixel that is in so many windows
        side = isqrt(min(draw.terms, 330) if draw.smooth else draw.terms) + 1
        input = often_channels_last(draw, draw.tensor((1, draw.varied([1, 2]), side, side)))
        return call(input, side, 1, side // 2 if draw.smooth else 0)
    axes = [_pooling(draw)]
    axes.append(axes[0] if draw.chance(0.4) else _pooling(draw))
    channels, taps = draw.one_of(CHANNELS), axes[0].kernel * axes[1].kernel
    shape = image_shape(
        draw, channels, axes, (6_000 if draw.smooth else 150_000) // (channels * taps)
    )
    if draw.sometimes(0.08):  # the window may overhang the whole image
        shape = replaced(shape, len(shape) - 1, max(axes[1].kernel - 1, 1))
    settings = window_settings(draw, axes, {"kernel": 0, "stride": 0, "padding": 0})
    options = {"kernel_size": settings.pop("kernel")} | draw.optional(
        **settings,
        ceil_mode=draw.sometimes(0.7),
        count_include_pad=draw.sometimes(0.4),
        divisor_override=draw.varied({None: 8, 1: 1, 3: 1, 4: 1, -2: 0.5}),
    )
    if draw.breaks():
        wrong = [("kernel_size", 0), ("stride", 0), ("padding", -1), ("divisor_override", 0)]
        options.update([draw.one_of([*wrong, ("padding", axes[0].kernel // 2 + 1)])])
    values = SUMMABLE if not draw.smooth and draw.sometimes(0.25) else None
    positions = ("kernel_size", "stride", "padding", "ceil_mode", "count_include_pad")
    input = often_channels_last(draw, draw.tensor(shape, values=values))
    return passing(draw, input, (*positions, "divisor_override"), options)


def _pooling(draw: Draw) -> Axis:
    kernel = draw.one_of({2: 4, 3: 5, 1: 1, 4: 1.5, 5: 1, 7: 0.5, 18: 0.3})
    stride = draw.varied([1, 2, 3, kernel, kernel + 1])
    return Axis(kernel, stride, draw.varied([kernel // 2, *range(kernel // 2 + 1)]))
