"""The promises on random choices accept NumPy's samples, and notice spoilt ones."""

import numpy as np
import pytest

from torchconform.reference.core.derivatives import Objective
from torchconform.reference.core.parse import parse

N = 20_000
RNG = np.random.default_rng(0)
UNIFORM, NOISE = RNG.random((N, 2)), RNG.gumbel(size=(N, 2))


def rows(values):
    return f"tensor({values}, shape=({N}, {len(values)}), strides=(0, 1))"


def soft(tau, noise=NOISE):
    powers = np.exp((noise + np.array([0, 1])) / tau)
    return powers / powers.sum(1, keepdims=True)


def chosen(share):
    return 2 * (UNIFORM[:, :1] > share)


#: A sound sample, and spoilt ones.
SAMPLES = {
    f"torch.bernoulli({rows([0.1, 0.7])})": [
        np.less(UNIFORM, p) for p in ([0.1, 0.7], [0.7, 0.1], 0.4)
    ],
    "torch.bernoulli(tensor([0.0, 1.0]))": [[0, 1], [1, 1], [0, 0], [0, 2]],
    "torch.randperm(2000)": [RNG.permutation(2000), np.arange(2000), RNG.integers(0, 2000, 2000)],
    f"torch.multinomial({rows([1.0, 0.0, 3.0])}, 1)": [
        chosen(0.25), chosen(0.3), chosen(0.25) // 2,
    ],
    "torch.multinomial(ones(3), 2)": [[2, 0], [1, 1], [0, 3]],
    f"F.gumbel_softmax({rows([0.0, 1.0])}, 0.5)": [
        soft(0.5), soft(0.7), soft(0.5, NOISE * 0.7), soft(0.5) * 1.001,
    ],
    "F.gumbel_softmax(ones(2), hard=True)": [[0.0, 1.0], [0.5, 0.5]],
}  # fmt: skip


@pytest.mark.parametrize("text", SAMPLES)
def test_a_sound_sample_passes_and_spoilt_ones_fail(evaluate, text):
    sound, *spoilt = (evaluate(text).promise(np.asarray(sample) + 0) for sample in SAMPLES[text])
    assert sound is None
    assert all(spoilt)


def test_the_gradient_of_gumbel_softmax_is_taken_at_the_sample():
    case = parse("F.gumbel_softmax(ones(2, requires_grad=True), 0.5).backward(tensor([1.0, 0.0]))")
    objective = Objective(case, case.steps, "cpu", {case.steps[0]: np.array([0.25, 0.75])})
    assert objective.slope(case.inputs[0], np.eye(2)[0]).low == pytest.approx(0.375, rel=1e-5)
