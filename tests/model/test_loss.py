from math import log, nan

import numpy as np
import pytest

# Its softmax is [[1/4, 3/4], [1/2, 1/2]].
LOGITS = f"tensor([[0.0, {log(3)}], [1000.0, 1000.0]], dtype=torch.float64)"
WEIGHT = "tensor([1.0, 3.0], dtype=torch.float64)"
SHARES = "tensor([[0.5, 0.5], [1.0, 0.0]], dtype=torch.float64)"


@pytest.mark.parametrize(
    ("arguments", "loss"),
    [
        ("tensor([0, 1])", (log(4) + log(2)) / 2),
        (f"tensor([0, 1]), {WEIGHT}", (log(4) + 3 * log(2)) / 4),
        ("tensor([0, -100])", log(4)),
        ("tensor([0, 1]), ignore_index=0, reduction='none'", [0, log(2)]),
        ("tensor([0, 1]), label_smoothing=1.0, reduction='sum'", log(16 / 3) / 2 + log(2)),
        (f"{SHARES}, {WEIGHT}", (log(4) / 2 + 3 * log(4 / 3) / 2 + log(2)) / 2),
    ],
)
def test_cross_entropy(evaluate, arguments, loss):
    result = evaluate(f"F.cross_entropy({LOGITS}, {arguments})")
    assert result.values.tolist() == pytest.approx(loss)
    assert (result.slack < 1e-13).all()


@pytest.mark.parametrize(
    ("arguments", "loss"),
    [
        ("tensor([0, 1])", 2.5),
        ("tensor([0, 1]), tensor([1.0, 3.0])", (1 + 3 * 4) / 4),
        ("tensor([0, 1]), ignore_index=0, reduction='none'", [0, 4]),
        ("tensor([0, 1]), size_average=False", 5),
        ("tensor([-100, -100])", nan),
    ],
)
def test_nll_loss(evaluate, arguments, loss):
    result = evaluate(f"F.nll_loss(tensor([[-1.0, nan], [-3.0, -4.0]]), {arguments})")
    assert result.values.tolist() == pytest.approx(loss, nan_ok=True)


def test_a_half_precision_mean_must_not_overflow(evaluate):
    scores = f"tensor({[[-1000.0]] * 100}, dtype=torch.float16)"
    mean = evaluate(f"F.nll_loss({scores}, tensor({[0] * 100}))")
    kept = [mean.promise(np.array(value)) is None for value in (996.0, np.inf, nan, 0.0)]
    assert kept == [True, False, False, False]
