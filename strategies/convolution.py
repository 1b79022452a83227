"""Cases for convolution."""

from dataclasses import replace
from math import isqrt, prod
from typing import Any, NamedTuple

from torchconform.reference.core import dtypes
from torchconform.reference.core.case import Input, Step, call
from torchconform.reference.core.shapes import Shape, replaced
from torchconform.strategies.core import layouts
from torchconform.strategies.core.arguments import passing
from torchconform.strategies.core.draw import Draw
from torchconform.strategies.reduction import SUMMABLE

# On both sides of the blocks of 8 and 16 channels that oneDNN works in.
CHANNELS = {2: 4, 1: 3, 3: 5, 4: 2, 7: 1, 8: 1.5, 9: 1, 15: 0.5, 16: 1, 17: 1, 33: 0.4}
_LARGE_IMAGE = 20_480  # elements above which even a single image goes to oneDNN
_MOST_PRODUCTS, _MOST_SMOOTH_PRODUCTS = 400_000, 60_000


class Axis(NamedTuple):
    """How windows slide along the rows, or along the columns."""

    kernel: int
    stride: int
    padding: int
    dilation: int = 1

    def size(self, draw: Draw, windows: int) -> int:
        """A size that has room for so many windows, and for a part of one more."""
        span = self.dilation * (self.kernel - 1) + 1
        spare = draw.varied([self.stride - 1, *range(self.stride)])
        return max(span - 2 * self.padding + self.stride * (windows - 1) + spare, 1)


#: The layers of well-known networks, which libraries have special kernels for.
_FAMILIAR = {
    Axis(1, 2, 0): 3.5, Axis(1, 1, 0): 1, Axis(3, 1, 1): 2, Axis(3, 2, 1): 1.5,
    Axis(2, 2, 0): 0.5, Axis(5, 1, 2): 0.5, Axis(7, 2, 3): 0.5, Axis(3, 1, 2, 2): 0.5,
}  # fmt: skip


def conv2d(draw: Draw) -> Step:
    if draw.terms:
        return _long_sum(draw)
    # In float32, two of every three kernels are for the backward pass.
    draw.smooth |= draw.dtype is dtypes.float32 and draw.sometimes(0.25)
    groups, depth, filters = _channels(draw)
    familiar = draw.sometimes(0.65 if draw.smooth and draw.dtype is dtypes.float32 else 0.12)
    axes, named = ([draw.varied(_FAMILIAR)] * 2, "") if familiar else _any_axes(draw)
    swamped = not (familiar or named) and draw.sometimes(0.12)
    if swamped:
        axes = _swamping(draw)
        if groups == 1:  # one pixel leaves room for more than a block of channels
            depth = draw.varied([depth, 16, 9, 17])
    kernel: Shape = (filters * groups, depth, axes[0].kernel, axes[1].kernel)
    most = (_MOST_SMOOTH_PRODUCTS if draw.smooth else _MOST_PRODUCTS) // prod(kernel)
    shape = (_familiar_image if familiar else image_shape)(draw, groups * depth, axes, most)
    if swamped:
        shape = (*shape[:-2], 1, 1)
    if draw.sometimes(0.02):
        shape, kernel = _emptied(draw, shape, kernel)
    settings = window_settings(draw, axes, {"stride": 1, "padding": 0, "dilation": 1})
    settings |= {"padding": named} if named else {}
    settings |= {"groups": groups} if groups > 1 or draw.sometimes(0.3) else {}
    if draw.breaks(0.04):
        wrong = [("stride", 0), ("dilation", 0), ("groups", 0), ("padding", -1), ("padding", "all")]
        settings.update([draw.one_of(wrong)])
    elif draw.breaks(0.05):
        wider = replaced(kernel, 3, shape[-1] + 2 * axes[1].padding + 1)
        misfits = [replaced(kernel, dim, kernel[dim] + 1) for dim in (0, 1)]
        kernel = draw.one_of([wider, *misfits, kernel[1:]])
    exact = prod(kernel[1:]) > 15 and (draw.smooth or draw.sometimes(0.45))
    values = SUMMABLE if exact else None
    input = often_channels_last(draw, draw.tensor(shape, values=values))
    dtype = draw.varied(dtypes.ALL) if draw.breaks(0.02) else draw.dtype
    options: dict[str, Any] = {"weight": draw.tensor(kernel, dtype, values=values)}
    if draw.sometimes(0.6):
        options["bias"] = draw.tensor((kernel[0] + draw.breaks(0.03),), values=values)
    elif draw.sometimes(0.5):
        options["bias"] = None
    positions = ("weight", "bias", "stride", "padding", "dilation", "groups")
    return passing(draw, input, positions, options | settings)


def _long_sum(draw: Draw) -> Step:
    """Over the images, the pixels, the channels or the filters."""
    side = isqrt(draw.terms) + 1
    sizes = [(draw.terms, 2, 2, 1), (1, 2, 2, side), (2, draw.terms, 1, 1), (2, 1, draw.terms, 1)]
    batch, depth, filters, side = draw.varied(sizes)
    taps, groups = draw.varied([1, 3]) if depth * filters < 5 else 1, draw.varied([1, 1, 2])
    input = often_channels_last(draw, draw.tensor((batch, depth * groups, side, side)))
    weight = draw.tensor((filters * groups, depth, taps, taps))
    return call(input, weight, draw.tensor(weight.shape[:1]), padding=taps // 2, groups=groups)


def _channels(draw: Draw) -> tuple[int, int, int]:
    """The groups, and the input and output channels of each."""
    kind = draw.one_of({"plain": 6, "grouped": 2, "depthwise": 2})
    if kind == "depthwise":
        return draw.one_of(CHANNELS), 1, draw.one_of({1: 3, 2: 1, 3: 0.5})
    groups = 1 if kind == "plain" else draw.one_of([2, 3, 4])
    return groups, draw.one_of(CHANNELS), draw.one_of(CHANNELS)


def _any_axes(draw: Draw) -> tuple[list[Axis], str]:
    """The rows and the columns, and the name of their padding if it goes by one."""
    pointwise = draw.chance(0.2)
    axes = [_sliding(draw, pointwise)]
    axes.append(axes[0] if draw.chance() else _sliding(draw, pointwise))
    named = draw.one_of({"": 7, "same": 2, "valid": 1})
    if named == "same" and not draw.breaks(0.1):
        return [axis._replace(stride=1) for axis in axes], named
    return [axis._replace(padding=0) for axis in axes] if named else axes, named


def _sliding(draw: Draw, pointwise: bool) -> Axis:
    kernel = 1 if pointwise else draw.one_of({3: 5, 2: 3, 1: 1, 4: 1, 5: 1, 7: 0.4})
    stride = draw.varied({1: 4, 2: 4, 3: 1, 5: 0.3})
    padding = draw.varied({0: 24 if pointwise else 4, 1: 3, 2: 1, 4: 0.4})
    return Axis(kernel, stride, padding, draw.varied({1: 6, 2: 2, 3: 1}))


def _swamping(draw: Draw) -> list[Axis]:
    """Windows for a single pixel, whose padding is over half of the longer kernel dim."""
    kernels = [draw.varied([3, 1, 5, 9, 17]), draw.varied({1: 4, 3: 1})]
    padding = max(kernels) // 2 + draw.varied([1, 2])
    stride = draw.varied({2: 2, padding + 1: 2, 1: 1})  # a long one steps over the pixel
    return [Axis(size, stride, padding) for size in kernels[:: draw.varied({1: 3, -1: 1})]]


def _emptied(draw: Draw, image: Shape, kernel: Shape) -> tuple[Shape, Shape]:
    """Without input channels, or else without filters, taps or pixels."""
    if len(image) > 2 and draw.sometimes(0.5):
        return replaced(image, len(image) - 3, 0), replaced(kernel, 1, 0)
    if draw.sometimes(0.5):
        return image, replaced(kernel, draw.varied([0, 2, 3]), 0)
    return replaced(image, len(image) - draw.varied([1, 2]), 0), kernel


def image_shape(draw: Draw, channels: int, axes: list[Axis], most: int) -> Shape:
    """The shape of a batch or of one image, with no more than about `most` windows in all."""
    batch = draw.one_of({(2,): 5, (1,): 2.5, (): 2, (3,): 2, (8,): 1, (17,): 0.6, (0,): 0.4})
    kind = draw.one_of({"small": 11, "medium": 4, "wide": 2, "tall": 1, "large": 1})
    counts = [draw.size(1), draw.size(1)]
    if kind == "medium":
        counts = [draw.integer(6, 17), draw.integer(6, 17)]
    elif kind == "large":
        area = _LARGE_IMAGE // (channels * axes[0].stride * axes[1].stride)
        counts = [isqrt(area) + 2] * 2
    elif kind != "small":
        counts[kind == "wide"] = draw.integer(16, 70)
    while max(counts) > 1 and prod(batch) * prod(counts) > most:
        counts[counts.index(max(counts))] //= 2
    shape = (*batch, channels, *(axis.size(draw, count) for axis, count in zip(axes, counts)))
    return draw.one_of([shape[-2:], (1, 1, *shape[-3:])]) if draw.breaks(0.02) else shape


def _familiar_image(draw: Draw, channels: int, axes: list[Axis], most: int) -> Shape:
    """A small batch of square images that the stride divides."""
    batch = draw.varied({2: 5, 3: 2, 4: 1, 1: 1})
    side = min(draw.varied([16, 14, 8, 12, 16, 20, 32, 32]), max(isqrt(most // batch), 1))
    return batch, channels, side * axes[0].stride, side * axes[1].stride


def window_settings(draw: Draw, axes: list[Axis], defaults: dict[str, int]) -> dict[str, Any]:
    """Each as a pair or as one number, and mostly left out where it is the default."""
    settings: dict[str, Any] = {}
    for name, default in defaults.items():
        rows, columns = (getattr(axis, name) for axis in axes)
        if rows != columns:
            settings[name] = draw.varied([tuple, list])((rows, columns))
        elif rows != default or draw.sometimes(0.4):
            settings[name] = draw.varied([rows, rows, (rows, rows), (rows,)])
    return settings


def often_channels_last(draw: Draw, image: Input) -> Input:
    """These operations have kernels of their own for that layout."""
    if image.ndim != 4 or image.size < image.numel() or not draw.sometimes(0.4):
        return image
    return replace(image, strides=layouts.channels_last(image.shape, 0), offset=0)
