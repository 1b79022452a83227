"""Resizing."""

from collections.abc import Sequence
from functools import reduce
from math import floor, isfinite
from typing import Any, NamedTuple

import numpy as np

from torchconform.reference.core import dtypes
from torchconform.reference.core.accuracy import (
    accumulator,
    allow_in_gradient,
    finite_size,
    forward_error,
    rounds,
    unspecified_where,
)
from torchconform.reference.core.dtypes import Array, DType
from torchconform.reference.core.filters import (
    CUBIC,
    LANCZOS,
    LINEAR,
    OVERSHOOT,
    PILLOW_CUBIC,
    Filter,
    Taps,
)
from torchconform.reference.core.outcomes import may_refuse_if, require, unspecified_if
from torchconform.reference.core.semantics import models
from torchconform.reference.core.shapes import Shape, Sizes
from torchconform.reference.core.tensor import Breach, Promise, Tensor, new
from torchconform.reference.core.windows import OUTSIDE, RANKS, Windows, adaptive
from torchconform.reference.pooling import means

#: The numbers of dims that each mode resizes.
MODES = {
    "nearest": RANKS, "bilinear": (2,), "bicubic": (2,), "linear": (1,), "trilinear": (3,),
    "nearest-exact": RANKS, "area": RANKS, "lanczos": (2,),
}  # fmt: skip
ANTIALIASING = {"bilinear": LINEAR, "bicubic": PILLOW_CUBIC, "lanczos": LANCZOS}
UNFILTERED = ("nearest", "nearest-exact", "area")

_POSITION_ROUNDINGS = 2  # in eps: of the step, the product, and the two half pixels
_LEVELS = 1.5  # of uint8: a rounding after each of two passes, and weights of 14 bits


class Stretch(NamedTuple):
    """How one dim is resized."""

    size: int
    length: int  # of the result
    scale: float | None  # if that is used directly

    @property
    def step(self) -> float:
        """From one pixel of the result to the next, in pixels of the input."""
        return 1 / self.scale if self.scale else self.size / self.length

    def positions(self, align_corners: bool = False) -> Array:
        """Of the result's pixels, where the input's lie at 0, 1, 2 and so on."""
        pixels = np.arange(self.length)
        if align_corners:
            return pixels * (self.size - 1) / max(self.length - 1, 1)
        return (pixels + 0.5) * self.step - 0.5


@models("F.interpolate")
def interpolate(
    input: Tensor,
    size: Sizes | None = None,
    scale_factor: float | Sequence[float] | None = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Tensor:
    require(input.ndim - 2 in MODES.get(mode, ()), "rejects-mode")
    require(mode in ANTIALIASING if antialias else mode != "lanczos", "rejects-antialias")
    stretches = stretches_of(input.shape[2:], size, scale_factor, recompute_scale_factor)
    unspecified_if(0 in input.shape[1:], "an empty dim other than the batch")
    unspecified_if(antialias and align_corners, "the docs give no filter for aligned corners")
    may_refuse_if(mode in UNFILTERED and align_corners is not None)
    may_refuse_if(mode == "lanczos")  # older releases lack it, and so do other devices
    return resized(input, stretches, mode, bool(align_corners), antialias)


def stretches_of(sizes: Shape, size: Any, scale: Any, recompute: bool | None) -> list[Stretch]:
    require((size is None) != (scale is None), "rejects-target")
    require(size is None or not recompute, "rejects-target")
    given = scale if size is None else size
    targets = given if isinstance(given, Sequence) else [given] * len(sizes)
    unspecified_if(any(isinstance(each, Tensor) for each in targets), "a tensor for a number")
    require(len(targets) == len(sizes), "rejects-target")
    unspecified_if(not all(map(isfinite, targets)), "a scale that is not finite")
    lengths = targets if scale is None else [n * each for n, each in zip(sizes, targets)]
    require(min(lengths) > -1, "rejects-negative")
    unspecified_if(min(lengths) < 1, "a result without pixels")
    scales = [None] * len(sizes) if scale is None or recompute else targets
    return list(map(Stretch, sizes, map(floor, lengths), scales))


def resized(
    input: Tensor, stretches: Sequence[Stretch], mode: str, align_corners: bool, antialias: bool
) -> Tensor:
    dtype, sizes = input.dtype, input.shape[2:]
    if mode == "area":
        return means(input, adaptive(sizes, [each.length for each in stretches]))
    if mode in UNFILTERED:
        return _nearest(input, stretches, 0.5 if mode == "nearest-exact" else 0.0)
    unspecified_if(not (dtype.is_inexact or dtype is dtypes.uint8), "a blend of integers")
    working = accumulator(dtype) if dtype.is_inexact else dtypes.float32
    filter = ANTIALIASING[mode] if antialias else CUBIC if mode == "bicubic" else LINEAR
    taps = [
        _averaging(filter, each, working)
        if antialias
        else _sampling(filter, each, align_corners, working)
        for each in stretches
    ]
    return blended(input, taps, filter)


def blended(input: Tensor, taps: Sequence[Taps], filter: Filter) -> Tensor:
    dtype, sizes = input.dtype, input.shape[2:]
    windows = Windows(sizes, [np.where(each.used, each.places, OUTSIDE) for each in taps])
    weights = [each.weights for each in taps]
    values = windows.sums(input.values, weights)
    if dtype is dtypes.uint8:
        promise = _near_levels(input.values, windows, weights, values)
        return new(np.rint(values).clip(0, 255), dtype, np.inf, promise=promise)
    return new(values, dtype, _slack(input, windows, taps, filter) if rounds(dtype) else None)


def _nearest(input: Tensor, stretches: Sequence[Stretch], offset: float) -> Tensor:
    """Where rounding the position decides between two pixels, the result is open."""
    values, doubts, contested = input.values, [], []
    for dim, stretch in enumerate(stretches, 2):
        pixels, (size, length, scale) = np.arange(stretch.length) + offset, stretch
        exact = pixels / scale if scale else pixels * size / length
        ways = np.array([exact, pixels * stretch.step, pixels * float(np.float32(stretch.step))])
        sources = np.minimum([*ways, *ways.astype(np.float32)], size - 1).astype(np.int64)
        values = values.take(sources[0], dim)
        doubts.append((sources != sources[0]).any(0))
        contested.append(np.bincount(sources[:, doubts[-1]].ravel(), minlength=size) > 0)
    if not any(each.any() for each in doubts):
        return new(values, input.dtype)
    doubt, contest = (reduce(np.logical_or.outer, each) for each in (doubts, contested))
    allow_in_gradient(input, unspecified_where(contest), input.dtype)
    return new(values, input.dtype, unspecified_where(doubt))


def _sampling(filter: Filter, stretch: Stretch, align_corners: bool, working: DType) -> Taps:
    """The edge's value goes on beyond it."""
    positions, last = stretch.positions(align_corners), stretch.size - 1
    if filter is LINEAR:
        positions = positions.clip(0, last)
    taps = filter.around(positions, _drift(positions, working), working)
    return taps._replace(places=taps.places.clip(0, last))


def _averaging(filter: Filter, stretch: Stretch, working: DType) -> Taps:
    """As in Pillow, the filter widens with the step."""
    positions, width = stretch.positions(), max(stretch.step, 1)
    drift = _drift(positions + filter.support * width, working)
    return normalised(filter.around(positions, drift, working, width), stretch.size, working)


def normalised(taps: Taps, size: int, working: DType) -> Taps:
    """Without those beyond the ends, and with weights that add up to 1."""
    places, used, weights, errors = taps
    used = used & (places >= 0) & (places < size)
    total = (weights * used).sum(0)
    weights, errors = weights * used / total, errors * used / total
    errors = errors + np.abs(weights) * (errors.sum(0) + len(weights) * working.eps)
    return Taps(places, used, weights, errors)


def _drift(positions: Array, working: DType) -> Array:
    return np.asarray(_POSITION_ROUNDINGS * working.eps * (np.abs(positions) + 1))


def _slack(input: Tensor, windows: Windows, taps: Sequence[Taps], filter: Filter) -> Array:
    dtype, working = input.dtype, accumulator(input.dtype)
    sizes, errors = [np.abs(each.weights) for each in taps], [each.errors for each in taps]
    if working is not dtype:  # weights may be stored in half precision, one of two as 1 - the other
        least = 0.5 * (filter is LINEAR)
        errors = [e + np.maximum(w, least) * dtype.eps / 2 for w, e in zip(sizes, errors)]
    largest = list(map(np.add, sizes, errors))
    allow_in_gradient(
        input,
        lambda seeds: (
            (windows.shares(seeds, largest) - windows.shares(seeds, sizes)) / max(dtype.eps, 1e-8)
        ),
        dtype,
        (*input.shape[:2], *windows.shape),
    )
    x = finite_size(input.values)
    magnitude, roundings = windows.sums(x, largest), sum(map(len, sizes)) + len(sizes)
    slack = magnitude - windows.sums(x, sizes) + forward_error(magnitude, roundings, working)
    if working is not dtype and filter is LINEAR:  # and so may a pixel's product with one
        slack = slack + forward_error(magnitude, 0.5, dtype)
    is_open = windows.sums(huge) > 0 if (huge := x > working.max / OVERSHOOT).any() else False
    if (wild := ~np.isfinite(input.values)).any():  # a weight of 0 may be skipped, or give NaN
        sure = list(map(np.greater, sizes, errors))
        is_open = is_open | (windows.sums(wild) > windows.sums(wild, sure))
    return unspecified_where(is_open, slack)


def _near_levels(image: Array, windows: Windows, weights: list[Array], values: Array) -> Promise:
    """An overshoot saturates at the end, or as in Pillow after the pass along the rows too."""
    rows = Windows(windows.sizes[-1:], windows.tables[-1:]).sums(image, weights[-1:])
    others = Windows(windows.sizes[:-1], windows.tables[:-1])
    stepwise = np.moveaxis(others.sums(np.moveaxis(rows.clip(0, 255), -1, 0), weights[:-1]), 0, -1)
    low = np.ceil(np.minimum(values, stepwise) - _LEVELS).clip(0, 255)
    high = np.floor(np.maximum(values, stepwise) + _LEVELS).clip(0, 255)

    def promise(actual: Array) -> Breach | None:
        if not (wrong := (actual < low) | (actual > high)).any():
            return None
        at = tuple(np.argwhere(wrong)[0].tolist())
        element, least, most = f"{{}}{list(at)}", int(low[at]), int(high[at])
        message = f"{element} is {actual[at]}, should be from {least} to {most}"
        return Breach(message, f"{least} <= {element}.item() <= {most}")

    return promise
