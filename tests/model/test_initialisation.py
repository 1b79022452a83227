"""NumPy's samples pass, and those whose scale is a tenth off do not."""

import numpy as np
import pytest

from torchconform.judge.mismatch import Mismatch
from torchconform.judge.values import check_values

SHAPE = (200, 50, 2, 2)  # its fans are 200 in and 800 out
RNG = np.random.default_rng(0)
UNIFORM, NORMAL = RNG.uniform(-1, 1, SHAPE), RNG.normal(size=SHAPE)
WIDE = RNG.normal(size=50_000)
SAMPLES = {
    "uniform_({}, -2.0, 2.0)": 2 * UNIFORM,
    "normal_({}, std=0.02)": 0.02 * NORMAL,
    "trunc_normal_({})": np.resize(WIDE[abs(WIDE) < 2], SHAPE),
    "xavier_uniform_({}, 2.0)": 2 * (6 / 1000) ** 0.5 * UNIFORM,
    "xavier_normal_({})": (2 / 1000) ** 0.5 * NORMAL,
    "kaiming_uniform_({}, a=5**0.5)": (1 / 200) ** 0.5 * UNIFORM,
    "kaiming_normal_({}, mode='fan_out', nonlinearity='relu')": (2 / 800) ** 0.5 * NORMAL,
}


def passes(tensor, sample):
    try:
        check_values("", tensor, sample)
    except Mismatch:
        return False
    return tensor.promise(sample) is None


@pytest.mark.parametrize("text", SAMPLES)
def test_only_the_right_scale_passes(evaluate, text):
    filled = evaluate("torch.nn.init." + text.format(f"zeros{SHAPE}"))
    assert [passes(filled, SAMPLES[text] * k) for k in (0.9, 1, 1.1)] == [False, True, False]


def test_clamping_is_no_truncation(evaluate):
    assert not passes(evaluate(f"torch.nn.init.trunc_normal_(zeros{SHAPE})"), NORMAL.clip(-2, 2))


def test_a_variance_that_the_shares_hide_shows_in_the_second_moment(evaluate):
    breach = evaluate(f"zeros{SHAPE}.normal_()").promise(NORMAL * 1.042)
    assert "** 2" in breach.message
