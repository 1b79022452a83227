"""Known divergences in clamping."""

import math
from types import SimpleNamespace
from typing import Any

import numpy as np

from torchconform.judge.mismatch import Mismatch
from torchconform.reference.core import dtypes
from torchconform.reference.core.dtypes import Array
from torchconform.reference.core.elementwise import broadcast, promoted
from torchconform.reference.core.outcomes import held
from torchconform.reference.core.promotion import result_type
from torchconform.reference.core.tensor import Tensor, new
from torchconform.spec.divergence import Divergence
from torchconform.spec.symptoms import (
    computes,
    differentiates,
    modelled,
    raises,
)


def _bounds(call: SimpleNamespace) -> dict[str, Any]:
    return {name: bound for name in ("min", "max") if (bound := vars(call).get(name)) is not None}


def _has_lone_nan(call: SimpleNamespace, _: Mismatch) -> bool:
    bound, *others = _bounds(call).values()
    return not others and isinstance(bound, float) and math.isnan(bound)


def _unbounded(call: SimpleNamespace) -> Any:
    return modelled(call, **{name: -np.inf if name == "min" else np.inf for name in _bounds(call)})


def _wrapped_bounds(call: SimpleNamespace) -> dict[str, int]:
    bounds = _bounds(call)
    if result_type(call.input, *bounds.values()) is not dtypes.uint8:
        return {}
    return {name: n + 256 for name, n in bounds.items() if isinstance(n, int) and n < 0}


def _meets_both_bounds(call: SimpleNamespace) -> Array:
    values, *bounds = promoted(call.input, *_bounds(call).values())[1]
    return np.asarray((len(bounds) == 2) & (values == bounds[0]) & (values == bounds[-1]))


def _passes_through_equal_bounds(call: SimpleNamespace) -> Tensor:
    right = modelled(call)
    values = np.where(held(_meets_both_bounds(call)), call.input.values, right.values)
    return new(values, right.dtype)


def _one_bound_is_wider(call: SimpleNamespace, _: Mismatch) -> bool:
    return len({broadcast(call.input, bound)[0].shape for bound in _bounds(call).values()}) > 1


DIVERGENCES = [
    Divergence(
        "clamp-nan-scalar-bound",
        "clamp ignores a lone scalar bound that is NaN.",
        rules=["clamp.values"],
        when=_has_lone_nan,
        symptoms=[computes(_unbounded)],
        reproducer="torch.clamp(counting(3), max=nan)",
        releases="<2.11",
        upstream="https://github.com/pytorch/pytorch/pull/172200",
    ),
    Divergence(
        "clamp-uint8-negative-bound",
        "clamp of a uint8 tensor, such as an image, wraps a negative bound round: min=-3 is 253.",
        rules=["clamp.values", "clamp.rejects-overflow"],
        when=lambda call, _: _wrapped_bounds(call),
        symptoms=[computes(lambda call: modelled(call, **_wrapped_bounds(call)))],
        reproducer="torch.clamp(tensor([0, 9, 200], dtype=torch.uint8), min=-3)",
        releases="<2.16",
        upstream="https://github.com/pytorch/pytorch/issues/107702",
        ordinary=True,
    ),
    Divergence(
        "clamp-grad-at-equal-bounds",
        "An element that equals both bounds gets a gradient, although clamp is constant in it.",
        rules=["clamp.gradient"],
        when=lambda call, _: call.input.requires_grad and _meets_both_bounds(call).any(),
        symptoms=[differentiates(_passes_through_equal_bounds, "input.grad")],
        reproducer="""
            x = tensor([1.0], requires_grad=True)
            torch.clamp(x, tensor([1.0]), tensor([1.0])).backward(tensor([1.0]))
        """,
        upstream="https://github.com/pytorch/pytorch/issues/94204",
        ordinary=True,
    ),
    Divergence(
        "clamp-grad-wider-bound",
        "The backward pass raises when one tensor bound broadcasts the input and the other not.",
        rules=["clamp.gradient"],
        when=_one_bound_is_wider,
        symptoms=[raises("doesn't match the broadcast shape")],
        reproducer="""
            x = tensor([0.5], requires_grad=True)
            torch.clamp(x, tensor([0.0]), tensor([1.0, 2.0])).backward(tensor([1.0, 1.0]))
        """,
        releases="<2.16",
        ordinary=True,
    ),
]
