from itertools import permutations

import numpy as np
import pytest

CUBE = np.arange(24.0).reshape(2, 3, 4)


@pytest.mark.parametrize(
    ("text", "shape", "strides"),
    [
        ("counting(2, 3, 4).permute(2, 0, 1)", (4, 2, 3), (1, 12, 4)),
        ("counting(2, 3, 4).transpose_(0, -1)", (4, 3, 2), (1, 4, 12)),
    ],
)
def test_layout(evaluate, text, shape, strides):
    result = evaluate(text)
    assert (result.shape, result.strides) == (shape, strides)


def test_movedim_agrees_with_numpy(evaluate):
    for source in permutations(range(3), 2):
        for destination in permutations(range(-3, 0), 2):
            result = evaluate(f"counting(2, 3, 4).moveaxis({source}, {destination})")
            assert np.array_equal(result.values, np.moveaxis(CUBE, source, destination))
