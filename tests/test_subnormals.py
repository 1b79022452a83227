"""The known flushing of bfloat16 subnormals excuses that, and no other wrong value."""

from dataclasses import replace

import numpy as np
import pytest

from torchconform.judge.mismatch import Mismatch
from torchconform.judge.observation import Observation
from torchconform.judge.values import check_values
from torchconform.reference.core.parse import parse
from torchconform.reference.core.program import Program
from torchconform.registry import built_in
from torchconform.spec.divergence import cause_of
from torchconform.spec.sighting import Sighting

DOT = "tensor({}, dtype=torch.bfloat16).dot(tensor({}, dtype=torch.bfloat16))"
GELU = "F.gelu(tensor({}, dtype=torch.bfloat16))"


def is_excused(text, answer, ids=("bfloat16-products-flush", "gelu-bfloat16-flushes")):
    case = parse(text)
    [step] = case.steps
    with pytest.raises(Mismatch) as raised:
        check_values("y0", Program().run(step), np.array(answer))
    mismatch = replace(raised.value, op=step.model.op, tensor="y0")
    seen = Sighting(case, Observation(), mismatch, step, f"{mismatch.op}.values")
    known = [each for each in built_in().divergences if each.id.startswith(ids)]
    return cause_of(known, [seen]) is not None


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
    assert is_excused(GELU.format("[1e-38, inf, 16.0]"), answer, ids="gelu-") == known
