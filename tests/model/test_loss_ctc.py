from itertools import groupby, product
from math import inf, log

import numpy as np
import pytest

LOGS = np.log(np.random.default_rng(0).dirichlet(np.ones(3), 4))


@pytest.mark.parametrize("labels", [[], [1], [1, 2], [2, 2], [1, 2, 1]])
def test_the_loss_sums_over_all_alignments(evaluate, labels):
    paths = product(range(3), repeat=4)
    aligned = [path for path in paths if [k for k, _ in groupby(path) if k] == labels]
    total = sum(np.exp(LOGS[range(4), path].sum()) for path in aligned)
    operands = f"tensor({LOGS.tolist()}, dtype=torch.float64), tensor({labels}, dtype=torch.int64)"
    loss = evaluate(f"F.ctc_loss({operands}, [4], [{len(labels)}])")
    assert loss.values == pytest.approx(-log(total) / max(len(labels), 1))
    assert loss.slack < 1e-12


@pytest.mark.parametrize(("zero_infinity", "impossible"), [(False, inf), (True, 0)])
def test_no_frames_spell_the_empty_target_alone(evaluate, zero_infinity, impossible):
    operands = "-ones(1, 3, 2), tensor([1, 1]), [1, 0, 0], [1, 0, 1]"
    call = f"F.ctc_loss({operands}, reduction='none', zero_infinity={zero_infinity})"
    assert evaluate(call).values.tolist() == [1, 0, impossible]


def test_the_gradient_is_by_the_log_probabilities_themselves(gradient):
    text = "F.ctc_loss(x, tensor([[1]]), [1], [1], reduction='sum').backward()"
    assert gradient(f"[[[{log(0.25)}, {log(0.75)}]]]", text) == pytest.approx([0, -1])
