"""Cases for grid_sample and affine_grid."""

from math import prod

import numpy as np

from torchconform.reference.core import dtypes
from torchconform.reference.core.case import Input, Step, call
from torchconform.reference.core.fills import Fill, special_values
from torchconform.reference.core.shapes import Shape, replaced
from torchconform.reference.vision_grid import PADDINGS
from torchconform.strategies.core.arguments import passing
from torchconform.strategies.core.draw import LARGE, Draw
from torchconform.strategies.core.windows import often_channels_last, root


def grid_sample(draw: Draw) -> Step:
    rank, mode = draw.one_of({2: 3, 3: 1}), draw.varied({"bilinear": 3, "nearest": 1, "bicubic": 2})
    if rank == 3 and mode == "bicubic" and not draw.sometimes(0.3):
        mode = "bilinear"
    if draw.terms:  # so many points lie on one pixel
        points = draw.with_values(np.zeros((1, *[1] * (rank - 1), draw.terms, rank)), draw.dtype)
        return call(draw.tensor((1,) * (rank + 2)), points, mode, align_corners=True)
    batch, channels = draw.one_of({1: 3, 2: 3, 3: 1, 0: 0.2}), draw.size(1)
    sizes, points_shape = (tuple(draw.size(1) for _ in range(rank)) for _ in range(2))
    if draw.chance(0.2):
        sizes = replaced(sizes, draw.varied(range(rank)), draw.integer(9, 70))
    elif draw.sometimes(
        0.15 if draw.dtype is dtypes.float16 else 0.02
    ):  # its offsets need more than 16 bits
        batch, channels, sizes = 1, 1, (root(LARGE, rank) + 8,) * rank
    if draw.chance(0.2):  # the kernels take a vector of points at a time
        points_shape = (*[draw.one_of([1, 2])] * (rank - 1), draw.integer(8, 70))
    image, grid = (batch, channels, *sizes), (batch, *points_shape, rank)
    options = draw.optional(padding_mode=draw.varied(PADDINGS), align_corners=draw.sometimes(0.6))
    options |= {"mode": mode} if mode != "bilinear" or draw.sometimes(0.5) else {}
    if draw.breaks(0.02):
        options.update([draw.one_of([("mode", "linear"), ("padding_mode", "reflect")])])
    elif draw.breaks(0.04):
        misfits = [(image, (batch + 1, *grid[1:])), (image, (*grid[:-1], rank + 1))]
        image, grid = draw.one_of([*misfits, (image[1:], grid), (image[:3], (*grid[:2], 1))])
    elif draw.sometimes(0.02):
        grid = replaced(grid, 1, 0)
    elif draw.breaks(0.02):
        image = replaced(image, draw.varied([1, 2, 3]), 0)
    input = often_channels_last(draw, draw.tensor(image))
    positions = ("grid", "mode", "padding_mode", "align_corners")
    return passing(draw, input, positions, {"grid": _points(draw, grid)} | options)


def _points(draw: Draw, shape: Shape) -> Input:
    """Mostly inside or near the image. Eighths and quarters meet its centres, edges and corners."""
    pattern, scale = draw.varied(
        {
            ("uniform", 0.3): 4, ("small", 0.5): 1.5, ("eighths", 0.5): 3, ("eighths", 1): 1.5,
            ("uniform", 2): 1,
        }
    )  # fmt: skip
    cells = Fill(pattern, draw.varied(range(1000))).cells(prod(shape), dtypes.float64) * scale
    if cells.size and not draw.smooth and draw.sometimes(0.2):
        wild = [np.nan, np.nan, np.inf, -np.inf, 2.0**33, *special_values(draw.dtype)]
        cells[draw.varied([0, -1, cells.size // 2])] = draw.varied(wild)
    return draw.with_values(cells.reshape(shape), draw.dtype)


def affine_grid(draw: Draw) -> Step:
    rank, batch = draw.one_of({2: 2, 3: 1}), draw.size(1)
    sizes = tuple(draw.size(1) for _ in range(rank))
    if draw.terms:
        batch, sizes = 1, (root(draw.terms, rank) + 1,) * rank
    elif draw.chance(0.25):
        sizes = replaced(sizes, draw.varied(range(rank)), draw.integer(16, 300 // rank))
    size, dtype = (batch, draw.varied([1, 3]), *sizes), draw.dtype
    shape: Shape = (batch, rank, rank + 1)
    if draw.breaks():
        size = draw.one_of([size[:3], (*size, 2), (batch + 1, *size[1:]), (*size[:-1], 0)])
    elif draw.breaks(0.03):
        shape = draw.one_of([shape[1:], (batch, rank + 1, rank + 1)])
    elif draw.breaks(0.02):
        dtype = draw.other_dtype(1)
    options = {"size": draw.varied([tuple, list])(size)}
    options |= draw.optional(align_corners=draw.sometimes(0.6))
    return passing(draw, draw.tensor(shape, dtype), ("size", "align_corners"), options)
