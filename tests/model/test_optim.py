import numpy as np
import pytest


def numbers(results):
    return [each and each.values.tolist() for each in results]


def test_fused_sgd_updates_every_element_in_half_precision(evaluate):
    ones = "ones(64, dtype=torch.bfloat16)"
    param, buffer = evaluate(f"SGD([{ones}], [[{ones}]], lr=0.5, fused=True)")
    assert numbers([param, buffer]) == [[0.5] * 64, None]


@pytest.mark.parametrize(
    ("options", "end"),
    [
        ("", [5, None]),
        ("maximize=True", [11, None]),
        ("weight_decay=0.5", [1.75, None]),
        ("momentum=0.5", [4.5, 5]),
        ("momentum=0.5, dampening=0.75", [6, 2]),  # the first gradient is not dampened
        ("momentum=0.5, nesterov=True", [3.25, 5]),
    ],
)
def test_two_steps_of_sgd(evaluate, options, end):
    steps = "[[tensor(2.0)], [tensor(4.0)]]"
    assert numbers(evaluate(f"SGD([tensor(8.0)], {steps}, lr=0.5, {options})")) == end


def test_adam_first_moves_each_part_by_its_rate(evaluate):
    param, *_ = evaluate("Adam([tensor([0j])], [[tensor([3 - 0.01j])]], lr=0.25, eps=0.0)")
    assert param.values == pytest.approx([-0.25 + 0.25j])


def test_amsgrad_divides_by_the_largest_mean_square(evaluate):
    call = "Adam([zeros()], [[tensor(4.0)], [ones()]], lr=1.0, betas=(0.0, 0.0), eps=0.0, {})"
    assert numbers(evaluate(call.format(""))) == [-2, 1, 1, None]
    assert numbers(evaluate(call.format("amsgrad=True"))) == [-1.25, 1, 1, 16]


def test_adamw_keeps_its_decay_out_of_the_moments(evaluate):
    call = "{}([tensor(8.0)], [[zeros()]], lr=0.5, weight_decay=0.5)"
    assert numbers(evaluate(call.format("AdamW")))[:2] == [6, 0]
    assert numbers(evaluate(call.format("Adam")))[:2] == pytest.approx([7.5, 0.4])


def test_a_group_has_its_own_rate_and_a_parameter_may_miss_steps(evaluate):
    groups = "[{'params': [zeros()]}, {'params': [zeros(), zeros()], 'lr': 2.0}]"
    steps = "[[ones(), None, None], [ones(), ones(), None]]"
    assert numbers(evaluate(f"SGD({groups}, {steps}, lr=1.0)"))[:3] == [-2, -2, 0]


@pytest.mark.parametrize(
    ("options", "expected"),
    [("2.5", [5, 1.5, -2]), ("inf", [5, 3, -4]), ("1.0, 'inf'", [4, 0.75, -1])],
)
def test_clipping_takes_all_gradients_for_one_vector(evaluate, options, expected):
    call = f"clip_grad_norm([ones(), ones()], [tensor(3.0), tensor(-4.0)], {options})"
    assert numbers(evaluate(call)) == pytest.approx(expected, rel=1e-6)


def test_one_nan_spoils_every_clipped_gradient(evaluate):
    results = evaluate("clip_grad_norm([ones(), ones()], [ones(), tensor(nan)], 1.0)")
    assert all(np.isnan(each.values) and not each.slack for each in results)
