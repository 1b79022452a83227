from math import exp, inf, log

import numpy as np
import pytest

PAIR = "tensor([1.0, 2.0]), tensor([1.5, 5.0])"
SHARES = "tensor([0.25, 0.0]), tensor([1.0, 0.5])"


@pytest.mark.parametrize(
    ("arguments", "loss"),
    [
        ("tensor([0.0, 5.0])", 5),
        ("tensor(4.0), reduction='none'", [9, 4]),
        ("tensor([0.0, 5.0]), reduction='sum', weight=tensor([2.0, 0.5])", 6.5),
    ],
)
def test_mse_loss(evaluate, arguments, loss):
    assert evaluate(f"F.mse_loss(tensor([1.0, 2.0]), {arguments})").values.tolist() == loss


def test_a_long_sum_of_small_squares_must_be_exact(evaluate):
    result = evaluate(f"F.mse_loss(tensor({[2.0] * 5000}), tensor(1.0), reduction='sum')")
    assert result.values == 5000
    assert result.slack < 1e-300


def test_an_infinite_weight_of_a_square_that_underflows_is_unspecified(evaluate):
    x, weight = (f"tensor({each}, dtype=torch.float16)" for each in ("[1e-5, 1.0]", "[inf, inf]"))
    loss = evaluate(f"F.mse_loss({x}, {x} * 0, reduction='none', weight={weight})")
    assert np.isinf(loss.slack).tolist() == [True, False]


@pytest.mark.parametrize(
    ("text", "loss"),
    [
        (f"F.l1_loss({PAIR})", 1.75),
        ("F.l1_loss(tensor([3 + 4j]), tensor([0j]))", 5),
        (f"F.smooth_l1_loss({PAIR}, reduction='none', beta=2.0)", [1 / 16, 2]),
        (f"F.smooth_l1_loss({PAIR}, reduction='none', beta=0.0)", [0.5, 3]),
        (f"F.huber_loss({PAIR}, 'none', 2.0)", [1 / 8, 4]),
        (f"F.huber_loss({PAIR}, 'mean', 2.0, tensor([8.0, 0.5]))", 1.5),
        (f"F.binary_cross_entropy({SHARES}, reduction='none')", [log(4), 50]),
        (f"F.binary_cross_entropy({SHARES}, tensor([2.0]), reduction='sum')", log(16) + 100),
        (
            f"F.binary_cross_entropy_with_logits({SHARES}, reduce=False, pos_weight=tensor(3.0))",
            [3 * log(1 + exp(-0.25)), 2 * log(2)],
        ),
        ("F.binary_cross_entropy_with_logits(tensor([-inf]), tensor([0.5]))", inf),
        ("F.kl_div(-ones(1, 2), tensor([[0.0, 0.5]]), reduction='batchmean')", (1 - log(2)) / 2),
        ("F.kl_div(-ones(1, 2), tensor([[0.0, -2.0]]), log_target=True)", (1 - exp(-2)) / 2),
    ],
)
def test_a_loss(evaluate, text, loss):
    result = evaluate(text)
    assert result.values.tolist() == pytest.approx(loss)
    assert (result.slack < 1e-4).all()


def test_a_float64_target_gives_a_float32_input_its_gradient(gradient):
    text = "F.mse_loss(x, zeros(1, dtype=torch.float64)).backward()"
    assert gradient("[0.5]", text) == pytest.approx([1], abs=1e-5)


def test_l1_loss_has_no_gradient_at_its_kink(gradient):
    text = "F.l1_loss(x, ones(2), reduction='sum').backward()"
    assert gradient("[1.0, 0.0]", text) == pytest.approx([0, -1])
