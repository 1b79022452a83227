"""The promises on random tensors accept NumPy's samples, and notice spoilt ones."""

import numpy as np
import pytest

from torchconform.reference.core.parse import parse
from torchconform.reference.core.program import Program

N = 40_000
SAMPLERS = {
    f"torch.rand({N})": lambda rng: rng.random(N),
    f"torch.randn({N})": lambda rng: rng.normal(size=N),
    f"torch.normal(2.0, 4.0, ({N},))": lambda rng: rng.normal(2, 4, N),
    f"torch.randint(3, 103, ({N},))": lambda rng: rng.integers(3, 103, N),
}
SPOILERS = {
    "shifted": lambda sample: sample + 1,
    "narrowed": lambda sample: (sample * 0.9).astype(sample.dtype),
    "clipped": lambda sample: np.minimum(sample, np.sort(sample)[-N // 50]),
    "halves alike": lambda sample: np.tile(sample[: N // 2], 2),
    "neighbours alike": lambda sample: np.repeat(sample[: N // 2], 2),
}


@pytest.mark.parametrize("text", SAMPLERS)
def test_a_sound_sample_passes_and_spoilt_ones_fail(evaluate, text):
    promise, sample = evaluate(text).promise, SAMPLERS[text](np.random.default_rng(0))
    assert promise(sample) is None
    assert [name for name, spoil in SPOILERS.items() if promise(spoil(sample)) is None] == []


def test_the_upper_bound_is_excluded(evaluate):
    assert evaluate("torch.rand(1)").promise(np.array([1.0]))
    assert evaluate("torch.randint(5, (1,))").promise(np.array([5]))


@pytest.mark.parametrize(
    ("between", "repeats"),
    [("torch.manual_seed(1)", True), ("torch.manual_seed(2)", False), ("", False)],
)
@pytest.mark.usefixtures("evaluate")
def test_only_the_same_seed_repeats(between, repeats):
    first, other = np.random.default_rng(0).random((2, 50), np.float32)
    program = Program()
    seed, draw, *rest = parse(
        f"torch.manual_seed(1)\ntorch.rand(50)\n{between}\ntorch.rand(50)"
    ).steps
    program.run(seed)
    program.run(draw).write(first).storage.slack = None
    promise = [program.run(step) for step in rest][-1].promise
    assert (promise(first) is None, promise(other) is None) == (repeats, not repeats)
