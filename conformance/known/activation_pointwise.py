"""Known divergences in activation functions that work element by element."""

from types import SimpleNamespace

import numpy as np

from torchconform.known.pointwise_binary import twice
from torchconform.reference.activation_pointwise import slopes_for
from torchconform.reference.core.accuracy import accumulator
from torchconform.reference.core.dtypes import Array
from torchconform.reference.core.outcomes import held
from torchconform.reference.core.tensor import Tensor, new
from torchconform.spec.divergence import Divergence
from torchconform.spec.symptoms import (
    computes,
    differentiates,
    modelled,
    wrong_elements,
)

_ISSUES = "https://github.com/pytorch/pytorch/issues"


def _slope_of_parabola(call: SimpleNamespace) -> Array:
    slopes = call.input.values / 3 + 0.5
    return np.asarray(call.input.dtype.round(call.seeds[0].values * slopes))


def _at_kinks(call: SimpleNamespace) -> Array:
    return np.asarray(np.abs(call.input.values) == 3)


def _with_one_taken_from_exp(call: SimpleNamespace) -> Tensor:
    right, scale = modelled(call), abs(getattr(call, "alpha", 2.0))
    lost = accumulator(right.dtype).eps * scale * (call.input.values <= 0)
    return new(right.values, right.dtype, right.slack + lost)


def _sixfold_overflows(call: SimpleNamespace) -> Array:
    return np.asarray(6 * call.input.values > accumulator(call.input.dtype).max)


def _slopes(call: SimpleNamespace) -> Array:
    if "weight" in vars(call):
        return slopes_for(call.input, call.weight)
    return np.asarray(call.negative_slope)


def _leaks_at_zero(call: SimpleNamespace) -> Tensor:
    x = call.input.values
    return new(np.where(held(x > 0), x, _slopes(call) * x), call.input.dtype)


def _flat_at_zero(call: SimpleNamespace) -> Tensor:
    return new(call.input.values * held(call.input.values != 0), call.input.dtype)


def _has_no_exponential(call: SimpleNamespace) -> Array:
    return np.asarray(call.input.values > np.log(call.input.dtype.max) - 3)


def _exp_overflows(call: SimpleNamespace, margin: float = 0.0) -> Array:
    """The margin is for a factor, such as the gradient that flows in."""
    scaled, largest = call.beta * call.input.values, accumulator(call.input.dtype).max
    return np.asarray((scaled > np.log(largest) - margin) & (scaled <= 1.01 * call.threshold))


DIVERGENCES = [
    Divergence(
        "hardswish-grad-at-kinks",
        "The gradient of hardswish is -0.5 at -3 and 1.5 at 3, where the formula has 0 and 1.",
        rules=["hardswish.gradient"],
        when=lambda call, _: _at_kinks(call).any(),
        symptoms=[wrong_elements("input.grad", gives=_slope_of_parabola, where=_at_kinks)],
        reproducer="F.hardswish(tensor([-3.0, 3.0], requires_grad=True)).backward(ones(2))",
        releases="<2.8",
        upstream=f"{_ISSUES}/147801",
        ordinary=True,
    ),
    Divergence(
        "hardswish-largest-inputs",
        "hardswish gives NaN for -inf, and inf above a sixth of the largest number.",
        rules=["hardswish.values"],
        symptoms=[
            wrong_elements(gives=np.nan, where=lambda call: np.isneginf(call.input.values)),
            wrong_elements(gives=np.inf, where=_sixfold_overflows),
        ],
        reproducer="F.hardswish(tensor([-inf, 1e38]))",
    ),
    Divergence(
        "elu-loses-small-results",
        "elu, celu and selu take 1 from the exponential, so a result just below zero loses its "
        "digits.",
        rules=["elu.values", "celu.values", "selu.values"],
        symptoms=[computes(_with_one_taken_from_exp)],
        reproducer="F.elu(tensor([-1e-4, -1e-9]))",
        releases="<2.8",
        devices=["cpu"],
        ordinary=True,
    ),
    Divergence(
        "softshrink-nan-to-zero",
        "softshrink turns NaN into 0.",
        rules=["softshrink.values"],
        symptoms=[wrong_elements(gives=0, where=lambda call: np.isnan(call.input.values))],
        reproducer="F.softshrink(tensor([nan]))",
        releases="<2.6",
        upstream=f"{_ISSUES}/138385",
    ),
    Divergence(
        "shrink-by-nothing-grad-at-zero",
        "With lambd=0, hardshrink and softshrink are the identity, yet their gradient at 0 is 0.",
        rules=["hardshrink.gradient", "softshrink.gradient"],
        when=lambda call, _: call.lambd == 0,
        symptoms=[differentiates(_flat_at_zero)],
        reproducer="F.hardshrink(tensor([0.0], requires_grad=True), 0.0).backward()",
    ),
    Divergence(
        "leaky-grad-at-zero-not-least",
        "At 0, the gradient of leaky_relu and prelu is the negative slope even if that is below 0 "
        "or above 1. Neither the formula nor autograd's rule of least norm gives it.",
        rules=["leaky_relu.gradient", "prelu.gradient"],
        when=lambda call, _: ((call.input.values == 0) & (abs(_slopes(call) - 0.5) >= 0.5)).any(),
        symptoms=[differentiates(_leaks_at_zero)],
        reproducer="F.leaky_relu(tensor([0.0], requires_grad=True), 2.0).backward()",
    ),
    Divergence(
        "mish-second-derivative-nan",
        "The second derivative of mish is NaN where exp(x) overflows.",
        rules=["mish.gradient"],
        when=lambda call, _: call.twice,
        symptoms=[wrong_elements("inputs.grad", gives=np.nan, where=_has_no_exponential)],
        reproducer=twice("F.mish(x)", 800.0),
    ),
    Divergence(
        "softplus-overflows-below-threshold",
        "With a threshold so high that exp(beta * x) overflows below it, softplus is infinite "
        "there and its gradient is NaN.",
        rules=["softplus.values", "softplus.gradient"],
        when=lambda call, _: _exp_overflows(call, 2).any(),
        symptoms=[
            wrong_elements(
                gives=lambda call: call.beta * np.inf, where=lambda call: _exp_overflows(call, 1e-4)
            ),
            *(
                wrong_elements(
                    "inputs.grad", gives=each, where=lambda call: _exp_overflows(call, 2)
                )
                for each in (np.nan, np.inf, -np.inf)
            ),
        ],
        reproducer="F.softplus(tensor([95.0]), threshold=100)",
        upstream=f"{_ISSUES}/171249",
    ),
]
