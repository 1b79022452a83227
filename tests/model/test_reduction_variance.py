import numpy as np
import pytest

from torchconform.reference.core.outcomes import Refused

X = "tensor([2.0, 4.0, 4.0, 4.0, 5.0, 5.0, 7.0, 9.0])"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"{X}.var()", 32 / 7),
        (f"{X}.std(False)", 2),
        (f"{X}.std(0, False, True)", [2]),
        (f"{X}.var(correction=4)", 8),
        (f"{X}.var(correction=9)", np.inf),
        ("counting(2, 3).var(0)", [4.5, 4.5, 4.5]),
        ("tensor([3 + 4j, -3 - 4j]).std(correction=0)", 5),
        ("tensor(1.0).var()", np.nan),
        ("tensor([inf, 1.0]).var()", np.nan),
    ],
)
def test_values(evaluate, text, expected):
    np.testing.assert_equal(evaluate(text).values.tolist(), expected)


def test_the_one_pass_formula_is_outside_the_bound(evaluate):
    data = np.array([10_001, 10_002, 10_003], np.float32)
    variance = evaluate(f"tensor({data.tolist()}).var(correction=0)")
    assert variance.values == pytest.approx(2 / 3)
    assert abs((data**2).mean() - data.mean() ** 2 - variance.values) > 10 * variance.slack


def test_integers_are_refused(evaluate):
    with pytest.raises(Refused, match="integer"):
        evaluate("tensor([1, 2]).std()")
