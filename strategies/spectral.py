"""Cases for short-time Fourier transforms, and their window."""

from typing import Any

import numpy as np

from torchconform.reference.core import dtypes
from torchconform.reference.core.case import Input, Step, call
from torchconform.reference.core.dtypes import DType
from torchconform.reference.core.shapes import Shape
from torchconform.reference.fft import complex_of
from torchconform.strategies import creation
from torchconform.strategies.core.arguments import passing
from torchconform.strategies.core.draw import Draw
from torchconform.strategies.fft import signal

_FRAMING = ("n_fft", "hop_length", "win_length", "window", "center")
_POINTS = {4: 3, 8: 4, 5: 2, 6: 2, 7: 2, 16: 2, 2: 1, 3: 1, 1: 0.5, 33: 1, 64: 1, 400: 0.4}
_PAD_MODES = ("constant", "reflect", "replicate", "circular")


def hann_window(draw: Draw) -> Step:
    lengths = {4: 2, 1: 2, 2: 2, 3: 2, 0: 1, 5: 2, 16: 1, 37: 2, 400: 2, 2051: 1, 70_000: 0.4}
    length = -1 if draw.breaks() else draw.varied(lengths)
    options = creation.options(draw) | draw.optional(periodic=draw.sometimes(0.4))
    if draw.breaks(0.04):
        options = {"dtype": draw.varied([*dtypes.INTEGERS, dtypes.bool_])}
    if "periodic" in options and draw.sometimes(0.5):
        return call(length, options.pop("periodic"), **options)
    return call(length, **options)


def stft(draw: Draw) -> Step:
    weighing = complex_of(draw.dtype) if draw.sometimes(0.15) else draw.dtype.real
    n_fft, hop, options = _framing(draw, weighing)
    length = n_fft + hop * (_frame_count(draw) - 1) + draw.varied([0, 1, hop - 1])
    if draw.sometimes(0.15):  # only the padding makes it long enough, if anything does
        length = draw.varied([n_fft // 2 + 1, n_fft // 2 + 1, n_fft // 2, n_fft - 1])
    input = signal(draw, (*_batch(draw), max(length, 0)), draw.dtype)
    is_complex = any(x.dtype.is_complex for x in (input, options.get("window") or input))
    if draw.sometimes(0.5):
        options["pad_mode"] = "mirror" if draw.breaks(0.03) else draw.varied(_PAD_MODES)
    options |= draw.optional(
        normalized=draw.sometimes(0.5),
        onesided=draw.breaks(0.05) if is_complex else draw.sometimes(0.4),
    )
    if not (draw.sometimes(0.5) if is_complex else draw.breaks(0.02)):
        options["return_complex"] = not draw.sometimes(0.15)
    return passing(draw, input, _FRAMING, options)


def istft(draw: Draw) -> Step:
    return_complex = draw.sometimes(0.25)
    weighing = draw.dtype if return_complex and draw.sometimes(0.4) else draw.dtype.real
    if draw.sometimes(0.05):
        weighing = draw.varied([dtypes.float32, dtypes.float64])
    n_fft, hop, options = _framing(draw, weighing)
    # A move of one frequency leaves a two-sided spectrum no longer Hermitian.
    onesided = draw.breaks(0.05) if return_complex else draw.smooth or draw.sometimes(0.75)
    count = _frame_count(draw) + 1
    frequencies = (n_fft // 2 + 1 if onesided else n_fft) + draw.breaks(0.03)
    dtype = draw.dtype.real if draw.breaks(0.02) else draw.dtype
    input = signal(draw, (*_batch(draw), frequencies, count), dtype)
    if not (onesided or return_complex):
        half = draw.tensor(input.shape, dtype, values=("eighths", "uniform")).values
        input = draw.with_values(half + half[..., -np.arange(frequencies), :].conj(), dtype)
    options |= draw.optional(normalized=draw.sometimes(0.5))
    if draw.sometimes(0.4) or n_fft <= 2:
        options["onesided"] = onesided
    if return_complex or draw.sometimes(0.2):
        options["return_complex"] = return_complex
    if draw.sometimes(0.45):
        usual = hop * (count - 1)
        lengths = [usual, usual + 1, usual - 1, 1, usual + n_fft // 2, usual + n_fft + 3]
        options["length"] = draw.or_extreme(draw.varied(lengths))
    return passing(draw, input, _FRAMING, options)


def _framing(draw: Draw, weighing: DType) -> tuple[int, int, dict[str, Any]]:
    """n_fft, the hop, and the arguments that give those and the window."""
    n_fft = width = draw.one_of(_POINTS)
    options: dict[str, Any] = {"n_fft": n_fft}
    if draw.sometimes(0.4):
        width = options["win_length"] = max(draw.varied([n_fft - 1, n_fft // 2, n_fft - 3]), 1)
    hop = n_fft // 4
    if not hop or draw.sometimes(0.7):
        hops = [width // 2, width // 2, 1, width // 3, width - 1, width, width + 2]
        hop = options["hop_length"] = max(draw.varied(hops), 1)
    if draw.sometimes(0.8):
        shape = draw.one_of([(width + 1,), (1, width)]) if draw.breaks(0.03) else (width,)
        options["window"] = _window(draw, shape, weighing)
    if draw.breaks(0.06):
        name, wrong = draw.one_of(
            {("hop_length", 0): 1, ("win_length", n_fft + 1): 1, ("n_fft", -1): 1}
        )
        options[name] = draw.varied([wrong, 0])
    options["n_fft"] = draw.or_extreme(options["n_fft"])
    if "hop_length" in options:
        options["hop_length"] = draw.or_extreme(options["hop_length"])
    return n_fft, hop, options | draw.optional(center=draw.sometimes(0.45))


def _window(draw: Draw, shape: Shape, dtype: DType) -> Input:
    if draw.sometimes(0.3):  # Hann's, which starts at 0
        hann = np.sin(np.pi * np.arange(shape[-1]) / shape[-1]) ** 2
        return draw.with_values(hann.reshape(shape), dtype)
    return draw.tensor(shape, dtype, values=draw.or_any(("positive", "positive", "eighths")))


def _frame_count(draw: Draw) -> int:
    return draw.varied({2: 3, 1: 2, 3: 3, 5: 2, 19: 1})


def _batch(draw: Draw) -> Shape:
    if draw.breaks(0.02):
        return (2, 2)
    return draw.one_of({(): 4, (2,): 3, (1,): 1.5, (3,): 1, (0,): 0.3})
