"""Known divergences in short-time Fourier transforms, and their window."""

from types import SimpleNamespace

import numpy as np

from torchconform.reference.core import dtypes
from torchconform.reference.core.dtypes import Array
from torchconform.reference.core.tensor import Tensor, new
from torchconform.reference.spectral import Overlap, framing
from torchconform.spec.divergence import Divergence
from torchconform.spec.symptoms import computes, modelled, raises, wrong_elements


def _without_conjugate(call: SimpleNamespace) -> Tensor:
    """The frames times the window, over the sum of its squares."""
    hop, weights, _ = framing(call.n_fft, call.hop_length, call.win_length, call.window)
    overlap = Overlap(call.input.shape[-1], call.n_fft, hop, call.center, call.length)
    ratio = overlap.extended(overlap.added(np.abs(weights) ** 2) / overlap.added(weights**2))
    other = modelled(call, window=new(call.window.values.conj(), call.window.dtype))
    slack = None if other.slack is None else 2 * other.slack * np.maximum(np.abs(ratio), 1) ** 2
    return new(other.values * ratio, other.dtype, slack)


def _beyond_float16(call: SimpleNamespace) -> Array:
    return np.isinf(dtypes.float16.round(np.arange(call.window_length)))


DIVERGENCES = [
    Divergence(
        "istft-complex-window-not-conjugated",
        "istft multiplies by a complex window and divides by its squares, where least squares "
        "needs the conjugate and the squared moduli. It refuses a window whose squares cancel.",
        rules=["istft.values", "istft.gradient", "istft.accepts-valid"],
        when=lambda call, _: call.window is not None and call.window.dtype.is_complex,
        symptoms=[computes(_without_conjugate), raises("window overlap add min", seldom=True)],
        reproducer="""
            frames = tensor([[1 + 0j, 2 + 0j], [0j, 1j]])
            torch.istft(frames, 2, 1, window=tensor([1 + 0j, 2j]), return_complex=True)
        """,
    ),
    Divergence(
        "istft-one-point-centered",
        "With center and n_fft=1, istft trims the whole signal away and raises.",
        rules=["istft.accepts-valid"],
        when=lambda call, _: call.n_fft == 1 and call.center and call.length is None,
        symptoms=[raises(r"min\(\): Expected reduction dim")],
        reproducer="torch.istft(tensor([[1 + 0j, 2 + 0j]]), 1, 1)",
    ),
    Divergence(
        "hann-window-index-overflows",
        "A float16 window counts its elements in float16, and is NaN from number 65,520 on.",
        rules=["hann_window.values"],
        when=lambda call, _: call.dtype is dtypes.float16,
        symptoms=[wrong_elements(gives=np.nan, where=_beyond_float16)],
        reproducer="torch.hann_window(65536, dtype=torch.float16, device=device)",
    ),
]
