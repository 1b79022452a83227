import pytest

from torchconform.reference.core.outcomes import Refused


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("counting(2, 3).narrow_copy(-1, -2, 2)", [[1, 2], [4, 5]]),
        ("counting(3).narrow_copy(0, 3, 0)", []),
        ("counting(2, 2).select_scatter(tensor([7.0, 8.0]), 1, -1)", [[0, 7], [2, 8]]),
        (
            "counting(3, 2, strides=(1, 1), offset=1).select_scatter(tensor([0.0, 0.0]), 0, 0)",
            [[0, 0], [2, 3], [3, 4]],
        ),
        ("counting(5).slice_scatter(tensor([7.0, 8.0]), 0, -4, 99, 2)", [0, 7, 2, 8, 4]),
        ("counting(2).slice_scatter(counting(0), start=2)", [0, 1]),
        ("counting(3, offset=1).as_strided_scatter(tensor([7.0, 8.0]), (2,), (2,))", [7, 2, 8]),
        ("counting(3, offset=1).as_strided_scatter(tensor([7.0, 8.0]), (2,), (2,), 0)", [1, 8, 3]),
    ],
)
def test_values(evaluate, text, values):
    assert evaluate(text).values.tolist() == values


def test_narrow_copy_follows_the_strides_of_out(evaluate):
    out = "tensor([0.0, 0.0, 0.0, 0.0], shape=(2,), strides=(2,))"
    written = evaluate(f"torch.narrow_copy(tensor([1.0, 2.0, 3.0]), 0, 1, 2, out={out})")
    assert written.storage.cells.tolist() == [2, 0, 3, 0]


def test_the_input_keeps_its_values(evaluate):
    text = "x = counting(2); x.as_strided_scatter(tensor([7.0]), (1,), (1,)); x.clone()"
    assert evaluate(text).values.tolist() == [0, 1]


@pytest.mark.parametrize(
    ("text", "rule"),
    [
        ("tensor(1.0).narrow_copy(0, 0, 1)", "bad-dim"),
        ("counting(3).narrow_copy(0, -1, 2)", "out-of-range"),
        ("counting(2).slice_scatter(tensor(1.0))", "mismatch"),
    ],
)
def test_refusals(evaluate, text, rule):
    with pytest.raises(Refused, match=rule):
        evaluate(text)
