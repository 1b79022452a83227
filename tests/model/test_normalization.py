import numpy as np
import pytest

from torchconform.reference.core.parse import parse
from torchconform.reference.core.program import Program

# Its channels have means 2 and 10, and biased variances 1 and 4.
BATCH = "tensor([[1.0, 8.0], [3.0, 12.0]])"


def after(text):
    """The result, and the inputs as the call left them."""
    case, program = parse(text), Program()
    result = program.run(case.steps[-1])
    return [t.values.tolist() for t in (result, *map(program.resolve, case.inputs))]


def test_layer_norm(evaluate):
    result = evaluate(f"F.layer_norm({BATCH}, (2,), tensor([2.0, 3.0]), tensor([0.0, 1.0]), 0.0)")
    assert result.values.tolist() == [[-2, 4], [-2, 4]]
    assert (result.slack < 1e-4).all()


def test_eps_is_under_the_root(evaluate):
    assert evaluate("F.layer_norm(tensor([1.0, 3.0]), (2,), eps=3.0)").values.tolist() == [
        -0.5,
        0.5,
    ]


def test_a_variance_that_cancels_is_outside_the_bound(evaluate):
    data = np.float32([3000.1, 3001.2, 3002.4, 2999.3])
    result = evaluate(f"F.layer_norm(tensor({data.tolist()}), (4,))")
    naive = (data - data.mean()) / np.sqrt((data**2).mean() - data.mean() ** 2)
    stable = (data - data.mean()) / data.std()
    assert (abs(naive - result.values) > result.slack).any()
    assert (abs(stable - result.values) < result.slack).all()


def test_training_moves_the_statistics_towards_the_unbiased_ones():
    running = "tensor([6.0, 2.0]), tensor([6.0, 4.0])"
    result, _, mean, variance = after(
        f"F.batch_norm({BATCH}, {running}, training=True, momentum=0.25, eps=1e-12)"
    )
    assert result == pytest.approx(np.array([[-1, -1], [1, 1]]))
    assert (mean, variance) == ([5, 4], [5, 5])


def test_evaluation_uses_the_statistics_and_keeps_them():
    result, _, mean, variance = after(
        f"F.batch_norm({BATCH}, tensor([1.0, 0.0]), tensor([3.0, 15.0]), eps=1.0)"
    )
    assert (result, mean, variance) == ([[0, 2], [1, 3]], [1, 0], [3, 15])


def test_a_weight_that_overflows_once_it_is_divided_by_the_deviation_is_unspecified(evaluate):
    statistics = "tensor([0.0, 0.0]), tensor([0.25, 0.25])"
    result = evaluate(f"F.batch_norm(tensor([[0.1, 0.1]]), {statistics}, tensor([3e38, 3e30]))")
    assert np.isinf(result.slack).tolist() == [[True, False]]


def test_the_weight_of_a_lone_element_has_no_gradient_and_no_allowance(gradient):
    text = "F.layer_norm(tensor([[1e6], [54321.0]]), (1,), x).backward(ones(2, 1))"
    assert gradient("[2.0]", text) == [0]
    case, program = parse(f"x = tensor([2.0], requires_grad=True)\n{text}"), Program()
    program.run(case.steps[0])
    assert not any(program.resolve(each).gradient_slack for each in case.inputs)


def test_rms_norm_takes_no_mean_off(evaluate):
    result = evaluate("F.rms_norm(tensor([1.0, 3.0]), (2,), tensor([3.0, -1.0]), 4.0)")
    assert result.values.tolist() == [1, -1]


def test_a_group_is_a_run_of_one_samples_channels(evaluate):
    data = "tensor([[1.0, 3.0, 12.0, 8.0], [0.0, 2.0, 0.0, 4.0]])"
    result = evaluate(f"F.group_norm({data}, 2, counting(4), ones(4), 0.0)")
    assert result.values.tolist() == [[1, 2, 3, -2], [1, 2, -1, 4]]


def test_instance_norm_moves_the_statistics_towards_the_samples_average():
    batch = "tensor([[[1.0, 3.0]], [[8.0, 12.0]]])"
    result, _, mean, variance = after(
        f"F.instance_norm({batch}, zeros(1), ones(1), momentum=0.5, eps=1e-12)"
    )
    assert result == pytest.approx(np.array([[[-1, 1]], [[-1, 1]]]))
    assert (mean, variance) == ([3], [3])
