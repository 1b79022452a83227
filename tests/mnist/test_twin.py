import numpy as np
import pytest

from torchconform.checks.mnist import twin
from torchconform.worker.mnist_recipe import RATE


@pytest.fixture
def step():
    rng = np.random.default_rng(0)
    shapes = {"w1": (5, 6), "b1": 5, "w2": (4, 5), "b2": 4, "w3": (10, 4), "b3": 10}
    inputs = {name: rng.normal(size=shape) for name, shape in (shapes | {"images": (3, 6)}).items()}
    return twin.TrainingStep(inputs, [1, 7, 7])


def loss_of(step):
    return twin.cross_entropy(twin.forward(step)["logits"], step.labels)[0].value


def outcome(step, **rounded):
    """What a sound torch gives, if its layers come out as `rounded`."""
    layers = twin.forward(step)
    loss, slope = twin.cross_entropy(layers["logits"], step.labels)
    seen = {name: each.value for name, each in (layers | {"loss": loss}).items()} | rounded
    for name, gradient in twin.backward(step, layers, slope, seen).items():
        seen |= {f"{name}.grad": gradient.value, name: step.inputs[name] - RATE * gradient.value}
    return seen


@pytest.mark.parametrize("name", ["w1", "b1", "w2", "b2", "w3", "b3"])
def test_gradients_match_differences_of_the_loss(step, name):
    nudge = 1e-6 * np.random.default_rng(1).normal(size=step.inputs[name].shape)
    up, down = (
        loss_of(twin.TrainingStep(step.inputs | {name: step.inputs[name] + by}, step.labels))
        for by in (nudge, -nudge)
    )
    assert (outcome(step)[f"{name}.grad"] * nudge).sum() == pytest.approx((up - down) / 2, 1e-5)


def test_either_side_of_a_kink_passes(step):
    step.inputs["b1"] -= twin.forward(step)["z1"].value[0]
    z1 = twin.forward(step)["z1"].value
    above, below = outcome(step, z1=z1 + 1e-9), outcome(step, z1=z1 - 1e-9)
    assert not np.allclose(above["w1.grad"], below["w1.grad"], atol=1e-3)
    assert twin.judge(step, above)[1] is None
    assert twin.judge(step, below)[1] is None


@pytest.mark.parametrize("factor", [1.001, np.nan])
@pytest.mark.parametrize(
    ("name", "rule"), [("loss", "loss"), ("w1.grad", "gradients"), ("b3", "update")]
)
def test_a_small_error_breaks_its_own_rule(step, name, rule, factor):
    seen = outcome(step)
    assert twin.judge(step, seen | {name: seen[name] * factor})[1].rule == f"mnist.{rule}"
