"""Short-time Fourier transforms, and their window."""

from typing import Any, NamedTuple

import numpy as np

from torchconform.reference.core import dtypes
from torchconform.reference.core.accuracy import (
    accumulator,
    allow_in_gradient,
    finite_size,
    unspecified_where,
)
from torchconform.reference.core.dtypes import Array, DType
from torchconform.reference.core.outcomes import may_refuse_if, require, unspecified_if
from torchconform.reference.core.promotion import promote_types
from torchconform.reference.core.semantics import models
from torchconform.reference.core.slots import folded
from torchconform.reference.core.tensor import Tensor, new
from torchconform.reference.creation import created, shape_of
from torchconform.reference.fft import MOST_POINTS, backward_error, complex_of, transformed
from torchconform.reference.padding import pad

_LEAST_ENVELOPE = 1e-10  # below which it may be taken for zero


@models("torch.hann_window")
def hann_window(
    window_length: int, periodic: bool = True, *, dtype: DType | None = None, **options: Any
) -> Tensor:
    (length,), dtype = shape_of(window_length), dtype or dtypes.float32
    require(dtype.is_inexact, "rejects-non-float")
    unspecified_if(dtype.is_complex, "a complex window")
    may_refuse_if(not length)
    if length == 1:
        return created(new([1.0], dtype), **options)
    angles = 2 * np.pi * np.arange(length) / (length if periodic else length - 1)
    return created(new(np.sin(angles / 2) ** 2, dtype, _hann_slack(angles, dtype)), **options)


@models("torch.stft Tensor.stft")
def stft(
    input: Tensor,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Tensor | None = None,
    center: bool = True,
    pad_mode: str = "reflect",
    normalized: bool = False,
    onesided: bool | None = None,
    return_complex: bool | None = None,
    align_to_window: bool | None = None,
) -> Tensor:
    unspecified_if(align_to_window is not None, "a keyword that has no documentation")
    require(input.ndim in (1, 2), "rejects-rank")
    unspecified_if(not input.dtype.is_inexact, "a signal of integers")
    dtype = _precision(input, window)
    require(return_complex is not None or dtype.is_complex, "rejects-no-return-complex")
    require(not (onesided and dtype.is_complex), "rejects-complex-onesided")
    hop, weights, kept = framing(n_fft, hop_length, win_length, window)
    may_refuse_if(center and not input.numel())
    # Each frame's places in the signal, counted from 1. Place 0 is the constant of the padding.
    places = new(np.arange(1, input.shape[-1] + 1)[None], dtypes.int64)
    padded = pad(places, (n_fft // 2,) * 2, pad_mode) if center else places
    require(n_fft <= padded.numel(), "rejects-short-signal")
    read = padded.values[0][_frames((padded.numel() - n_fft) // hop + 1, n_fft, hop)]
    frames = np.insert(input.values, 0, 0, -1)[..., read]
    kind = "rfft" if onesided or (onesided is None and not dtype.is_complex) else "fft"
    norm = "ortho" if normalized else None
    spectra, slack = transformed(kind, frames * weights, (n_fft,), (input.ndim,), norm, dtype)
    if slack is None:
        is_shared = input.requires_grad and not center and input.overlaps_itself()
        unspecified_if(is_shared, "how elements that share a cell share its gradient")
        return _spectrogram(new(spectra.swapaxes(-1, -2), complex_of(dtype)), return_complex)
    error = backward_error(kind, n_fft, norm)
    uses = folded(np.add, np.zeros(places.numel() + 1), read, finite_size(weights))
    allow_in_gradient(input, error * uses[1:], dtype)
    allow_in_gradient(window, error * finite_size(frames).reshape(-1, n_fft).sum(0)[kept], dtype)
    result = new(spectra.swapaxes(-1, -2), complex_of(dtype), slack.swapaxes(-1, -2))
    return _spectrogram(result, return_complex)


def _spectrogram(result: Tensor, return_complex: bool | None) -> Tensor:
    if return_complex is not False:
        return result
    may_refuse_if(True)  # it is deprecated
    parts = np.stack([result.values.real, result.values.imag], -1)
    return new(parts, result.dtype.real, None if result.slack is None else result.slack[..., None])


@models("torch.istft Tensor.istft")
def istft(
    input: Tensor,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Tensor | None = None,
    center: bool = True,
    normalized: bool = False,
    onesided: bool | None = None,
    length: int | None = None,
    return_complex: bool = False,
) -> Tensor:
    """The signal whose frames are nearest to the given ones, in the sense of least squares."""
    require(input.dtype.is_complex, "rejects-real")
    require(input.ndim in (2, 3), "rejects-rank")
    dtype, spectra = _precision(input, window), input.values.swapaxes(-1, -2)
    hop, weights, kept = framing(n_fft, hop_length, win_length, window)
    may_refuse_if(hop > kept.stop - kept.start)
    onesided = spectra.shape[-1] != n_fft if onesided is None else onesided
    require(spectra.shape[-1] == (n_fft // 2 + 1 if onesided else n_fft), "rejects-frequencies")
    require(not (onesided and return_complex), "rejects-complex-onesided")
    unspecified_if(not input.numel(), "a spectrogram without frames")
    if not return_complex:
        is_hermitian = onesided or np.array_equal(spectra, spectra[..., -np.arange(n_fft)].conj())
        unspecified_if(np.iscomplexobj(weights) or not is_hermitian, "a signal that is not real")
    kind, norm = "ifft" if return_complex else "irfft", "ortho" if normalized else None
    frames, slack = transformed(kind, spectra, (n_fft,), (input.ndim - 1,), norm, input.dtype)
    overlap = Overlap(spectra.shape[-2], n_fft, hop, center, length)
    envelope = overlap.added(np.abs(weights) ** 2)
    unspecified_if(np.isnan(envelope).any(), "whether a window of NaN leaves a gap")
    require(not (envelope == 0).any(), "rejects-gap")
    may_refuse_if((envelope < _LEAST_ENVELOPE).any())
    signal = overlap.added(frames * weights.conj()) / envelope
    dtype = dtype if return_complex else dtype.real
    if slack is None:
        return new(overlap.extended(signal), dtype)
    coarse = max(input.dtype, (window or input).dtype, key=lambda each: each.eps)
    errors = _istft_errors(frames, slack, np.abs(weights), overlap, coarse)
    allow_in_gradient(
        input, (backward_error(kind, n_fft, norm) + overlap.depth) * errors.gain, coarse
    )
    allow_in_gradient(window, errors.of_window[kept], coarse)
    return new(overlap.extended(signal), dtype, overlap.extended(errors.of_signal))


class Overlap:
    """Frames that are laid over each other, and the stretch of them that is the signal."""

    def __init__(self, count: int, n_fft: int, hop: int, center: bool, length: int | None) -> None:
        self.span, start = n_fft + (count - 1) * hop, n_fft // 2 if center else 0
        self.length = self.span - 2 * start if length is None else length
        unspecified_if(self.length <= 0, "a signal without samples")
        unspecified_if(max(self.length, self.span) > MOST_POINTS, "more than memory may hold")
        self.depth = -(-n_fft // hop)  # the most frames that one sample is in
        self.places, self.kept = _frames(count, n_fft, hop), slice(start, start + self.length)

    def added(self, frames: Array) -> Array:
        frames = np.broadcast_to(frames, frames.shape[:-2] + self.places.shape)
        starts = self.span * np.arange(frames.size // self.places.size)
        slots = np.add.outer(starts, self.places).ravel()
        blank = np.zeros((*frames.shape[:-2], self.span), frames.dtype)
        return folded(np.add, blank, slots, frames.ravel())[..., self.kept]

    def framed(self, signal: Array) -> Array:
        whole = np.zeros((*signal.shape[:-1], self.span))
        whole[..., self.kept] = signal
        return whole[..., self.places]

    def extended(self, signal: Array) -> Array:
        """With zeros where the length reaches beyond the last frame."""
        tail = np.zeros((*signal.shape[:-1], self.length - signal.shape[-1]))
        return np.concatenate([signal, tail], -1)


def _frames(count: int, n_fft: int, hop: int) -> Array:
    return np.add.outer(np.arange(count) * hop, np.arange(n_fft))


def framing(
    n_fft: int, hop_length: int | None, win_length: int | None, window: Tensor | None
) -> tuple[int, Array, slice]:
    """The hop, the window padded with zeros on both sides, and where in that the window lies."""
    hop = n_fft // 4 if hop_length is None else hop_length
    width = n_fft if win_length is None else win_length
    require(hop > 0 and 0 < width <= n_fft, "rejects-lengths")
    unspecified_if(n_fft > MOST_POINTS, "more points than memory may hold")
    may_refuse_if(hop > MOST_POINTS)  # as a stride, it may overflow
    require(window is None or window.shape == (width,), "rejects-window")
    given = np.ones(width) if window is None else window.values + 0.0
    kept = slice((n_fft - width) // 2, (n_fft - width) // 2 + width)
    return hop, np.pad(given, (kept.start, n_fft - kept.stop)), kept


def _precision(input: Tensor, window: Tensor | None) -> DType:
    for tensor in (input, window or input):
        unspecified_if(accumulator(tensor.dtype) is not tensor.dtype, "a transform in complex32")
        unspecified_if(not tensor.dtype.is_inexact, "a window of integers")
        unspecified_if(tensor.place != input.place, "a window on another device")
    return promote_types(input.dtype, (window or input).dtype)


def _hann_slack(angles: Array, dtype: DType) -> Array:
    """The index, the step and their product are rounded, and then the cosine and the sum."""
    return np.asarray(dtype.eps * (1.5 + angles * np.abs(np.sin(angles))))


class _Errors(NamedTuple):
    of_signal: Array
    of_window: Array  # its gradient, in eps
    gain: float  # the most that a frame's error grows on its way to the signal


def _istft_errors(
    frames: Array, slack: Array, weights: Array, overlap: Overlap, dtype: DType
) -> _Errors:
    """Beside the transforms' `slack`, the sums above and below the quotient round."""
    envelope, sizes = overlap.added(weights**2), np.abs(frames)
    of_frames = slack + (2 * overlap.depth + 8) * dtype.eps * (sizes + dtype.tiny)
    underflow = overlap.depth * dtype.tiny * dtype.eps
    of_signal = (overlap.added(of_frames * weights) + underflow) / envelope
    shares = overlap.framed(1 / envelope)
    of_window = (of_frames + 2 * weights * overlap.framed(of_signal)) * shares / dtype.eps
    # A complex quotient multiplies by the divisor first.
    largest = (overlap.added(sizes * weights) + envelope) * np.maximum(envelope, 1 / envelope)
    return _Errors(
        unspecified_where(~(np.isfinite(of_signal) & (largest < dtype.max / 4)), of_signal),
        of_window.reshape(-1, len(weights)).sum(0),
        (weights * shares).max(),
    )
