import numpy as np
import pytest

from torchconform.reference.core import dtypes
from torchconform.reference.core.outcomes import Refused


def matrix(n):
    return np.exp(-2j * np.pi * np.outer(range(n), range(n)) / n)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("torch.fft.fft(counting(4))", [6, -2 + 2j, -2, -2 - 2j]),
        ("torch.fft.fft(counting(2), 5, norm='forward')", matrix(5)[1] / 5),
        ("torch.fft.ifft(counting(4), 2, norm='ortho')", np.array([1, -1]) / 2**0.5),
        ("torch.fft.rfft(counting(4))", [6, -2 + 2j, -2]),
        ("torch.fft.irfft(tensor([6 + 9j, -2 + 2j, -2 + 9j]))", [0, 1, 2, 3]),
        ("torch.fft.fft2(counting(2, 3))", matrix(2) @ np.arange(6).reshape(2, 3) @ matrix(3)),
        ("torch.fft.irfftn(torch.fft.rfftn(counting(2, 3)), (2, 3))", [[0, 1, 2], [3, 4, 5]]),
    ],
)
def test_values(evaluate, text, expected):
    result = evaluate(text)
    np.testing.assert_allclose(result.values, expected, atol=1e-12)
    assert result.slack.max() < 1e-4


@pytest.mark.parametrize(
    ("text", "shape"),
    [
        ("torch.fft.rfft(zeros(0, 8))", (0, 5)),
        ("torch.fft.rfftn(zeros(4, 6), dim=(1, 0))", (3, 6)),
        ("torch.fft.irfft2(zeros(2, 4, 6), (3, -1))", (2, 3, 10)),
    ],
)
def test_shapes(evaluate, text, shape):
    assert evaluate(text).shape == shape


def test_a_nan_opens_its_own_signal_alone(evaluate):
    result = evaluate("torch.fft.fft(tensor([[1.0, nan], [1.0, 2.0]]))")
    assert result.dtype is dtypes.complex64
    assert np.isinf(result.slack).tolist() == [[True, True], [False, False]]


def test_one_frequency_gives_no_points_by_default(evaluate):
    with pytest.raises(Refused, match="size"):
        evaluate("torch.fft.irfft(tensor([1j]))")
