"""Cases for interpolate."""

from math import prod
from typing import Any

from torchconform.reference.core import dtypes
from torchconform.reference.core.case import Step, call
from torchconform.reference.core.shapes import Shape, replaced
from torchconform.reference.vision_interpolate import ANTIALIASING, MODES, UNFILTERED
from torchconform.strategies.core.arguments import passing
from torchconform.strategies.core.draw import Draw
from torchconform.strategies.core.windows import CHANNELS, each_dim, often_channels_last, root

_MODES = {
    "nearest": 4, "bilinear": 5, "bicubic": 4, "linear": 1.5, "trilinear": 2, "nearest-exact": 2.5,
    "area": 1, "lanczos": 0.7,
}  # fmt: skip
#: Kernels have shortcuts for results of once and twice the size, which the odd ones give too.
_SCALES = {
    2: 4, 0.5: 3, 1.5: 2, 3.0: 1, 1.0: 1, 0.25: 0.7, 4: 0.5, 1 / 3: 0.7, 0.7: 1.5, 1.7: 1,
    1.1: 1.5, 1.3: 1, 2.1: 1, 2.3: 1,
}  # fmt: skip
_POSITIONS = (
    "size",
    "scale_factor",
    "mode",
    "align_corners",
    "recompute_scale_factor",
    "antialias",
)
_INVALID: list[dict[str, Any]] = [
    {"size": None, "scale_factor": None},
    {"size": 2, "scale_factor": 2.0},
    {"size": 2, "scale_factor": None, "recompute_scale_factor": True},
    {"size": (2, 2, 2, 2), "scale_factor": None},
    *({"size": size, "scale_factor": None} for size in (0, -1)),
    *({"size": None, "scale_factor": scale} for scale in (0.0, -2.0, 1e-3)),
    *({"mode": mode} for mode in ("cubic", "linear", "trilinear", "bicubic")),
    {"mode": "nearest", "align_corners": True},
    {"mode": "area", "antialias": True},
]


def interpolate(draw: Draw) -> Step:
    mode = draw.one_of(_MODES)
    if draw.dtype is dtypes.uint8 and mode in ("linear", "trilinear", "area"):
        mode = draw.varied(["bilinear", "bicubic"])  # which have kernels for it
    rank = draw.one_of({2: 3, 1: 1, 3: 1}) if mode in UNFILTERED else MODES[mode][0]
    if draw.terms:  # a pixel that so many are made from
        size = root(draw.terms, rank) + 1
        shape = (1, draw.varied([1, 4]), *[draw.varied([1, 2])] * rank)
        return call(often_channels_last(draw, draw.tensor(shape)), size * shape[-1], mode=mode)
    by_scale = draw.chance()
    scales = each_dim(draw, rank, lambda: draw.varied(_SCALES), alike=0.6 if by_scale else 0.3)
    shape = _images(draw, scales)
    scales = [scale if size * scale >= 1 else 1.5 for size, scale in zip(shape[2:], scales)]
    lengths = [
        draw.varied([int(size * scale)] * 6 + [1, size + 1, max(size - 1, 1), min(size, 2)])
        for size, scale in zip(shape[2:], scales)
    ]
    name, each = ("scale_factor", scales) if by_scale else ("size", lengths)
    is_one = len(set(each)) == 1 and draw.sometimes(0.7)
    options: dict[str, Any] = {name: each[0] if is_one else draw.varied([tuple, list])(each)}
    options |= {"mode": mode} if mode != "nearest" or draw.sometimes(0.5) else {}
    is_averaged = mode == "lanczos" or (mode in ANTIALIASING and draw.sometimes(0.4))
    if mode not in UNFILTERED:
        options |= draw.optional(align_corners=draw.sometimes(0.05 if is_averaged else 0.55))
    if is_averaged or draw.sometimes(0.1):
        options["antialias"] = is_averaged
    if draw.sometimes(0.3):
        options["recompute_scale_factor"] = by_scale and draw.sometimes(0.6)
    if draw.breaks():
        options |= draw.varied(_INVALID)
    elif draw.sometimes(0.03):
        shape = replaced(shape, draw.varied([0, *range(1 if draw.smooth else len(shape))]), 0)
    elif draw.breaks(0.01):
        shape = draw.one_of([shape[:2], (1, 1, 1, *shape)])
    input = often_channels_last(draw, draw.tensor(shape))
    return passing(draw, input, _POSITIONS, options)


def _images(draw: Draw, scales: list[float]) -> Shape:
    """On the CPU, the channels and the result's sides choose among the kernels."""
    batch, channels = draw.one_of([1, 2, 3]), draw.one_of(CHANNELS)
    kind = draw.one_of({"small": 10, "medium": 4, "long": 3, "large": 0.7})
    sizes = [draw.size(1) if kind in ("small", "long") else draw.integer(6, 20) for _ in scales]
    if kind == "long":
        sizes[draw.varied(range(len(sizes)))] = draw.integer(60, 300)
    elif kind == "large":
        sizes = [root(40_000 // (batch * channels), len(sizes)) for _ in sizes]
    most = 2_000 if draw.smooth else 60_000 if kind == "large" else 10_000
    while batch * channels * prod(n * max(scale, 1) for n, scale in zip(sizes, scales)) > most:
        if batch > 1 or max(sizes) == 1:
            batch, channels = 1, channels if batch > 1 else channels // 2
        else:
            sizes[sizes.index(max(sizes))] //= 2
    return batch, channels, *sizes
