"""Discrete Fourier transforms."""

from collections.abc import Callable, Sequence
from math import log2, prod, sqrt

import numpy as np

from torchconform.reference.core import dtypes
from torchconform.reference.core.accuracy import (
    accumulator,
    allow_in_gradient,
    rounds,
    unspecified_where,
)
from torchconform.reference.core.dtypes import Array, DType
from torchconform.reference.core.elementwise import cast
from torchconform.reference.core.outcomes import require, unspecified_if
from torchconform.reference.core.promotion import floating, promote_types
from torchconform.reference.core.semantics import models
from torchconform.reference.core.shapes import Shape, Sizes, sizes_of, wrap_dims
from torchconform.reference.core.tensor import Tensor, new

#: The power of the signal's size by which each norm divides a forward transform.
_POWERS = {None: 0.0, "backward": 0.0, "ortho": 0.5, "forward": 1.0}
MOST_POINTS = 2**28


def _forms(kind: str) -> list[Callable[..., Tensor]]:
    """A transform along one dim, two, and any number."""

    @models(f"torch.fft.{kind}", op=f"fft.{kind}")
    def one(input: Tensor, n: int | None = None, dim: int = -1, norm: str | None = None) -> Tensor:
        require(n != -1, "rejects-size")
        return many(input, n, dim, norm)

    @models(f"torch.fft.{kind}2", op=f"fft.{kind}2")
    def two(
        input: Tensor, s: Sizes | None = None, dim: Sizes = (-2, -1), norm: str | None = None
    ) -> Tensor:
        return many(input, s, dim, norm)

    @models(f"torch.fft.{kind}n", op=f"fft.{kind}n")
    def many(
        input: Tensor, s: Sizes | None = None, dim: Sizes | None = None, norm: str | None = None
    ) -> Tensor:
        require(norm in _POWERS, "rejects-norm")
        require(not (kind == "rfft" and input.dtype.is_complex), "rejects-complex")
        sizes, dims = _signal(kind, input.shape, s, dim)
        dtype = floating(input.dtype).real
        unspecified_if(accumulator(dtype) is not dtype, "a transform in complex32")
        values = input.values if input.dtype.is_inexact else cast(input.values, dtype)
        result, slack = transformed(kind, values, sizes, dims, norm, dtype)
        allow_in_gradient(input, backward_error(kind, prod(sizes), norm), dtype)
        return new(result, dtype if kind == "irfft" else complex_of(dtype), slack)

    return [one, two, many]


TRANSFORMS = [form for kind in ("fft", "ifft", "rfft", "irfft") for form in _forms(kind)]


def _signal(kind: str, shape: Shape, s: Sizes | None, dim: Sizes | None) -> tuple[Shape, Shape]:
    """The signal's sizes, and the dims that have them."""
    given = None if s is None else sizes_of([s])
    named = range(-len(shape if given is None else given), 0) if dim is None else sizes_of([dim])
    require(shape or not named, "rejects-bad-dim")
    dims = wrap_dims(named, len(shape))
    require(given is None or len(given) == len(dims), "rejects-lengths")
    unspecified_if(not dims and kind in ("rfft", "irfft"), "no dim that could be halved")
    usual = [shape[d] for d in dims]
    if kind == "irfft":
        usual[-1] = 2 * (usual[-1] - 1)
    sizes = tuple(own if n == -1 else n for n, own in zip(given or usual, usual))
    require(min(sizes, default=1) > 0, "rejects-size")
    unspecified_if(prod(sizes) > MOST_POINTS, "more points than memory may hold")
    return sizes, dims


def transformed(
    kind: str, values: Array, sizes: Shape, dims: Shape, norm: str | None, dtype: DType
) -> tuple[Array, Array | None]:
    """The transform of a signal that is trimmed or padded with zeros to `sizes`, and its slack."""
    read = (*sizes[:-1], sizes[-1] // 2 + 1) if kind == "irfft" else sizes
    signal = _resized(values, dict(zip(dims, read)))
    if kind == "irfft" and len(dims) == 1 and np.iscomplexobj(signal):
        # The docs promise that the imaginary parts which must be 0 are ignored.
        signal.imag.swapaxes(0, dims[0])[[0, 0 if sizes[0] % 2 else -1]] = 0
    result = getattr(np.fft, f"{kind}n")(signal, sizes, dims, norm) if dims else signal
    return result, _slack(kind, signal, prod(sizes), dims, norm, dtype) if rounds(dtype) else None


def _resized(values: Array, sizes: dict[int, int]) -> Array:
    resized = np.zeros([sizes.get(d, n) for d, n in enumerate(values.shape)], values.dtype)
    common = tuple(map(slice, map(min, values.shape, resized.shape)))
    resized[common] = values[common]
    return resized


def complex_of(dtype: DType) -> DType:
    return promote_types(dtype, dtypes.complex64)


def _slack(
    kind: str, signal: Array, points: int, dims: Sequence[int], norm: str | None, dtype: DType
) -> Array:
    """A fast transform is accurate in norm: an error in one stage can reach any output.

    It may be a convolution whose own sums are `points` times larger, and may then overflow.
    """
    sizes = np.abs(signal)
    peak = sizes.max(tuple(dims), keepdims=True) + dtype.tiny
    length = peak * np.sqrt(np.square(sizes / peak).sum(tuple(dims), keepdims=True))
    whole = (length + dtype.tiny) * sqrt(points * (2 if kind == "irfft" else 1))
    slack = _roundings(points) * dtype.eps * (whole * _scale(kind, points, norm) + dtype.tiny)
    return unspecified_where(~(whole * points < dtype.max / 4), slack)


def backward_error(kind: str, points: int, norm: str | None) -> float:
    """In eps of the largest gradient that flows in. The backward pass is a transform too."""
    return _roundings(points) * points * _scale(kind, points, norm) * (2 if kind == "irfft" else 1)


def _roundings(points: int) -> float:
    """In eps: a twiddle factor, its product and a sum for each stage, and a window and a scale."""
    return 3 * log2(points) + 2


def _scale(kind: str, points: int, norm: str | None) -> float:
    return float(points ** -(1 - _POWERS[norm] if kind.startswith("i") else _POWERS[norm]))
