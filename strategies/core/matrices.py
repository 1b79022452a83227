"""Batches of matrices with a chosen rank, conditioning or definiteness, in every layout."""

from collections.abc import Mapping
from dataclasses import replace
from math import inf, nan, prod

import numpy as np

from torchconform.reference.core import dtypes
from torchconform.reference.core.case import Input
from torchconform.reference.core.conditioning import adjoint
from torchconform.reference.core.dtypes import Array
from torchconform.reference.core.fills import Fill
from torchconform.reference.core.shapes import Shape, replaced
from torchconform.strategies.core.draw import Draw

#: Weights of the kinds of matrix. `general` makes each.
Kinds = Mapping[str, float]
REGULAR: Kinds = {"conditioned": 1}
ANY: Kinds = {"conditioned": 10, "integers": 2, "uniform": 2, "low-rank": 1.5, "zero-line": 1}

THREADED = 160  # LAPACK splits a factorisation between threads from an order of 150
_BLOCKED = (17, 9, 26, 33, 65)  # beyond its sizes of blocks, and where it divides and conquers
_CONDITIONS = {4.0: 6, 1.0: 1, 100.0: 2, 1e3: 1, 1e6: 0.7}
_GRID = 2.0**-30  # so that the last bits of NumPy's arithmetic do not reach a case


def shape(draw: Draw, *, square: bool = True, threaded: float = 0.006) -> Shape:
    """Of a batch of matrices. `threaded` is how often they are large enough for that."""
    batch = tuple(min(draw.size(), 3) for _ in range(draw.one_of({0: 4, 1: 4, 2: 2, 3: 0.4})))
    rows = draw.size()
    columns = rows if square or draw.chance(0.2) else draw.size()
    if not draw.smooth and draw.sometimes(threaded):
        batch, rows = draw.varied([(), (2,)]), THREADED
        columns = rows if square else draw.varied([rows, rows - 7, 40])
    elif draw.sometimes(0.05 if draw.smooth else 0.12):
        batch, rows = batch[:1], draw.varied(_BLOCKED[:2] if draw.smooth else _BLOCKED)
        columns = rows if square else draw.varied([columns, rows, rows - 2])
    return (*batch, *((columns, rows) if draw.sometimes(0.5) else (rows, columns)))


def general(draw: Draw, shape: Shape, kinds: Kinds = ANY) -> Array:
    *batch, rows, columns = shape
    kind, rank = draw.varied(kinds), min(rows, columns)
    if kind in ("integers", "uniform"):
        return _noise(draw, shape, "small" if kind == "integers" else kind)
    if kind == "low-rank":  # exactly, in every dtype
        rank = max(rank - draw.varied([1, 1, 2]), 0)
        left, right = (*batch, rows, rank), (*batch, rank, columns)
        return _noise(draw, left, "small") @ _noise(draw, right, "small")
    values = np.zeros(shape)
    values[..., range(rank), range(rank)] = _spectrum(draw, (*batch, rank))
    values = _on_grid(adjoint(_rotated(draw, adjoint(_rotated(draw, values)))))
    if kind == "zero-line" and values.size:  # in the last matrix alone
        last = values[(-1,) * len(batch)]
        (last if draw.sometimes(0.5) else last.T)[draw.varied([0, -1])] = 0
    return values


def hermitian(draw: Draw, shape: Shape, *, negative: float = 0.0) -> Array:
    """Positive-definite but for so large a share of `negative` eigenvalues, or now and then not."""
    order = shape[-1]
    if not draw.smooth and draw.sometimes(0.15):  # a Gram matrix, which may be singular
        factor = _noise(draw, (*shape[:-1], max(order + draw.varied([3, 0, -1]), 0)), "small")
        return factor @ adjoint(factor)
    signs = np.where(np.arange(order)[::-1] < negative * order, -1, 1)
    diagonal = (signs * _spectrum(draw, shape[:-1]))[..., None] * np.eye(order)
    q = _rotated(draw, np.broadcast_to(np.eye(order), shape))
    values = q @ diagonal @ adjoint(q)
    return _on_grid((values + adjoint(values)) / 2)


def triangular(draw: Draw, shape: Shape) -> Array:
    """Lower, with a positive diagonal. Its product with its adjoint has the usual conditioning."""
    order = shape[-1]
    below = np.tril(_noise(draw, shape, "eighths"), -1) / 2 ** order.bit_length()
    return _on_grid(below + np.sqrt(2 * _spectrum(draw, shape[:-1]))[..., None] * np.eye(order))


def with_unread_triangle(
    draw: Draw, values: Array, *, upper: bool, diagonal: bool = False
) -> Array:
    """With junk in the triangle that is not to be read, now and then."""
    junk = draw.varied([None, 7.0] if draw.smooth else [None, 7.0, nan, inf])
    unread = np.tri(values.shape[-1], k=diagonal - 1, dtype=bool)
    return values if junk is None else np.where(unread.T if upper else unread, junk, values)


def laid_out(draw: Draw, values: Array) -> Input:
    """In any layout, often in LAPACK's own; now and then scaled, or with a NaN."""
    if not draw.smooth:
        with np.errstate(invalid="ignore"):
            values = values * draw.varied({1.0: 12, 2.0**-24: 1, 2.0**24: 1})
        if values.size and draw.sometimes(0.015):
            values.flat[draw.varied([0, -1])] = draw.varied([nan, inf])
    if draw.sometimes(0.3):
        tensor = draw.with_values(values.swapaxes(-1, -2), draw.dtype)
        *batch, across, down = tensor.strides
        tensor = replace(tensor, shape=values.shape, strides=(*batch, down, across))
    else:
        tensor = draw.with_values(values, draw.dtype)
    if draw.dtype in (dtypes.float32, dtypes.float64) and draw.sometimes(0.06):
        tensor = replace(tensor, neg=True, contents=-tensor.cells)
    return draw.matrices(tensor)


def operand(draw: Draw, values: Array) -> Input:
    """As `laid_out`; now and then of a wrong shape, or in a dtype that is not supported."""
    if draw.breaks(0.04):
        wider = replaced(values.shape, values.ndim - 1, values.shape[-1] + 1)
        return draw.tensor(draw.one_of([wider, values.shape[-1:]]), values=("positive",))
    if draw.breaks(0.015):
        draw.dtype = draw.varied([dtypes.float16, dtypes.bfloat16, dtypes.int64, dtypes.bool_])
    return laid_out(draw, values)


def right_side(draw: Draw, shape: Shape) -> Input:
    if len(shape) > 1 and draw.sometimes(0.3):
        return laid_out(draw, _noise(draw, shape, "eighths"))
    usual = draw.smooth or draw.sometimes(0.85)
    return draw.matrices(draw.tensor(shape, values=("eighths", "uniform") if usual else None))


def _noise(draw: Draw, shape: Shape, pattern: str) -> Array:
    dtype = dtypes.complex128 if draw.dtype.is_complex else dtypes.float64
    return Fill(pattern, draw.varied(range(1000))).cells(prod(shape), dtype).reshape(shape)


def _spectrum(draw: Draw, shape: Shape) -> Array:
    """Evenly spaced, and a little larger in each matrix than in the one before."""
    condition = 4.0 if draw.smooth else draw.varied(_CONDITIONS)
    scales = 2 + np.arange(prod(shape[:-1])).reshape(*shape[:-1], 1) % 4 / 4
    return scales * np.linspace(1, 1 / condition, shape[-1])


def _rotated(draw: Draw, values: Array) -> Array:
    """Times a unitary matrix: reflections, of which there may be none, and a shift of the rows."""
    for _ in range(draw.varied({2: 8, 0: 1})):
        normal = _noise(draw, (*values.shape[:-1], 1), "eighths") + 1 / 16
        values = values - 2 * normal / (adjoint(normal) @ normal) * (adjoint(normal) @ values)
    return np.roll(values, draw.varied([0, 1, 2]), -2)


def _on_grid(values: Array) -> Array:
    return np.round(values / _GRID) * _GRID
