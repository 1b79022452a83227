import numpy as np
import pytest

from torchconform.reference.core.outcomes import Refused

CUBE = np.arange(24.0).reshape(2, 3, 4)


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("narrow(2, -3, 2)", CUBE[..., 1:3]),
        ("narrow(1, tensor(3), 0)", CUBE[:, 3:]),
        ("select(1, -1)", CUBE[:, 2]),
        ("diagonal(1, 1, 2)", np.diagonal(CUBE, 1, 1, 2)),
        ("diagonal(-2, 2, 0)", np.diagonal(CUBE, -2, 2, 0)),
        ("diagonal(5)", np.diagonal(CUBE, 5)),
        ("unfold(2, 2, 2)", CUBE.reshape(2, 3, 2, 2)),
        ("unfold(1, 2, 1)", np.lib.stride_tricks.sliding_window_view(CUBE, 2, 1)),
        ("as_strided((2, 2), (1, 10), 12)", [[12, 22], [13, 23]]),
        ("select(0, 1).as_strided((2,), (3,))", [12, 15]),
    ],
)
def test_values(evaluate, call, expected):
    assert np.array_equal(evaluate(f"counting(2, 3, 4).{call}").values, expected)


@pytest.mark.parametrize(
    ("call", "rule"),
    [
        ("narrow(0, -1, 2)", "out-of-range"),
        ("select(0, -5)", "out-of-range"),
        ("unfold(0, 5, 1)", "bad-size"),
        ("as_strided((2,), (-1,))", "outside-storage"),
        ("as_strided((), (), 4)", "outside-storage"),
    ],
)
def test_refusal(evaluate, call, rule):
    with pytest.raises(Refused, match=f"rejects-{rule}"):
        evaluate(f"counting(4).{call}")
