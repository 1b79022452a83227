import pytest


@pytest.mark.parametrize(
    ("arguments", "values"),
    [
        ("counting(2, 3), counting(2, 3), tensor([0.5, -1.0])", [[5.5, 13], [14.5, 49]]),
        ("counting(3), counting(2, 3)", [5, 14]),
        ("counting(2, 3), counting(3), tensor(1.0)", [6, 15]),
    ],
)
def test_linear(evaluate, arguments, values):
    assert evaluate(f"F.linear({arguments})").values.tolist() == values
