import numpy as np
import pytest

from torchconform.reference.core.outcomes import Refused


@pytest.mark.parametrize(
    ("text", "pieces"),
    [
        ("counting(5).split(2)", [[0, 1], [2, 3], [4]]),
        ("counting(3).split([1, 0, 2], -1)", [[0], [], [1, 2]]),
        ("counting(7).chunk(3)", [[0, 1, 2], [3, 4, 5], [6]]),
        ("counting(6).chunk(4)", [[0, 1], [2, 3], [4, 5]]),
        ("counting(2, 3).unbind(1)", [[0, 3], [1, 4], [2, 5]]),
        ("counting(0).chunk(3)", [[], [], []]),
        ("counting(0).split(2)", [[]]),
        ("counting(0).unbind()", []),
    ],
)
def test_pieces(evaluate, text, pieces):
    assert [piece.values.tolist() for piece in evaluate(text)] == pieces


def test_pieces_are_views(evaluate):
    first, second = evaluate("counting(2, 4, offset=3).chunk(2, 1)")
    assert first.storage is second.storage
    assert (first.offset, second.offset, second.strides) == (3, 5, (4, 1))


@pytest.mark.parametrize("cuts", [1, 3, 9, [], [2, 5], [5, 2], [-3, 20], [-20, 1]])
def test_tensor_split_agrees_with_numpy(evaluate, cuts):
    pieces = evaluate(f"counting(7).tensor_split({cuts})")
    expected = np.array_split(np.arange(7), cuts)
    assert [piece.values.tolist() for piece in pieces] == [each.tolist() for each in expected]


@pytest.mark.parametrize(
    ("call", "rule"),
    [
        ("tensor_split(tensor([1.0]))", "bad-tensor"),
    ],
)
def test_refusal(evaluate, call, rule):
    with pytest.raises(Refused, match=f"rejects-{rule}"):
        evaluate(f"counting(4).{call}")
