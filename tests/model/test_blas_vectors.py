import pytest

POINTS = "tensor([[0.0, 0.0], [3.0, 4.0]]), tensor([[3.0, 0.0]])"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("tensor([1j, 2]).outer(tensor([1j]))", [[-1], [2j]]),
        ("torch.linalg.cross(tensor([1, 0, 0]), tensor([0, 1, 0]))", [0, 0, 1]),
        ("tensor([[1], [2], [3]]).cross(tensor([[4], [5], [6]]))", [[-3], [6], [-3]]),
        (f"torch.cdist({POINTS})", [[3], [4]]),
        (f"torch.cdist({POINTS}, 0)", [[1], [1]]),
        ("torch.cdist(tensor([[3.0, 4.0]]), zeros(1, 2), inf)", [[4]]),
        ("torch.cdist(counting(1, 0), counting(2, 0), inf)", [[0, 0]]),
    ],
)
def test_values(evaluate, text, expected):
    assert evaluate(text).values.tolist() == expected


def test_only_a_distance_through_a_product_may_cancel(evaluate):
    def slack(rows):
        return evaluate(f"torch.cdist(ones({rows}, 2), ones(1, 2))").slack.max()

    assert slack(25) < 1e-30 < 1e-4 < slack(26) < 1e-2
