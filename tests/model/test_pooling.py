import numpy as np
import pytest

IMAGE = "counting(1, 3, 3)"  # 0 to 8


@pytest.mark.parametrize(
    ("arguments", "maxima"),
    [
        ("2", [[5, 7], [13, 15]]),
        ("3", [[10]]),
        ("3, ceil_mode=True", [[10, 11], [14, 15]]),
        ("2, 1, dilation=2", [[10, 11], [14, 15]]),
        ("2, 5, padding=1, ceil_mode=True", [[0]]),
    ],
)
def test_max_pool2d(evaluate, arguments, maxima):
    values, indices = evaluate(f"F.max_pool2d(counting(1, 4, 4), {arguments}, return_indices=True)")
    assert values.values.tolist() == indices.values.tolist() == [maxima]


def test_a_pooling_index_may_be_any_of_the_tied_ones(evaluate):
    _, indices = evaluate(
        "F.max_pool2d(tensor([[[nan, 1.0], [nan, 0.0]]]), 2, return_indices=True)"
    )
    kept = [indices.promise(np.array([[[index]]])) is None for index in range(4)]
    assert kept == [True, False, True, False]


@pytest.mark.parametrize(
    ("arguments", "plane"),
    [
        ("2", [[2]]),
        ("2, 1", [[2, 3], [5, 6]]),
        ("2, ceil_mode=True", [[2, 3.5], [6.5, 8]]),
        ("2, padding=1", [[0, 0.75], [2.25, 6]]),
        ("2, padding=1, count_include_pad=False", [[0, 1.5], [4.5, 6]]),
        ("3, 3, 1, True", [[8 / 9, 7 / 6], [13 / 6, 2]]),
        ("3, divisor_override=-2", [[-18]]),
    ],
)
def test_avg_pool2d(evaluate, arguments, plane):
    assert evaluate(f"F.avg_pool2d({IMAGE}, {arguments})").values.tolist() == [plane]


@pytest.mark.parametrize(
    ("call", "values"),
    [
        ("F.max_pool1d(counting(1, 5), 2, ceil_mode=True)", [1, 3, 4]),
        ("F.avg_pool1d(counting(1, 4), 3, 2, 1)", [1 / 3, 2]),
        ("F.max_pool3d(counting(1, 2, 2, 4), 2)", [13, 15]),
        ("F.avg_pool3d(counting(1, 2, 2, 4), 2)", [6.5, 8.5]),
        ("F.adaptive_avg_pool1d(counting(1, 5), 3)", [0.5, 2, 3.5]),
        ("F.adaptive_avg_pool1d(counting(1, 2), 3)", [0, 0.5, 1]),
        ("F.adaptive_avg_pool1d(tensor([[inf, 1.0, 2.0, 3.0, 4.0]]), 3)", [np.inf, 2, 3.5]),
        ("F.adaptive_avg_pool2d(counting(1, 2, 3), (None, 1))", [1, 4]),
        ("F.adaptive_max_pool2d(counting(1, 3, 3), 2)", [4, 5, 7, 8]),
    ],
)
def test_other_ranks_and_adaptive_windows(evaluate, call, values):
    assert evaluate(call).values.ravel().tolist() == values
