import numpy as np
import pytest

from torchconform.spec.modules import recurrent

SIZES = "input_size=1, hidden_size=1"


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def test_an_lstms_gates_are_input_forget_cell_and_output(evaluate):
    weights = "{'weight_ih_l0': tensor([[1.0], [2], [3], [4]]), 'weight_hh_l0': zeros(4, 1)}"
    state = "(zeros(1, 1), tensor([[5.0]]))"
    output, h, c = evaluate(f"LSTM({weights}, tensor([[0.5]]), {state}, {SIZES}, bias=False)")
    cell = sigmoid(1) * 5 + sigmoid(0.5) * np.tanh(1.5)
    assert c.values.item() == pytest.approx(cell)
    assert output.values.item() == h.values.item() == pytest.approx(sigmoid(2) * np.tanh(cell))


def test_a_grus_reset_gate_scales_the_hidden_bias_too(evaluate):
    weights = """{'weight_ih_l0': tensor([[1.0], [2], [3]]), 'weight_hh_l0': zeros(3, 1),
        'bias_ih_l0': zeros(3), 'bias_hh_l0': tensor([0, 0, -4.0])}"""
    _, h = evaluate(f"GRU({weights}, ones(1, 1), tensor([[5.0]]), {SIZES})")
    new = np.tanh(3 - 4 * sigmoid(1))
    assert h.values.item() == pytest.approx((1 - sigmoid(2)) * new + sigmoid(2) * 5)


def test_a_packed_sequence_ends_at_its_own_length(evaluate):
    output, h, _ = evaluate(recurrent("LSTM", "ones(3, 2, 1)", "lengths=[1, 2]"))
    whole, *_ = evaluate(recurrent("LSTM", "ones(2, 1)"))
    assert output.shape == (2, 2, 2)
    assert not output.values[1, 0].any()
    assert h.values[0] == pytest.approx(whole.values)


def test_an_lstm_in_bfloat16_has_a_result(evaluate):
    text = recurrent("LSTM", "ones(5, 2, 1, dtype=torch.bfloat16)", dtype="bfloat16")
    output, *_ = evaluate(text)
    assert (np.abs(output.values) + output.slack < 1).all()
