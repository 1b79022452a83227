"""Known divergences in elements that are chosen by their rank, or by how often they occur."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from torchconform.reference.core.accuracy import unspecified_where
from torchconform.reference.core.outcomes import held
from torchconform.reference.core.tensor import Tensor, new
from torchconform.reference.quantiles import commonest, one_of
from torchconform.reference.reduction import lanes_of
from torchconform.reference.reduction_minmax import Ranked
from torchconform.spec.divergence import Divergence
from torchconform.spec.symptoms import computes, differentiates, modelled, wrong_elements


def _any_beside_nan(call: SimpleNamespace) -> Ranked:
    lanes = lanes_of(call.input.values, call.dim, call.keepdim)
    return one_of(lanes, commonest(lanes) | np.isnan(lanes).any(-1, keepdims=True), call.input)


def _in_stored_order(call: SimpleNamespace) -> Tensor:
    """An infinite result meets another bug."""
    other = modelled(call, input=new(-call.input.values, call.input.dtype))
    slack = 0.0 if other.slack is None else other.slack
    return new(-other.values, other.dtype, unspecified_where(np.isinf(other.values), slack))


def _flat_at_elements(call: SimpleNamespace) -> Any:
    start, last = (
        held(call.q.values.copy()),
        lanes_of(call.input.values, call.dim, False).shape[-1] - 1,
    )
    return modelled(call, q=new(np.where(start * last % 1, call.q.values, start), call.q.dtype))


DIVERGENCES = [
    Divergence(
        "mode-nan-breaks-sort",
        "A NaN derails the sort behind mode, which may then give any element of that lane.",
        rules=["mode.values"],
        when=lambda call, _: np.isnan(call.input.values).any(),
        symptoms=[computes(_any_beside_nan)],
        reproducer="tensor([1.0, nan, 1.0, nan, 1.0, 1.0, nan, 2.0, 2.0, 2.0]).mode()",
        devices=["cpu"],
    ),
    Divergence(
        "quantile-infinity-gives-nan",
        "A quantile at an infinite element, or from halfway to one, is NaN.",
        rules=["quantile.values"],
        when=lambda call, _: call.interpolation in ("linear", "midpoint"),
        symptoms=[wrong_elements(gives=np.nan, where=lambda call: np.isinf(call.expected))],
        reproducer="tensor([0.0, inf]).quantile(0.6)",
        upstream="https://github.com/pytorch/pytorch/issues/133998",
    ),
    Divergence(
        "quantile-grad-of-q-at-element",
        "Where a quantile is exactly one of the elements, the gradient of q is 0, though the "
        "result rises on both sides.",
        rules=["quantile.gradient"],
        when=lambda call, _: getattr(call.q, "requires_grad", False),
        symptoms=[differentiates(_flat_at_elements)],
        reproducer="counting(3).quantile(tensor(0.5, requires_grad=True)).backward()",
    ),
    Divergence(
        "quantile-ranks-before-negating",
        "quantile ranks a lazily negated input, such as z.conj().imag, by its stored values, and "
        "so counts from the wrong end.",
        rules=["quantile.values", "quantile.gradient"],
        when=lambda call, _: call.input.neg,
        symptoms=[computes(_in_stored_order)],
        reproducer="counting(40, neg=True).quantile(0.0)",
        releases=">=2.14",
        devices=["cpu"],
    ),
]
