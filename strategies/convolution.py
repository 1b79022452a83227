"""Cases for convolution and its transpose."""

from math import prod
from typing import Any

from torchconform.reference.core import dtypes
from torchconform.reference.core.case import Input, Step, call
from torchconform.reference.core.shapes import Shape, replaced
from torchconform.reference.core.windows import Axis
from torchconform.strategies.core.arguments import passing
from torchconform.strategies.core.draw import Draw
from torchconform.strategies.core.windows import (
    CHANNELS,
    any_axis,
    each_dim,
    image_shape,
    often_channels_last,
    root,
    window_settings,
)
from torchconform.strategies.reduction import SUMMABLE

_MOST_PRODUCTS, _MOST_SMOOTH_PRODUCTS = 400_000, 60_000
_MOST_IN_VOLUME = 8_000  # elements that the kernels of a 3d convolution span
_DEFAULTS = {"stride": 1, "padding": 0, "dilation": 1}
_INVALID = [("stride", 0), ("dilation", 0), ("groups", 0), ("padding", -1)]

#: The layers of well-known networks, which libraries have special kernels for.
_FAMILIAR = {
    Axis(1, 2, 0): 3.5, Axis(1, 1, 0): 1, Axis(3, 1, 1): 2, Axis(3, 2, 1): 1.5,
    Axis(2, 2, 0): 0.5, Axis(5, 1, 2): 0.5, Axis(7, 2, 3): 0.5, Axis(3, 1, 2, 2): 0.5,
}  # fmt: skip


def conv(draw: Draw, rank: int) -> Step:
    if draw.terms:
        return _long_sum(draw, rank, transposed=False)
    shape, kernel, groups, axes, named = _layer(draw, rank, by_name=True)
    if draw.sometimes(0.02):
        shape, kernel = _emptied(draw, shape, kernel)
    settings = _settings(draw, axes, groups, named)
    if draw.breaks(0.04):
        settings.update([draw.one_of([*_INVALID, ("padding", "all")])])
    elif draw.breaks(0.05):
        wider = replaced(kernel, rank + 1, shape[-1] + 2 * axes[-1].padding + 1)
        kernel = draw.one_of([wider, *_misfits(kernel)])
    input, options = _operands(draw, shape, kernel, kernel[0])
    positions = ("weight", "bias", "stride", "padding", "dilation", "groups")
    return passing(draw, input, positions, options | settings)


def conv_transpose(draw: Draw, rank: int) -> Step:
    """The call that takes a convolution's result back to the shape of its input."""
    if draw.terms:
        return _long_sum(draw, rank, transposed=True)
    image, kernel, groups, axes, _ = _layer(draw, rank, by_name=False)
    counts = [axis.fitting(size) for axis, size in zip(axes, image[-rank:])]
    extra = [size - a.covered(count) for a, size, count in zip(axes, image[-rank:], counts)]
    if draw.sometimes(0.15):  # as much as the dilation allows, or more than anything does
        extra[-1] = max(axes[-1].stride, axes[-1].dilation) - (not draw.breaks(0.2))
    if draw.breaks(0.06):  # the padding takes all that there is of one dim
        dim = draw.varied(range(rank))
        cut = (axes[dim].covered(counts[dim]) + extra[dim] + 1) // 2 + draw.varied([0, 0, 1])
        axes[dim] = axes[dim]._replace(padding=axes[dim].padding + cut)
    shape = (*image[: -rank - 1], kernel[0], *counts) if len(image) > rank else image
    if draw.sometimes(0.02):
        shape, kernel = _emptied(draw, shape, kernel)
    settings = _settings(draw, axes, groups)
    if any(extra) or draw.sometimes(0.5):
        settings["output_padding"] = extra[0] if len(set(extra)) == 1 else tuple(extra)
    filters = kernel[1] * groups
    if draw.breaks(0.04):
        settings.update([draw.one_of([*_INVALID, ("output_padding", -1)])])
    elif draw.breaks(0.04):
        kernel = draw.one_of(_misfits(kernel))
    input, options = _operands(draw, shape, kernel, filters)
    positions = ("weight", "bias", "stride", "padding", "output_padding", "groups", "dilation")
    return passing(draw, input, positions, options | settings)


def _layer(draw: Draw, rank: int, by_name: bool) -> tuple[Shape, Shape, int, list[Axis], str]:
    """The shapes of an input and a weight, the groups, the axes, and any name of the padding."""
    # In float32, two of every three kernels are for the backward pass.
    draw.smooth |= draw.dtype is dtypes.float32 and draw.sometimes(0.25)
    groups, depth, filters = _channels(draw)
    familiar = draw.sometimes(0.65 if draw.smooth and draw.dtype is dtypes.float32 else 0.12)
    axes, named = ([draw.varied(_FAMILIAR)] * rank, "") if familiar else _any_axes(draw, rank)
    named *= by_name
    swamped = not (familiar or named) and draw.sometimes(0.12)
    if swamped:
        axes = _swamping(draw, rank)
        if groups == 1:  # one pixel leaves room for more than a block of channels
            depth = draw.varied([depth, 16, 9, 17])
    spanned = groups * prod(axis.span for axis in axes)
    while rank > 2 and spanned * depth * filters > _MOST_IN_VOLUME and depth * filters > 1:
        depth, filters = (depth // 2, filters) if depth > filters else (depth, filters // 2)
    kernel = (filters * groups, depth, *(axis.kernel for axis in axes))
    most = (_MOST_SMOOTH_PRODUCTS if draw.smooth else _MOST_PRODUCTS) // prod(kernel)
    shape = (_familiar_image if familiar else image_shape)(draw, groups * depth, axes, most)
    return (*shape[:-rank], *[1] * rank) if swamped else shape, kernel, groups, axes, named


def _settings(draw: Draw, axes: list[Axis], groups: int, named: str = "") -> dict[str, Any]:
    settings = window_settings(draw, axes, _DEFAULTS) | ({"padding": named} if named else {})
    return settings | ({"groups": groups} if groups > 1 or draw.sometimes(0.3) else {})


def _misfits(kernel: Shape) -> list[Shape]:
    return [*(replaced(kernel, dim, kernel[dim] + 1) for dim in (0, 1)), kernel[1:]]


def _operands(
    draw: Draw, shape: Shape, kernel: Shape, filters: int
) -> tuple[Input, dict[str, Any]]:
    exact = prod(kernel[1:]) > 15 and (draw.smooth or draw.sometimes(0.45))
    values = SUMMABLE if exact else None
    input = often_channels_last(draw, draw.tensor(shape, values=values))
    dtype = draw.varied(dtypes.ALL) if draw.breaks(0.02) else draw.dtype
    options: dict[str, Any] = {"weight": draw.tensor(kernel, dtype, values=values)}
    if draw.sometimes(0.6):
        options["bias"] = draw.tensor((filters + draw.breaks(0.03),), values=values)
    elif draw.sometimes(0.5):
        options["bias"] = None
    return input, options


def _long_sum(draw: Draw, rank: int, transposed: bool) -> Step:
    """Over the images, the pixels, the channels or the filters."""
    side = root(draw.terms, rank) + 1
    sizes = [(draw.terms, 2, 2, 1), (1, 2, 2, side), (2, draw.terms, 1, 1), (2, 1, draw.terms, 1)]
    batch, depth, filters, side = draw.varied(sizes)
    taps, groups = draw.varied([1, 3]) if depth * filters < 5 else 1, draw.varied([1, 1, 2])
    input = often_channels_last(draw, draw.tensor((batch, depth * groups, *[side] * rank)))
    channels = (depth * groups, filters) if transposed else (filters * groups, depth)
    weight = draw.tensor((*channels, *[taps] * rank))
    return call(input, weight, draw.tensor((filters * groups,)), padding=taps // 2, groups=groups)


def _channels(draw: Draw) -> tuple[int, int, int]:
    """The groups, and the input and output channels of each."""
    kind = draw.one_of({"plain": 6, "grouped": 2, "depthwise": 2})
    if kind == "depthwise":
        return draw.one_of(CHANNELS), 1, draw.one_of({1: 3, 2: 1, 3: 0.5})
    groups = 1 if kind == "plain" else draw.one_of([2, 3, 4])
    return groups, draw.one_of(CHANNELS), draw.one_of(CHANNELS)


def _any_axes(draw: Draw, rank: int) -> tuple[list[Axis], str]:
    """With the name of their padding, if it goes by one."""
    pointwise = draw.chance(0.2)
    axes = each_dim(draw, rank, lambda: any_axis(draw, pointwise))
    named = draw.one_of({"": 7, "same": 2, "valid": 1})
    if named == "same" and not draw.breaks(0.1):
        return [axis._replace(stride=1) for axis in axes], named
    return [axis._replace(padding=0) for axis in axes] if named else axes, named


def _swamping(draw: Draw, rank: int) -> list[Axis]:
    """Windows for a single pixel, whose padding is over half of the longest kernel dim."""
    kernels = [draw.varied([3, 1, 5, 9, 17] if rank < 3 else [3, 1, 5])]
    kernels += [draw.varied({1: 4, 3: 1}) for _ in range(rank - 1)]
    padding = max(kernels) // 2 + draw.varied([1, 2])
    stride = draw.varied({2: 2, padding + 1: 2, 1: 1})  # a long one steps over the pixel
    return [Axis(size, stride, padding) for size in kernels[:: draw.varied({1: 3, -1: 1})]]


def _emptied(draw: Draw, image: Shape, kernel: Shape) -> tuple[Shape, Shape]:
    """Without input channels, or else without filters, taps or pixels."""
    rank = len(kernel) - 2
    if len(image) > rank and draw.sometimes(0.5):
        return replaced(image, len(image) - rank - 1, 0), replaced(kernel, 1, 0)
    if draw.sometimes(0.5):
        return image, replaced(kernel, draw.varied([0, *range(2, rank + 2)]), 0)
    return replaced(image, len(image) - 1 - draw.varied(range(rank)), 0), kernel


def _familiar_image(draw: Draw, channels: int, axes: list[Axis], most: int) -> Shape:
    """A small batch of square images that the stride divides."""
    batch, rank = draw.varied({2: 5, 3: 2, 4: 1, 1: 1}), len(axes)
    side = min(draw.varied([16, 14, 8, 12, 16, 20, 32, 32]), max(root(most // batch, rank), 1))
    return batch, channels, *(min(side, 6 if rank > 2 else side) * axis.stride for axis in axes)
