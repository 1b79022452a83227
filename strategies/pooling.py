"""Cases for pooling."""

from dataclasses import replace
from math import prod
from typing import Any

import numpy as np

from torchconform.reference.core.case import Input, Step, call
from torchconform.reference.core.shapes import replaced
from torchconform.reference.core.windows import Axis
from torchconform.strategies.core.arguments import passing
from torchconform.strategies.core.draw import Draw
from torchconform.strategies.core.windows import (
    CHANNELS,
    each_dim,
    image_shape,
    often_channels_last,
    root,
    window_settings,
)
from torchconform.strategies.reduction import SUMMABLE

_GROWTH = ([2, 0, 5], [2, 0], [1, 0])  # of the pooled dims of a small shape


def max_pool(draw: Draw, rank: int) -> Step:
    if draw.terms and draw.smooth:  # one pixel wins in every window
        count, units = min(draw.terms, 330), (1,) * (rank - 1)
        input = draw.with_values(np.eye(1, count, count // 2).reshape(1, *units, -1), draw.dtype)
        return call(input, (*units, count), 1, (*[0] * (rank - 1), count // 2))
    ndim = rank + (draw.one_of([0, 3]) if draw.breaks(0.02) else draw.one_of({2: 3, 1: 1}))
    shape = draw.shape(ndim, ndim, least=1)
    if max(shape) < 16:
        shape = (*shape[:-rank], *(n + draw.one_of(by) for n, by in zip(shape[-rank:], _GROWTH)))
    if draw.sometimes(0.04):
        shape = replaced(shape, draw.varied([0, 0, *range(ndim)]), 0)
    square = draw.chance(0.4)
    sizes = [min(shape[-rank:])] if square else shape[-rank:]
    windows = [_window(draw, size) for size in sizes]
    settings: dict[str, Any] = {
        name: each[0] if square and not draw.sometimes(0.2) else (each * rank)[:rank]
        for name, each in zip(("kernel_size", "stride", "padding", "dilation"), zip(*windows))
    }
    if draw.breaks(0.04):
        wrong = [("kernel_size", 0), ("stride", 0), ("dilation", 0), ("padding", -1)]
        settings.update([draw.one_of([*wrong, ("padding", windows[0][0] // 2 + 1)])])
    settings["ceil_mode"] = draw.sometimes(0.5)
    tensor = _maybe_lowest(draw, often_channels_last(draw, draw.tensor(shape)))
    if draw.sometimes(0.25):
        made = call(tensor, *settings.values())
    else:
        kernel = settings.pop("kernel_size")
        made = call(tensor, kernel, **draw.optional(**settings))
    if draw.spelling.startswith("F.") and draw.sometimes(0.6):
        return replace(made, kwargs={**made.kwargs, "return_indices": True})
    return made


def _maybe_lowest(draw: Draw, tensor: Input) -> Input:
    """Now and then nearly all is masked out, so that no element beats a kernel's first guess."""
    if draw.smooth or not draw.sometimes(0.06):
        return tensor
    lowest = -np.inf if tensor.dtype.is_inexact else tensor.dtype.min
    cells = np.where(np.arange(tensor.size) % 29 == 3, tensor.cells, lowest)
    return replace(tensor, contents=tensor.dtype.round(cells), neg=False)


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


def avg_pool(draw: Draw, rank: int) -> Step:
    if draw.terms:  # a window of so many pixels, or a pixel that is in so many windows
        side = root(min(draw.terms, 330) if draw.smooth else draw.terms, rank) + 1
        input = often_channels_last(draw, draw.tensor((1, draw.varied([1, 2]), *[side] * rank)))
        return call(input, side, 1, side // 2 if draw.smooth else 0)
    axes = each_dim(draw, rank, lambda: _pooling(draw, 18 if rank < 3 else 6), alike=0.4)
    channels, taps = draw.one_of(CHANNELS), prod(axis.kernel for axis in axes)
    shape = image_shape(
        draw, channels, axes, (6_000 if draw.smooth else 150_000) // (channels * taps)
    )
    if draw.sometimes(0.08):  # the window may overhang the whole image
        shape = replaced(shape, len(shape) - 1, max(axes[-1].kernel - 1, 1))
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
    if rank == 1:
        options.pop("divisor_override", None)
    values = SUMMABLE if not draw.smooth and draw.sometimes(0.25) else None
    positions = ("kernel_size", "stride", "padding", "ceil_mode", "count_include_pad")
    input = often_channels_last(draw, draw.tensor(shape, values=values))
    return passing(draw, input, (*positions, "divisor_override"), options)


def _pooling(draw: Draw, longest: int) -> Axis:
    kernel = draw.one_of({2: 4, 3: 5, 1: 1, 4: 1.5, 5: 1, 7: 0.5, longest: 0.3})
    stride = draw.varied([1, 2, 3, kernel, kernel + 1])
    return Axis(kernel, stride, draw.varied([kernel // 2, *range(kernel // 2 + 1)]))


def adaptive_avg_pool(draw: Draw, rank: int) -> Step:
    """Mostly to fewer elements, in windows that divide a dim or overlap; and to one, or to more."""
    if draw.terms:  # a window of so many pixels, or a pixel that is in so many windows
        side = root(draw.terms, rank) + 1
        size, count = draw.varied([(1, side), (side, 1)] if draw.smooth else [(side, 1)])
        shape = (1, draw.varied([1, 2]), size * draw.varied([2, 1]), *[size] * (rank - 1))
        input = often_channels_last(draw, draw.tensor(shape))
        return call(input, (count * shape[2] // size, *[count] * (rank - 1)))
    axes = each_dim(draw, rank, lambda: Axis(1, draw.varied([1, 2, 3]), 0))
    channels = draw.one_of(CHANNELS)
    shape = image_shape(draw, channels, axes, (800 if draw.smooth else 25_000) // channels)
    counts: list[int | None] = [_pooled(draw, size) for size in shape[-rank:]]
    if draw.sometimes(0.2):
        counts = [draw.varied([1, 1, 2, 3])] * rank
    dim = draw.varied(range(rank))
    if draw.breaks(0.05):
        counts = draw.one_of([[*counts[1:], -1], [*counts, 1], [*counts[1:], 0]])
    elif rank > 1 and draw.sometimes(0.1):
        counts[dim] = None
    if not draw.smooth and draw.sometimes(0.02):
        shape = replaced(shape, len(shape) - 1 - dim, 0)
    is_one = counts == [counts[0] or 0] * rank and draw.sometimes(0.6)
    values = SUMMABLE if not draw.smooth and draw.sometimes(0.2) else None
    input = often_channels_last(draw, draw.tensor(shape, values=values))
    wanted = counts[0] if is_one else draw.varied([tuple, list])(counts)
    return passing(draw, input, ["output_size"], {"output_size": wanted})


def adaptive_max_pool(draw: Draw, rank: int) -> Step:
    made = adaptive_avg_pool(draw, rank)
    args = (_maybe_lowest(draw, made.args[0]), *made.args[1:])
    return call(*args, **made.kwargs, **draw.optional(return_indices=draw.sometimes(0.8)))


def _pooled(draw: Draw, size: int) -> int:
    counts = [size // 2, 1, size - 1, size, size // 3, size * 2 // 3, min(size, 7), size + 1]
    return max(draw.varied([*counts, min(2 * size + 1, size + 8)]), 1)
