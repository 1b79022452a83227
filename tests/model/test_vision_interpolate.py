import numpy as np
import pytest

ROW = "counting(1, 1, 1, 4)"


@pytest.mark.parametrize(
    ("arguments", "row"),
    [
        ("(1, 3)", [0, 1, 2]),
        ("(1, 3), mode='nearest-exact'", [0, 2, 3]),
        ("scale_factor=(1, 2.05)", [0, 0, 0, 1, 1, 2, 2, 3]),
        ("scale_factor=(1, 2.05), recompute_scale_factor=True", [0, 0, 1, 1, 2, 2, 3, 3]),
        ("(1, 3), mode='area'", [0.5, 1.5, 2.5]),
        ("(1, 8), mode='bilinear'", [0, 0.25, 0.75, 1.25, 1.75, 2.25, 2.75, 3]),
        ("(1, 3), mode='bilinear', align_corners=True", [0, 1.5, 3]),
        ("(1, 2), mode='bicubic'", [13 / 32, 83 / 32]),
        ("(1, 2), mode='bilinear', antialias=True", [5 / 7, 16 / 7]),
    ],
)
def test_interpolate(evaluate, arguments, row):
    result = evaluate(f"F.interpolate({ROW}, {arguments})")
    assert result.values.ravel().tolist() == pytest.approx(row)
    assert result.slack is None or result.slack.max() < 1e-4


def test_an_infinity_reaches_only_the_pixels_that_blend_it(evaluate):
    result = evaluate("F.interpolate(tensor([[[1.0, 1.0, 1.0, inf]]]), 8, mode='linear')")
    assert result.values[0, 0, :7].tolist() == [1] * 5 + [np.inf] * 2
    assert np.isfinite(result.slack[0, 0, :7]).all()


def test_uint8_saturates_and_may_be_a_level_off(evaluate):
    image = "tensor([[[[0, 0, 255, 255]]]], dtype=torch.uint8)"
    result = evaluate(f"F.interpolate({image}, (1, 8), mode='bicubic')")
    assert result.values.ravel().tolist() == [0, 0, 0, 58, 197, 255, 255, 255]
    kept = [result.promise(result.values + off * (np.arange(8) == 3)) is None for off in range(3)]
    assert kept == [True, True, False]
