"""One training step in float64 NumPy, with its own backward pass and the error float32 may have."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from torchconform.worker.mnist_recipe import RATE

Array = NDArray[Any]
Arrays = dict[str, Array]

_EPS = float(np.finfo(np.float32).eps)
_UNDERFLOW = 1e-30


@dataclass(frozen=True)
class Bounded:
    """An exact value, and how far rounding may take float32 from it.

    Roundings are taken as independent. The worst case, through six products, would allow more
    than the gradients themselves.
    """

    value: Array
    error: Array

    @staticmethod
    def exactly(value: Array) -> "Bounded":
        return Bounded(value.astype(np.float64), np.zeros(value.shape))

    def t(self) -> "Bounded":
        return Bounded(self.value.T, self.error.T)

    def times(self, factor: Array | float) -> "Bounded":
        return Bounded(self.value * factor, self.error * abs(factor))

    def __add__(self, other: "Bounded") -> "Bounded":
        rounding = 2 * _EPS * (abs(self.value) + abs(other.value))
        return Bounded(self.value + other.value, self.error + other.error + rounding)

    def __matmul__(self, other: "Bounded") -> "Bounded":
        rounding = (4 + 2 * math.sqrt(len(other.value))) * _EPS * abs(self.value) @ abs(other.value)
        carried = self.error**2 @ other.value**2 + self.value**2 @ other.error**2
        return Bounded(self.value @ other.value, rounding + np.sqrt(carried))


@dataclass(frozen=True)
class TrainingStep:
    inputs: Arrays  # the weights, and "images"
    labels: list[int]


@dataclass(frozen=True)
class Disagreement:
    rule: str
    kind: str
    message: str
    assertion: str  # about `seen`, the result of the worker's `sgd_step`


def forward(step: TrainingStep) -> dict[str, Bounded]:
    given = {name: Bounded.exactly(array) for name, array in step.inputs.items()}
    z1 = given["images"] @ given["w1"].t() + given["b1"]
    z2 = _relu(z1) @ given["w2"].t() + given["b2"]
    return {"z1": z1, "z2": z2, "logits": _relu(z2) @ given["w3"].t() + given["b3"]}


def _relu(z: Bounded) -> Bounded:
    return Bounded(np.maximum(z.value, 0), z.error * (z.value >= -z.error))


def at_kink(z: Bounded) -> Array:
    """Where rounding decides on which side of zero a ReLU's input falls."""
    return abs(z.value) <= z.error


def cross_entropy(logits: Bounded, labels: list[int]) -> tuple[Bounded, Bounded]:
    """The mean loss, and its gradient."""
    shifted = logits.value - logits.value.max(1, keepdims=True)
    log_p = shifted - np.log(np.exp(shifted).sum(1, keepdims=True))
    slack = 2 * logits.error.max(1, keepdims=True) + 16 * _EPS * (1 + abs(log_p))
    p, one_hot, count = np.exp(log_p), np.eye(log_p.shape[1])[labels], len(labels)
    loss = Bounded(-(log_p * one_hot).sum() / count, (slack * one_hot).sum() / count)
    return loss, Bounded(p - one_hot, p * slack + 4 * _EPS * one_hot).times(1 / count)


def backward(
    step: TrainingStep, layers: dict[str, Bounded], slope: Bounded, seen: Arrays
) -> dict[str, Bounded]:
    """The gradients by weight. At a kink either side is right, so it takes the one in `seen`."""
    gradients = {}
    for k in (3, 2, 1):
        z = layers.get(f"z{k - 1}")
        below = _relu(z) if z else Bounded.exactly(step.inputs["images"])
        gradients[f"w{k}"] = slope.t() @ below
        gradients[f"b{k}"] = Bounded.exactly(np.ones(len(step.labels))) @ slope
        if z:
            active = np.where(at_kink(z), seen[f"z{k - 1}"], z.value) > 0
            slope = (slope @ Bounded.exactly(step.inputs[f"w{k}"])).times(active * 1.0)
    return gradients


def judge(step: TrainingStep, seen: Arrays) -> tuple[list[str], Disagreement | None]:
    """The rules that were judged, and the first that is broken: later ones would only echo it."""
    layers = forward(step)
    loss, slope = cross_entropy(layers["logits"], step.labels)
    judged = ["mnist.loss"]
    if wrong := _compare(judged[-1], "wrong-value", {**layers, "loss": loss}, seen):
        return judged, wrong
    gradients = backward(step, layers, slope, seen)
    judged.append("mnist.gradients")
    named = {f"{name}.grad": gradient for name, gradient in gradients.items()}
    if wrong := _compare(judged[-1], "wrong-grad", named, seen):
        return judged, wrong
    updated = {
        name: Bounded.exactly(step.inputs[name]) + gradient.times(-RATE)
        for name, gradient in gradients.items()
    }
    judged.append("mnist.update")
    return judged, _compare(judged[-1], "wrong-value", updated, seen)


def _compare(rule: str, kind: str, wanted: dict[str, Bounded], seen: Arrays) -> Disagreement | None:
    for name, bounded in wanted.items():
        actual, shape = seen[name], bounded.value.shape
        if actual.shape != shape:
            message = f"{name} has shape {actual.shape}, should have {shape}"
            return Disagreement(rule, "wrong-shape", message, f"seen[{name!r}].shape == {shape}")
        allowed = bounded.error + _UNDERFLOW
        excess = np.nan_to_num(abs(actual - bounded.value) / allowed, nan=np.inf)
        if excess.max() > 1:
            at = tuple(int(k) for k in np.unravel_index(excess.argmax(), shape))
            index, value, room = str(list(at)) if at else "", bounded.value[at], allowed[at]
            message = f"{name}{index} is {actual[at]:.7g}, should be {value:.7g} ± {room:.2g}"
            assertion = f"abs(seen[{name!r}]{index}.item() - {float(value)!r}) <= {room:.6g}"
            return Disagreement(rule, kind, message, assertion)
    return None
