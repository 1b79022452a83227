"""Images, and the windows that slide over them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from math import prod
from typing import Any, TypeVar

from torchconform.reference.core.case import Input
from torchconform.reference.core.shapes import Shape
from torchconform.reference.core.windows import Axis
from torchconform.strategies.core import layouts
from torchconform.strategies.core.draw import Draw

T = TypeVar("T")

# On both sides of the blocks of 8 and 16 channels that oneDNN works in.
CHANNELS = {2: 4, 1: 3, 3: 5, 4: 2, 7: 1, 8: 1.5, 9: 1, 15: 0.5, 16: 1, 17: 1, 33: 0.4}
_LARGE_IMAGE = 20_480  # elements above which even a single image goes to oneDNN
_MOST_VOXELS = 40_000


def root(count: int, rank: int) -> int:
    """The side of the largest square, or cube, of no more than so many elements."""
    return int(count ** (1 / rank) + 1e-9)


def any_axis(draw: Draw, pointwise: bool = False) -> Axis:
    kernel = 1 if pointwise else draw.one_of({3: 5, 2: 3, 1: 1, 4: 1, 5: 1, 7: 0.4})
    stride = draw.varied({1: 4, 2: 4, 3: 1, 5: 0.3})
    padding = draw.varied({0: 24 if pointwise else 4, 1: 3, 2: 1, 4: 0.4})
    return Axis(kernel, stride, padding, draw.varied({1: 6, 2: 2, 3: 1}))


def each_dim(draw: Draw, rank: int, axis: Callable[[], T], alike: float = 0.5) -> list[T]:
    """Each after the first is the same again, with this probability."""
    first = axis()
    return [first, *(first if draw.chance(alike) else axis() for _ in range(rank - 1))]


def image_shape(draw: Draw, channels: int, axes: Sequence[Axis], most: int) -> Shape:
    """The shape of a batch or of one image, with no more than about `most` windows in all."""
    batch = draw.one_of({(2,): 5, (1,): 2.5, (): 2, (3,): 2, (8,): 1, (17,): 0.6, (0,): 0.4})
    kind = draw.one_of({"small": 11, "medium": 4, "wide": 2, "tall": 1, "large": 1})
    rank, apart = len(axes), channels * prod(axis.stride for axis in axes)
    counts = [draw.size(1) for _ in axes]
    if kind == "medium":
        counts = [draw.integer(6, 17) for _ in axes]
    elif kind == "large":
        counts = [root(_LARGE_IMAGE // apart, rank) + 2] * rank
    elif kind != "small":
        counts[-(kind == "wide")] = draw.integer(16, 70)
    if rank > 2:  # a volume soon grows large
        most = min(most, _MOST_VOXELS // apart)
        batch = (2,) if prod(batch) > max(most, 2) else batch
    while max(counts) > 1 and prod(batch) * prod(counts) > most:
        counts[counts.index(max(counts))] //= 2
    shape = (*batch, channels, *(_room(draw, axis, count) for axis, count in zip(axes, counts)))
    return draw.one_of([shape[-rank:], (1, 1, *shape[-rank - 1 :])]) if draw.breaks(0.02) else shape


def _room(draw: Draw, axis: Axis, windows: int) -> int:
    """A size that has room for so many windows, and for a part of one more."""
    return max(axis.covered(windows) + draw.varied([axis.stride - 1, *range(axis.stride)]), 1)


def window_settings(draw: Draw, axes: Sequence[Axis], defaults: dict[str, int]) -> dict[str, Any]:
    """Each for every dim or as one number, and mostly left out where it is the default."""
    settings: dict[str, Any] = {}
    for name, default in defaults.items():
        first, *_ = each = tuple(getattr(axis, name) for axis in axes)
        if len(set(each)) > 1:
            settings[name] = draw.varied([tuple, list])(each)
        elif first != default or draw.sometimes(0.4):
            settings[name] = draw.varied([first, first, each, (first,)])
    return settings


def often_channels_last(draw: Draw, image: Input) -> Input:
    """These operations have kernels of their own for that layout."""
    if image.ndim < 4 or image.size < image.numel() or not draw.sometimes(0.4):
        return image
    return replace(image, strides=layouts.channels_last(image.shape, 0), offset=0)
