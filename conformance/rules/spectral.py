"""Rules for short-time Fourier transforms, and their window."""

from torchconform.reference.core import dtypes
from torchconform.rules.creation import FRESH, NEGATIVE_SIZE, USUAL
from torchconform.spec.operation import Operation
from torchconform.strategies import spectral

_LENGTHS = "A hop below 1, and a win_length below 1 or above n_fft, are refused."
_WINDOW = "A window that is no vector of win_length elements is refused."


def _stft(arguments: str, input: str = "counting(8)") -> str:
    return f"torch.stft({input}, {arguments}, return_complex=True)"


def _istft(arguments: str, input: str = "counting(3, 4, dtype=torch.complex64)") -> str:
    return f"torch.istft({input}, {arguments})"


OPERATIONS = [
    Operation(
        "stft",
        spectral.stft,
        example=_stft("4, 2, window=tensor([0.5, 1.0, 1.0, 0.5])"),
        says={
            "values": "Each column is the Fourier transform of n_fft samples times the window, "
            "which is padded with zeros on both sides. They start hop_length apart, and with "
            "center the signal is first padded by n_fft // 2 at each end.",
            "shape": "After the batch come n_fft frequencies, or n_fft // 2 + 1 if onesided, and "
            "then the frames. With return_complex=False, a last dim holds the two parts.",
            "dtype": "The result is complex unless return_complex is False, in the precision that "
            "the input and the window promote to.",
        },
        rejects={
            "rank": (
                "An input of neither one nor two dims is refused.",
                _stft("4", "counting(2, 2, 8)"),
            ),
            "lengths": (_LENGTHS, _stft("4, 0")),
            "window": (_WINDOW, _stft("4, window=counting(5)")),
            "short-signal": (
                "A signal that does not fill one frame is refused.",
                _stft("9, center=False"),
            ),
            "too-wide": (
                "Padding that would reflect or wrap more than once is refused.",
                _stft("16"),
            ),
            "mode": ("With center, an unknown pad_mode is refused.", _stft("4, pad_mode='mirror'")),
            "no-return-complex": (
                "A real input and window are refused without return_complex.",
                "torch.stft(counting(8), 4)",
            ),
            "complex-onesided": (
                "onesided is refused for a complex input or window.",
                _stft("4, onesided=True", "counting(8, dtype=torch.complex64)"),
            ),
        },
        dtypes=(dtypes.float32, dtypes.float64, *dtypes.COMPLEX),
        gradient=True,
        effort=0.6,
    ),
    Operation(
        "istft",
        spectral.istft,
        example=_istft("4, 2, window=tensor([0.5, 1.0, 1.0, 0.5])"),
        says={
            "values": "The result is the signal whose stft is nearest to the input by least "
            "squares, followed by zeros if length reaches beyond the last frame.",
            "shape": "After the batch come length samples; by default all that the frames cover, "
            "less n_fft // 2 at each end with center.",
            "dtype": "The result is real unless return_complex is True, in the precision that the "
            "input and the window promote to.",
        },
        rejects={
            "real": ("A real input is refused.", _istft("4", "counting(3, 4)")),
            "rank": (
                "An input of neither two nor three dims is refused.",
                _istft("4", "counting(3, dtype=torch.complex64)"),
            ),
            "lengths": (_LENGTHS, _istft("4, 0")),
            "window": (_WINDOW, _istft("4, window=counting(5)")),
            "frequencies": (
                "An input without n_fft frequencies, or n_fft // 2 + 1 if onesided, is refused.",
                _istft("8"),
            ),
            "complex-onesided": (
                "return_complex is refused for a one-sided input.",
                _istft("4, return_complex=True"),
            ),
            "gap": (
                "Windows that are all zero at a sample of the result are refused.",
                _istft("4, window=zeros(4)"),
            ),
        },
        dtypes=dtypes.COMPLEX,
        gradient=True,
        effort=0.6,
    ),
    Operation(
        "hann_window",
        spectral.hann_window,
        example="torch.hann_window(6, device=device)",
        says={
            **USUAL,
            "values": "Element n is the squared sine of pi * n / N, where N is the length if "
            "periodic, and one less otherwise. A window of one element is 1.",
            "shape": "The result is a vector of the given length.",
        },
        rejects={
            "negative-size": (NEGATIVE_SIZE, "torch.hann_window(-1)"),
            "non-float": (
                "An integer or bool dtype is refused.",
                "torch.hann_window(4, dtype=torch.int64)",
            ),
        },
        sharing=FRESH,
        dtypes=dtypes.FLOATS,
        effort=0.25,
    ),
]
