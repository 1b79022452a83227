import numpy as np
import pytest

from torchconform.reference.core.outcomes import Refused

A = "tensor([[2.0, 1.0], [0.0, 4.0]])"
JUNK = "tensor([[2.0, 1.0], [nan, 4.0]])"
B = "tensor([[4.0], [8.0]])"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"torch.linalg.solve({A}, {B})", [[1], [2]]),
        (f"torch.linalg.solve({A}, tensor([[4.0, 6.0]]), left=False)", [[2, 1]]),
        (
            f"torch.linalg.solve({A}.expand(2, 2, 2), tensor([[4.0, 8.0], [2.0, 0.0]]))",
            [[1, 2], [1, 0]],
        ),
        ("torch.linalg.solve(torch.eye(160).repeat(2, 1, 1), ones(2, 160))", [[1] * 160] * 2),
        (f"torch.linalg.solve_triangular({JUNK}, {B}, upper=True)", [[1], [2]]),
        (
            f"torch.linalg.solve_triangular({JUNK}, {B}, upper=True, unitriangular=True)",
            [[-4], [8]],
        ),
        (f"torch.cholesky_solve(tensor([[6.0], [19.0]]), {A}, True)", [[1], [1]]),
        (f"torch.linalg.inv({A})", [[0.5, -0.125], [0, 0.25]]),
    ],
)
def test_values(evaluate, text, expected):
    assert evaluate(text).values.tolist() == expected


def test_slack_grows_with_the_condition_number(evaluate):
    def slack(least):
        matrix = f"tensor([[1.0, 0.0], [0.0, {least}]])"
        return evaluate(f"torch.linalg.solve({matrix}, tensor([1.0, 0.0]))").slack.max()

    assert slack(1.0) < 1e-5
    assert slack(1e-3) == pytest.approx(1e3 * slack(1.0), rel=0.01)
    assert slack(1e-7) == np.inf


def test_only_what_no_rounding_makes_invertible_must_be_refused(evaluate):
    assert np.isinf(evaluate("torch.linalg.inv(ones(2, 2))").slack).all()
    with pytest.raises(Refused, match="singular"):
        evaluate("torch.linalg.inv(tensor([[1.0, 0.0], [2.0, 0.0]]))")
