import numpy as np
import pytest


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("torch.hann_window(4)", [0, 0.5, 1, 0.5]),
        ("torch.hann_window(3, False)", [0, 1, 0]),
        ("torch.hann_window(1)", [1]),
        ("counting(4).stft(2, 2, return_complex=True)", [[1, 3, 5], [1, -1, 1]]),
        ("counting(4).stft(2, 2, pad_mode='constant', return_complex=True)[0]", [0, 3, 3]),
        ("counting(4).stft(4, 1, 1, center=False, return_complex=True)", [[1], [-1j], [-1]]),
    ],
)
def test_values(evaluate, text, expected):
    np.testing.assert_allclose(evaluate(text).values, expected, atol=1e-12)


@pytest.mark.parametrize(
    ("window", "inverse"), [("[1.0, 2.0, 3.0]", ""), ("[1j, 2, 3]", "return_complex=True")]
)
def test_istft_undoes_stft_and_pads_with_zeros(evaluate, window, inverse):
    framing = f"5, 2, 3, tensor({window}), normalized=True"
    spectra = f"counting(7).stft({framing}, pad_mode='constant', return_complex=True)"
    signal = evaluate(f"{spectra}.istft({framing}, length=8, {inverse})")
    np.testing.assert_allclose(signal.values, [*range(7), 0], atol=1e-12)


def test_istft_solves_least_squares(evaluate):
    """The one sample is 1 by the first frame, and 0 by the second, whose weight is half."""
    spectra = "tensor([[2j, 0], [-2j, 0]])"
    signal = evaluate(f"{spectra}.istft(2, 1, window=tensor([1 + 0j, 2j]), return_complex=True)")
    np.testing.assert_allclose(signal.values, [0.8])
