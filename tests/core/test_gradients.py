"""The judge of gradients allows for terms that cancel, and for no more."""

import numpy as np
import pytest

from torchconform.judge.allowance import allowance_for
from torchconform.judge.gradients import check_gradient
from torchconform.judge.mismatch import Mismatch
from torchconform.reference.core.derivatives import objective
from torchconform.reference.core.outcomes import Terms
from torchconform.reference.core.parse import parse
from torchconform.reference.core.program import Program


def check(output, gradient, seed=(4.0,), **terms):
    case = parse(
        "x = tensor([0.125], dtype=torch.bfloat16, requires_grad=True)\n"
        f"{output}.backward(tensor({list(seed)}, dtype=torch.bfloat16))"
    )
    program, leaf = Program(Terms(**terms)), case.inputs[0]
    for step in case.steps:
        program.run(step)
    total = objective(case, case.steps, "cpu")
    grad = np.array([gradient])
    allowance = allowance_for(total, program, leaf, grad, [leaf.dtype])
    return check_gradient(total, leaf, "x", grad, allowance)


@pytest.mark.parametrize("quotient", ["x.div(x)", "x.clone().div_(x)"])
def test_a_quotient_of_a_tensor_by_itself_may_leave_an_ulp_of_its_terms(quotient):
    assert check(quotient, 0.25)  # each term is 32
    with pytest.raises(Mismatch):
        check(quotient, 2.0)


def test_another_quotient_gets_no_such_allowance():
    assert check("x.div(8)", 0.5)
    with pytest.raises(Mismatch):
        check("x.div(8)", 0.75)


def test_a_sum_of_a_broadcast_leaf_may_leave_the_roundings_of_its_terms():
    summed = "x.mul(tensor([4.0, 3.0, -3.0, -4.0], dtype=torch.bfloat16)).sum(0, True)"
    assert check(summed, 0.25)
    with pytest.raises(Mismatch):
        check(summed, 1.0)


def test_a_broadcast_without_a_sum_gets_no_such_allowance():
    broadcast, seed = "x.expand(4).mul(0)", [4.0] * 4
    assert check(broadcast, 0.0, seed)
    with pytest.raises(Mismatch):
        check(broadcast, 0.25, seed)


def test_a_half_precision_gradient_may_not_be_five_percent_off():
    assert check("x.mul(3)", 12.0625)
    with pytest.raises(Mismatch):
        check("x.mul(3)", 12.625)


def test_a_long_sum_may_stall_only_on_the_terms_of_a_kernel_that_sums_in_half():
    long = {"output": "x.expand(4096)", "seed": [1.0] * 4096}
    assert check(gradient=4096.0, **long)
    assert check(gradient=256.0, sums_in_half=True, **long)
    for gradient, in_half in ((256.0, False), (128.0, True), (-256.0, True), (9000.0, True)):
        with pytest.raises(Mismatch):
            check(gradient=gradient, sums_in_half=in_half, **long)
    with pytest.raises(Mismatch):  # a short one cannot be far off
        check("x.expand(4)", 4.25, [1.0] * 4, sums_in_half=True)


def test_a_check_that_cannot_tell_the_gradient_from_zero_does_not_count():
    assert not check("x.expand(2)", 0.0, [256.0, -255.0])
    assert check("x.expand(2)", 511.0, [256.0, 255.0])


@pytest.mark.parametrize(
    ("before", "after", "expected"), [("(d * x).backward()", "x * x", -2), ("", "d * x", -2)]
)
def test_a_detached_alias_is_a_constant_that_follows_writes(before, after, expected):
    case = parse(
        f"x = tensor(2.0, requires_grad=True)\nd = x.detach()\n{before}\n"
        f"with torch.no_grad():\n    x.sub_(4)\n({after}).backward()"
    )
    slope = objective(case, case.steps, "cpu").slope(case.inputs[0], np.ones(()))
    assert slope.low == pytest.approx(expected, abs=1e-4)
