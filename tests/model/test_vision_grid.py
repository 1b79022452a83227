import pytest

IMAGE = "tensor([[[[1.0, 2.0, 3.0], [4.0, 5.0, 6.0], [7.0, 8.0, 9.0]]]])"


@pytest.mark.parametrize(
    ("point", "arguments", "value"),
    [
        ("0.5, -1.0", "align_corners=True", 2.5),
        ("1.0, 0.0", "align_corners=False", 3),  # half of it is padding
        ("1.0, 0.0", "padding_mode='border'", 6),
        ("-3.5, 0.0", "padding_mode='reflection', align_corners=True", 5.5),
        ("0.75, 0.25", "'nearest', align_corners=True", 6),
        ("0.5, 0.0", "'bicubic', 'border', True", 5 + 19 / 32),
        ("nan, 0.0", "align_corners=True", 4),
        ("inf, 0.0", "align_corners=True", 0),
    ],
)
def test_grid_sample(evaluate, point, arguments, value):
    result = evaluate(f"F.grid_sample({IMAGE}, tensor([[[[{point}]]]]), {arguments})")
    assert result.values.item() == pytest.approx(value)
    assert result.slack.item() < 1e-3


@pytest.mark.parametrize(("align_corners", "end"), [(True, 1), (False, 0.5)])
def test_affine_grid(evaluate, align_corners, end):
    theta = "tensor([[[2.0, 7.0, 0.0], [1.0, 7.0, 3.0]]])"
    grid = evaluate(f"F.affine_grid({theta}, (1, 1, 1, 2), {align_corners})")
    assert grid.values.tolist() == [[[[-2 * end, 3 - end], [2 * end, 3 + end]]]]
