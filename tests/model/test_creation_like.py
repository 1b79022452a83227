import numpy as np
import pytest

from torchconform.reference.core.outcomes import Refused

LENDER = "counting(2, 3, dtype=torch.int8, strides=(1, 2))"


@pytest.mark.parametrize(
    ("text", "values", "strides"),
    [
        ("torch.zeros_like({})", [[0] * 3] * 2, (1, 2)),
        ("torch.ones_like({}, memory_format=torch.contiguous_format)", [[1] * 3] * 2, (3, 1)),
        ("torch.full_like({}, 2.75, layout=torch.strided)", [[2] * 3] * 2, (1, 2)),
        ("{}.new_zeros(2)", [0, 0], (1,)),
        ("{}.new_full((2,), True)", [1, 1], (1,)),
        ("{}.new_tensor([1.5, -2])", [1, -2], (1,)),
    ],
)
def test_the_dtype_is_the_inputs(evaluate, text, values, strides):
    result = evaluate(text.format(LENDER))
    assert (result.values.tolist(), result.dtype.name, result.strides) == (values, "int8", strides)


def test_new_empty_strided_has_room_for_its_elements(evaluate):
    result = evaluate(f"{LENDER}.new_empty_strided((2, 3), (1, 4))")
    assert (result.strides, result.strides_promised, len(result.cells)) == ((1, 4), True, 10)


def test_a_fill_value_must_fit_the_inputs_dtype(evaluate):
    with pytest.raises(Refused, match="rejects-overflow"):
        evaluate(f"torch.full_like({LENDER}, 300)")


@pytest.mark.parametrize(
    ("call", "inside", "outside"),
    [
        ("torch.rand_like({}, dtype=torch.float32)", 0.5, 1.0),
        ("torch.randint_like({}, 5)", 0, 5),
        ("torch.randint_like({}, low=3, high=5)", 3, 2),
    ],
)
def test_a_random_one_keeps_the_layout_and_its_range(evaluate, call, inside, outside):
    result = evaluate(call.format(LENDER))
    assert result.strides == (1, 2)
    assert result.promise(np.full((2, 3), inside)) is None
    assert "outside" in result.promise(np.full((2, 3), outside)).message
