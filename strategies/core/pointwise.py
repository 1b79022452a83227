"""Arguments for a function that works element by element, from where its kernels go wrong."""

from collections.abc import Sequence
from math import inf, log, nan, prod

import numpy as np

from torchconform.reference.core import dtypes
from torchconform.reference.core.case import Input
from torchconform.reference.core.dtypes import Array
from torchconform.reference.core.fills import Fill
from torchconform.reference.core.promotion import floating
from torchconform.reference.core.shapes import Shape
from torchconform.strategies.core.draw import Draw

Span = tuple[float, float]

NEAR_ZERO: Sequence[Span] = ((-1, 1), (-1e-3, 1e-3), (-1e-9, 1e-9))


def argument(
    draw: Draw,
    spans: Sequence[Span],
    *,
    marks: Sequence[float] = (),
    kinks: Sequence[float] = (),
    smooth: Sequence[Span] = (),
    shape: Shape | None = None,
) -> Input:
    """Any values, or those of one span, or the `marks` and `kinks` with their neighbours.

    Marks are poles, zeros and the ends of the domain. They repeat through the tensor, so that they
    meet both a vectorised loop and its tail. For a gradient, the values are kinks or those of a
    `smooth` span, by default any moderate ones.
    """
    shape = draw.shape() if shape is None else shape
    kind = draw.varied({"any": 4, "span": 4, "marks": 2})
    if draw.smooth:
        spans, marks = smooth, kinks
        kind = "marks" if kinks and kind != "span" else "span"
    else:
        marks = [*kinks, *marks, nan, inf, -inf]
    if kind == "any" or not draw.dtype.is_inexact or (kind == "span" and not spans):
        return draw.tensor(shape)
    count = prod(shape)
    values = _beside(draw, marks, count) if kind == "marks" else _in(draw, spans, count)
    return draw.with_values(values.reshape(shape), draw.dtype)


def overflow_and_underflow(draw: Draw) -> tuple[float, float, float]:
    """The largest number of the result's dtype, the least normal one and the least of all."""
    dtype = floating(draw.dtype)
    return dtype.max, dtype.tiny, dtype.tiny * dtype.eps


def overflowing(draw: Draw) -> list[Span]:
    """Where exp(x) or exp(-x) leaves the range of the result's dtype."""
    largest, _, least = map(log, overflow_and_underflow(draw))
    return [(largest - 1, largest + 4), (least - 1, 1 - largest)]


def _in(draw: Draw, spans: Sequence[Span], count: int) -> Array:
    """An imaginary part is as small as the span, and at most 1."""
    low, high = draw.varied(spans)
    wide = dtypes.complex128 if draw.dtype.is_complex else dtypes.float64
    unit = Fill("uniform", draw.varied(range(1000))).cells(count, wide) / 8
    values = (low + high) / 2 + (high - low) * unit.real
    return np.asarray(values + 1j * min(high - low, 2) * unit.imag if wide.is_complex else values)


def _beside(draw: Draw, marks: Sequence[float], count: int) -> Array:
    dtype = draw.dtype.real
    exact = dtype.round(np.array(marks, float))
    finite = exact[np.isfinite(exact)]
    gap = np.maximum(np.abs(finite), dtype.tiny) * dtype.eps
    cycle = np.concatenate([exact, finite - gap, finite, finite + gap])
    return np.asarray(cycle[(np.arange(count) + draw.varied(range(len(exact)))) % len(cycle)])
