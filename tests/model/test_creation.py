"""The model of creation, against values worked out from the documentation."""

import pytest

from torchconform.reference.core.outcomes import Refused, Unspecified


@pytest.mark.parametrize(
    ("text", "values", "dtype"),
    [
        ("torch.tensor([[1, 2], [3, 4]])", [[1, 2], [3, 4]], "int64"),
        ("torch.tensor([True, 2, 0.5])", [1, 2, 0.5], "float32"),
        ("torch.tensor([np.float64(0.1), 1])", [0.1, 1], "float64"),
        ("torch.tensor([np.bool_(False), np.bool_(True)])", [False, True], "bool"),
        ("torch.tensor([])", [], "float32"),
        ("torch.FloatTensor([2, 3])", [2, 3], "float32"),
        ("torch.full((2,), 7)", [7, 7], "int64"),
        ("tensor([3]).new_ones(2)", [1, 1], "int64"),
        ("torch.eye(2, 3)", [[1, 0, 0], [0, 1, 0]], "float32"),
        ("torch.arange(-8, 8, 100)", [-8], "int64"),
        ("torch.arange(1, 0, -0.25)", [1, 0.75, 0.5, 0.25], "float32"),
        ("torch.arange(0, 3.5, 1, dtype=torch.int64)", [0, 1, 2, 3], "int64"),
        ("torch.arange(2**53, 2**53 + 2)", [2**53, 2**53 + 1], "int64"),
        ("torch.linspace(0, 1, 5)", [0, 0.25, 0.5, 0.75, 1], "float32"),
        ("torch.linspace(3, 9, 1)", [3], "float32"),
        ("torch.linspace(-3, 0, 3, dtype=torch.int8)", [-3, -1, 0], "int8"),
    ],
)
def test_values_and_dtype(evaluate, text, values, dtype):
    result = evaluate(text)
    assert (result.values.tolist(), result.dtype.name) == (values, dtype)


@pytest.mark.parametrize(
    ("text", "shape"),
    [
        ("torch.Tensor(2, 3)", (2, 3)),
        ("torch.Tensor()", (0,)),
        ("torch.zeros(())", ()),
        ("torch.arange(0, 2, 0.25, dtype=torch.int64)", (8,)),
    ],
)
def test_shape(evaluate, text, shape):
    assert evaluate(text).shape == shape


@pytest.mark.parametrize(
    ("text", "rule"),
    [
        ("torch.tensor([[], [1]])", "ragged"),
        ("torch.tensor([1.0, [2.0]])", "ragged"),
        ("torch.tensor([tensor(1.0), tensor([2.0, 3.0])])", "ragged"),
        ("torch.arange(3, 0)", "bad-step"),
        ("torch.full((1,), 1, requires_grad=True)", "integer-grad"),
    ],
)
def test_refusals(evaluate, text, rule):
    with pytest.raises(Refused, match=rule):
        evaluate(text)


def test_an_array_of_one_element_may_stand_for_a_number(evaluate):
    with pytest.raises(Unspecified):
        evaluate("torch.tensor([tensor(1.0), tensor([2.0])])")
