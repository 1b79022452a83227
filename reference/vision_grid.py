"""Sampling at the points of a grid, and the grid of an affine map."""

from collections.abc import Iterable, Sequence
from functools import reduce
from math import ceil, log2

import numpy as np

from torchconform.reference.core.accuracy import (
    UNSPECIFIED,
    accumulator,
    allow_in_gradient,
    finite_size,
    forward_error,
    rounds,
    sum_error,
    unspecified_where,
)
from torchconform.reference.core.dtypes import Array, DType
from torchconform.reference.core.elementwise import require_one_device
from torchconform.reference.core.filters import CUBIC, LINEAR, NEAREST, OVERSHOOT, Filter, Taps
from torchconform.reference.core.outcomes import held, may_refuse_if, require, unspecified_if
from torchconform.reference.core.semantics import models
from torchconform.reference.core.tensor import Tensor, new
from torchconform.reference.core.windows import OUTSIDE, Windows, within

FILTERS = {"bilinear": LINEAR, "nearest": NEAREST, "bicubic": CUBIC}
PADDINGS = ("zeros", "border", "reflection")

_BEYOND = 4  # pixels outside the image, from where no filter reaches it
_LOST = 0.5  # pixels that a position may be off by, before nothing is said of its sample
_BASE_ROUNDINGS = 2.5  # in eps: of an even spacing from -1 to 1, and of its scaling
_CURVATURE = 5  # the largest second derivative of a filter


@models("F.grid_sample")
def grid_sample(
    input: Tensor,
    grid: Tensor,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool | None = None,
) -> Tensor:
    require(mode in FILTERS and padding_mode in PADDINGS, "rejects-mode")
    dtype, sizes, rank = input.dtype, input.shape[2:], input.ndim - 2
    require(rank in (2, 3) and grid.ndim == input.ndim, "rejects-rank")
    require((grid.shape[0], grid.shape[-1]) == (input.shape[0], rank), "rejects-grid-shape")
    require_one_device(input, grid)
    unspecified_if(0 in sizes, "no pixels")
    unspecified_if(grid.dtype is not dtype or not dtype.is_floating_point, "not one float dtype")
    may_refuse_if(mode == "bicubic" and rank == 3)  # the docs promise it for images alone
    points = held(grid.values) if mode == "nearest" else grid.values  # it moves in steps
    points = np.where(np.isnan(points), -1.0, points).reshape(-1, rank).T[::-1]
    positions, drifts = zip(
        *(_located(*each, padding_mode, align_corners, dtype) for each in zip(points, sizes))
    )
    taps = [
        _taps(FILTERS[mode], *each, padding_mode, align_corners, dtype)
        for each in zip(positions, np.minimum(drifts, _LOST), sizes)
    ]
    windows = _windows(input, taps)
    weights = _combined(each.weights for each in taps)
    pixels = windows.taps(np.moveaxis(input.values, 0, 1))  # (channels, taps, points)
    values, slack = (pixels * weights).sum(1), None
    if rounds(dtype):
        is_lost = np.max(drifts, 0) >= _LOST
        slack = unspecified_where(is_lost, _slack(input, grid, windows, taps, pixels, mode))
        slack = _batch_first(slack, input, grid)
        for tensor in (input, grid) if is_lost.any() else ():
            allow_in_gradient(tensor, UNSPECIFIED, dtype)
        _allow_in_grid_gradient(input, grid, pixels, np.array(positions), np.array(drifts), mode)
    return new(_batch_first(values, input, grid), dtype, slack)


def _located(
    points: Array, size: int, padding: str, align_corners: bool | None, dtype: DType
) -> tuple[Array, Array]:
    """Positions in pixels, and how far off they may be if they are computed in `dtype`."""
    half = (size - 1) / 2 if align_corners else size / 2
    if half and padding != "reflection":
        far = 1 + 2.0 ** ceil(log2(_BEYOND / half))
        points = points.clip(-far, far)
    reach = (np.abs(points) + 1) * half + 1
    reach[np.isinf(points)] = np.inf  # even in an image that is a single point
    drift = np.broadcast_to(sum_error(reach, 1, dtype, np.append(points, 1), 0.5), points.shape)
    positions = points * half + (size - 1) / 2
    return np.where((drift < _LOST) & np.isfinite(positions), positions, 0.0), drift


def _taps(
    filter: Filter,
    positions: Array,
    drift: Array,
    size: int,
    padding: str,
    align_corners: bool | None,
    dtype: DType,
) -> Taps:
    """The cubic filter pads each of its taps, and the others their position."""

    def padded(places: Array) -> Array:
        if padding == "reflection":
            edge = 0.0 if align_corners else -0.5
            length = size - 1 - 2 * edge or 1
            places = length - np.abs((places - edge) % (2 * length) - length) + edge
        return places if padding == "zeros" else places.clip(0, size - 1)

    centres = positions if filter is CUBIC else padded(positions)
    taps = filter.around(centres, np.maximum(drift, 1e-12 * (filter is NEAREST)), dtype)
    places = within(padded(taps.places).astype(np.int64), size)
    return taps._replace(places=np.where(taps.used, places, OUTSIDE))


def _windows(input: Tensor, taps: Sequence[Taps]) -> Windows:
    """A window for each point, in the images of the whole batch laid end to end."""
    batch, _, *sizes = input.shape
    count = taps[0].places.shape[1]
    places = np.repeat(np.arange(batch), count // max(batch, 1))[None]
    for size, each in zip(sizes, taps):
        outer, inner = places[:, None], each.places[None]
        places = np.where((outer < 0) | (inner < 0), OUTSIDE, outer * size + inner)
        places = places.reshape(len(outer) * len(each.places), count)
    return Windows((batch, *sizes), [places])


def _combined(tables: Iterable[Array]) -> Array:
    """The product of one tap from each dim, for every choice of them."""
    return reduce(lambda a, b: (a[:, None] * b).reshape(len(a) * len(b), b.shape[1]), tables)


def _batch_first(values: Array, input: Tensor, grid: Tensor) -> Array:
    return values.reshape(input.shape[1], *grid.shape[:-1]).swapaxes(0, 1)


@models("F.affine_grid")
def affine_grid(theta: Tensor, size: Sequence[int], align_corners: bool | None = None) -> Tensor:
    dtype, rank = theta.dtype, len(size) - 2
    require(dtype.is_floating_point, "rejects-non-float")
    require(rank in (2, 3) and theta.shape[1:] == (rank, rank + 1), "rejects-shape")
    unspecified_if(min(size) < 1 or size[0] != theta.shape[0], "no pixels, or another batch")
    lines = [
        (2 * np.arange(n) - (n - 1)) / (max(n - 1, 1) if align_corners else n) for n in size[2:]
    ]
    base = np.stack([*np.meshgrid(*lines, indexing="ij")[::-1], np.ones(size[2:])], -1)
    maps = theta.values.reshape(-1, *[1] * rank, rank, rank + 1)
    terms = base[..., None, :] * maps
    return new(terms.sum(-1), dtype, _affine_slack(theta, maps, terms) if rounds(dtype) else None)


def _slack(
    input: Tensor, grid: Tensor, windows: Windows, taps: Sequence[Taps], pixels: Array, mode: str
) -> Array:
    dtype, x = input.dtype, finite_size(pixels)
    sizes = _combined(np.abs(each.weights) for each in taps)
    largest = _combined(np.abs(each.weights) + each.errors for each in taps)

    def in_gradient(seeds: Array) -> Array:
        flat = seeds.swapaxes(0, 1).reshape(input.shape[1], 1, sizes.shape[1])
        return windows.spread(flat * (largest - sizes)).swapaxes(0, 1) / max(dtype.eps, 1e-8)

    allow_in_gradient(input, in_gradient, dtype, (*input.shape[:2], *grid.shape[1:-1]))
    # The products of the weights and with the pixel, and the sum, are each rounded by half an eps.
    roundings = {"nearest": 0, "bilinear": len(taps) + 2 ** len(taps), "bicubic": 5 * len(taps)}
    magnitude = (x * largest).sum(1)
    slack = (x * (largest - sizes)).sum(1) * (1 + dtype.eps * len(sizes))
    slack = slack + forward_error(magnitude, roundings[mode] / 2, dtype)
    doubtful = _combined(np.abs(each.weights) > each.errors for each in taps) == 0
    doubtful |= sizes < dtype.tiny  # a weight of 0 may be skipped, or turn an infinity to NaN
    overflows = (x > dtype.max / OVERSHOOT) & (mode == "bicubic")
    is_open = (doubtful & ~np.isfinite(pixels)) | overflows
    return unspecified_where(is_open.any(1) | ~np.isfinite(magnitude), slack)


def _allow_in_grid_gradient(
    input: Tensor, grid: Tensor, pixels: Array, positions: Array, drifts: Array, mode: str
) -> None:
    """It is a difference of pixels. A linear filter's has a kink at each, and at a mirror."""
    if mode == "nearest" or not grid.requires_grad:
        return
    eps = max(input.dtype.eps, 1e-8)
    error = (
        FILTERS[mode].roundings + 1 + (_CURVATURE if mode == "bicubic" else 1) * drifts.sum(0) / eps
    )
    scales = np.array(input.shape[2:])[:, None] / 2
    at_kink = np.abs(positions - np.rint(positions)) <= drifts + 1e-6 * scales
    each = (scales * (error + (mode == "bilinear") * at_kink * 2 / eps))[::-1].T

    def in_gradient(seeds: Array) -> Array:
        flat = seeds.swapaxes(0, 1).reshape(pixels.shape[::2])
        return np.reshape((flat * finite_size(pixels).sum(1)).sum(0)[:, None] * each, grid.shape)

    allow_in_gradient(grid, in_gradient, input.dtype, (*input.shape[:2], *grid.shape[1:-1]))


def _affine_slack(theta: Tensor, maps: Array, terms: Array) -> Array:
    """The pixels' own coordinates may be computed in theta's dtype."""
    dtype, (*shape, count) = theta.dtype, terms.shape
    dims = tuple(range(1, count))
    is_scaled = np.arange(count) < count - 1
    allow_in_gradient(
        theta,
        lambda seeds: seeds.sum(dims)[..., None] * is_scaled * _BASE_ROUNDINGS,
        dtype,
        (*shape,),
    )
    slack = forward_error(finite_size(maps[..., :-1]).sum(-1), _BASE_ROUNDINGS, dtype)
    slack = slack + forward_error(finite_size(terms).sum(-1), count, accumulator(dtype))
    overflows = np.isinf(finite_size(maps).sum(-1))
    return unspecified_where(overflows | (np.isinf(maps) & np.isnan(terms)).any(-1), slack)
