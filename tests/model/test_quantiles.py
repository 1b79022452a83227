import numpy as np
import pytest


@pytest.mark.parametrize("interpolation", ["linear", "lower", "higher", "nearest", "midpoint"])
def test_quantiles_are_numpys(evaluate, interpolation):
    rows, shares = [[7.0, 1.0, 4.0, 2.0], [0.0, 8.0, 3.0, 3.0]], [0.0, 0.25, 0.5, 0.875, 1.0]
    result = evaluate(
        f"tensor({rows}).quantile(tensor({shares}), 1, interpolation='{interpolation}')"
    )
    np.testing.assert_allclose(result.values, np.quantile(rows, shares, 1, method=interpolation))
    assert result.slack.max() < 1e-5


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("tensor([0.0, inf]).quantile(0.6)", np.inf),
        ("tensor([0.0, inf]).quantile(0.0)", 0),
        ("tensor([0.0, nan, 1.0]).quantile(0.0)", np.nan),
    ],
)
def test_quantiles_beside_special_values(evaluate, text, expected):
    np.testing.assert_equal(evaluate(text).values, expected)


def test_kthvalue_ranks_nan_highest_and_takes_any_tie(evaluate):
    values, indices = evaluate("tensor([nan, 2.0, 1.0, 2.0]).kthvalue(3)")
    assert values.values == 2
    assert [k for k in range(4) if not indices.promise(np.array(k))] == [1, 3]


def test_the_index_of_a_mode_is_of_the_one_that_torch_chose(evaluate):
    values, indices = evaluate("tensor([4, 7, 7, 4, 5]).mode()")
    assert values.promise(np.array(5))
    assert values.promise(np.array(7)) is None
    assert [k for k in range(5) if not indices.promise(np.array(k))] == [1, 2]
