"""The known flushing of bfloat16 subnormals excuses that, and no other wrong value."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from torchconform.judge.mismatch import Mismatch
from torchconform.judge.values import check_values
from torchconform.reference.core.parse import parse
from torchconform.reference.core.program import Program
from torchconform.registry import built_in
from torchconform.search.trial import _together

DOT = "tensor({}, dtype=torch.bfloat16).dot(tensor({}, dtype=torch.bfloat16))"
GELU = "F.gelu(tensor({}, dtype=torch.bfloat16))"


def disagreement(text, answer):
    case, op = parse(text), "gelu" if "gelu" in text else "dot"
    with pytest.raises(Mismatch) as raised:
        check_values("y", Program().run(case.steps[0]), np.array(answer))
    return case, replace(raised.value, op=op)


def is_excused(text, answer):
    flushing = [known for known in built_in().divergences if known.id.endswith("-subnormals")]
    case, mismatch = disagreement(text, answer)
    return any(known.matches(f"{mismatch.op}.values", case, mismatch) for known in flushing)


@pytest.mark.parametrize(
    ("text", "flushed", "wrong"),
    [
        (DOT.format([1e-39], [1e38]), 0.0, 1.0),
        (DOT.format([1e-39, 1.0], [1e38, 2.0]), 2.0, 0.0),
        (DOT.format([1e-20], [1e-19]), 0.0, 1e-30),
        (DOT.format([1e-39], "[inf]"), np.nan, 0.0),
        (GELU.format([1e-38, 16.0]), [0.0, 16.0], [0.0, 0.0]),
    ],
)
def test_only_the_flushed_answer_is_excused(text, flushed, wrong):
    assert is_excused(text, flushed)
    assert not is_excused(text, wrong)


def test_another_dtype_may_not_flush():
    assert not is_excused("tensor([1e-39]).dot(tensor([1e38]))", 0.0)


@pytest.mark.parametrize(
    ("answer", "known"),
    [([0.0, np.nan, 16.0], True), ([0.0, np.nan, 0.0], False), ([0.0, np.nan, np.nan], False)],
)
def test_two_bugs_in_one_result_must_explain_every_wrong_element(answer, known):
    present, rule = list(built_in().divergences), SimpleNamespace(id="gelu.values")
    case, mismatch = disagreement(GELU.format("[1e-38, inf, 16.0]"), answer)
    assert any(_together(present, rule, case, mismatch)) == known
