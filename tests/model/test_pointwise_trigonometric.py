from math import cosh, pi

import pytest


@pytest.mark.parametrize(
    ("text", "values"),
    [
        (f"tensor([{pi / 4}]).tan()", [1]),
        ("tensor([-89.25]).sinh()", [-cosh(89.25)]),
        ("tensor([0.0, 89.25]).cosh()", [1, cosh(89.25)]),
        ("tensor([0.5]).asin()", [pi / 6]),
        ("tensor([0.5]).acos()", [pi / 3]),
        ("tensor([-inf, 1.0]).atan()", [-pi / 2, pi / 4]),
        ("tensor([0.0, -0.0, 1.0]).atan2(tensor([-0.0, -1.0, 0.0]))", [pi, -pi, pi / 2]),
        ("tensor([3e30]).hypot(tensor([4e30]))", [5e30]),
        (f"torch.polar(tensor([2.0]), tensor([{pi / 6}]))", [3**0.5 + 1j]),
    ],
)
def test_values(evaluate, text, values):
    assert evaluate(text).values.tolist() == pytest.approx(values)


def test_hypot_has_the_least_gradient_at_the_origin(slopes):
    assert slopes("torch.hypot(x, tensor(0.0))", 0) == (0, 0)
