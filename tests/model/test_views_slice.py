from itertools import permutations

import numpy as np
import pytest

from torchconform.reference.core.outcomes import Refused

CUBE = np.arange(24.0).reshape(2, 3, 4)


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("flatten(1)", CUBE.reshape(2, 12)),
        ("transpose(0, 1).flatten(0, 1)", CUBE.swapaxes(0, 1).reshape(6, 4)),
        ("unflatten(-1, (-1, 2))", CUBE.reshape(2, 3, 2, 2)),
        ("narrow(2, -3, 2)", CUBE[..., 1:3]),
        ("narrow(1, tensor(3), 0)", CUBE[:, 3:]),
        ("select(1, -1)", CUBE[:, 2]),
        ("diagonal(1, 1, 2)", np.diagonal(CUBE, 1, 1, 2)),
        ("diagonal(-2, 2, 0)", np.diagonal(CUBE, -2, 2, 0)),
        ("diagonal(5)", np.diagonal(CUBE, 5)),
        ("unfold(2, 2, 2)", CUBE.reshape(2, 3, 2, 2)),
        ("unfold(1, 2, 1)", np.lib.stride_tricks.sliding_window_view(CUBE, 2, 1)),
        ("as_strided((2, 2), (1, 10), 12)", [[12, 22], [13, 23]]),
        ("select(0, 1).as_strided((2,), (3,))", [12, 15]),
        ("broadcast_to((2, 2, 3, 4))", [CUBE, CUBE]),
    ],
)
def test_values(evaluate, call, expected):
    assert np.array_equal(evaluate(f"counting(2, 3, 4).{call}").values, expected)


def test_movedim_agrees_with_numpy(evaluate):
    for source in permutations(range(3), 2):
        for destination in permutations(range(-3, 0), 2):
            result = evaluate(f"counting(2, 3, 4).moveaxis({source}, {destination})")
            assert np.array_equal(result.values, np.moveaxis(CUBE, source, destination))


@pytest.mark.parametrize("cuts", [1, 3, 9, [], [2, 5], [5, 2], [-3, 20], [-20, 1]])
def test_tensor_split_agrees_with_numpy(evaluate, cuts):
    pieces = evaluate(f"counting(7).tensor_split({cuts})")
    expected = np.array_split(np.arange(7), cuts)
    assert [piece.values.tolist() for piece in pieces] == [each.tolist() for each in expected]


def test_flatten_copies_only_where_no_view_will_do(evaluate):
    assert evaluate("counting(2, 3, strides=(6, 2)).flatten()").strides == (2,)
    assert evaluate("counting(2, 3, strides=(1, 2)).flatten()").base is None


@pytest.mark.parametrize(
    ("call", "rule"),
    [
        ("narrow(0, -1, 2)", "out-of-range"),
        ("select(0, -5)", "out-of-range"),
        ("unflatten(0, (3, -1))", "mismatch"),
        ("unfold(0, 5, 1)", "bad-size"),
        ("as_strided((2,), (-1,))", "outside-storage"),
        ("as_strided((), (), 4)", "outside-storage"),
        ("tensor_split(tensor([1.0]))", "bad-tensor"),
    ],
)
def test_refusal(evaluate, call, rule):
    with pytest.raises(Refused, match=f"rejects-{rule}"):
        evaluate(f"counting(4).{call}")
