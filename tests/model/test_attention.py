from math import log

import numpy as np
import pytest

ATTEND = "F.scaled_dot_product_attention"
# Each query weights the two values 1 to 3.
OPERANDS = f"tensor([[1.0], [1.0]]), tensor([[0.0], [{log(3)}]]), tensor([[4.0], [8.0]])"


@pytest.mark.parametrize(
    ("arguments", "means"),
    [
        ("", [7, 7]),
        ("scale=2.0", [7.6, 7.6]),
        ("is_causal=True", [4, 7]),
        ("is_causal=True, scale=-1.0", [4, 5]),
        ("tensor([[False, True], [True, True]])", [8, 7]),
        (f"tensor([{log(3)}, 0.0])", [6, 6]),
        ("tensor([[0.0, -3e38]])", [4, 4]),
    ],
)
def test_attention(evaluate, arguments, means):
    result = evaluate(f"{ATTEND}({OPERANDS}, {arguments})")
    assert result.values.ravel() == pytest.approx(means)
    assert (result.slack < 1e-4).all()


def test_the_default_scale_is_by_the_queries_features(evaluate):
    key = f"tensor([[0.0, 0.0, 0.0, 0.0], [0.0, {2 * log(3)}, 0.0, 0.0]])"
    result = evaluate(f"{ATTEND}(counting(1, 4), {key}, tensor([[4.0], [8.0]]))")
    assert result.values.item() == pytest.approx(7)


def test_consecutive_heads_share_their_keys(evaluate):
    shared = "counting(2, 1, 1)"
    result = evaluate(f"{ATTEND}(counting(4, 1, 1), {shared}, {shared}, enable_gqa=True)")
    assert result.values.ravel().tolist() == [0, 0, 1, 1]


def test_only_a_query_that_sees_no_key_is_open(evaluate):
    result = evaluate(f"{ATTEND}({OPERANDS}, tensor([[False], [True]]))")
    assert np.isinf(result.slack).ravel().tolist() == [True, False]
