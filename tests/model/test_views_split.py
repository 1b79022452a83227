import pytest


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
