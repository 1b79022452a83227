import pytest

from torchconform.reference.core.outcomes import Unspecified
from torchconform.reference.core.parse import parse
from torchconform.reference.core.program import Program


def test_an_out_of_another_dtype_gets_a_copy_of_the_result_or_is_refused():
    program = Program()
    text = "torch.sum(tensor([2**40 + 1, -(2**40)]), 0, out=counting())"
    assert program.run(parse(text).steps[0]).values == 1
    assert program.terms.refusal_allowed


@pytest.mark.parametrize(
    "text",
    [
        "torch.sum(tensor([0.5, 0.5]), 0, out=counting(dtype=torch.int64))",
        "torch.linspace(0, 1, 3, out=counting(3, dtype=torch.float64))",
    ],
)
def test_an_out_of_a_lower_kind_or_for_a_new_tensor_is_unspecified(evaluate, text):
    with pytest.raises(Unspecified):
        evaluate(text)
