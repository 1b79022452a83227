"""Known divergences in clamping."""

import math
from types import SimpleNamespace
from typing import Any

from torchconform.reference.core import dtypes
from torchconform.reference.core.elementwise import broadcast, promoted
from torchconform.reference.core.promotion import result_type
from torchconform.spec.divergence import Divergence


def _bounds(call: SimpleNamespace) -> list[Any]:
    return [bound for name in ("min", "max") if (bound := getattr(call, name, None)) is not None]


def _has_lone_nan(call: SimpleNamespace) -> bool:
    bound, *others = _bounds(call)
    return not others and isinstance(bound, float) and math.isnan(bound)


def _meets_both_bounds(call: SimpleNamespace) -> bool:
    values, *bounds = promoted(call.input, *_bounds(call))[1]
    return len(bounds) == 2 and bool(((values == bounds[0]) & (values == bounds[1])).any())


def _one_bound_is_wider(call: SimpleNamespace) -> bool:
    return len({broadcast(call.input, bound)[0].shape for bound in _bounds(call)}) > 1


DIVERGENCES = [
    Divergence(
        "clamp-nan-scalar-bound",
        "clamp ignores a lone scalar bound that is NaN.",
        rules=["clamp.values"],
        kinds=["wrong-value"],
        when=lambda call, _: _has_lone_nan(call),
        reproducer="torch.clamp(counting(3), max=nan)",
        releases="<2.11",
        upstream="https://github.com/pytorch/pytorch/pull/172200",
    ),
    Divergence(
        "clamp-uint8-negative-bound",
        "clamp wraps a negative bound round to a large uint8.",
        rules=["clamp.values", "clamp.rejects-overflow"],
        kinds=["wrong-value", "accepts-invalid"],
        when=lambda call, _: (
            result_type(call.input, *_bounds(call)) is dtypes.uint8
            and any(isinstance(bound, int) and bound < 0 for bound in _bounds(call))
        ),
        reproducer="torch.clamp(tensor([0, 9, 200], dtype=torch.uint8), min=-3)",
        releases="<2.16",
        upstream="https://github.com/pytorch/pytorch/issues/107702",
    ),
    Divergence(
        "clamp-grad-at-equal-bounds",
        "An element that equals both bounds gets a gradient, although clamp is constant in it.",
        rules=["clamp.gradient"],
        kinds=["wrong-grad"],
        when=lambda call, _: call.input.requires_grad and _meets_both_bounds(call),
        reproducer="""
            x = tensor(1.0, requires_grad=True)
            torch.clamp(x, tensor(1.0), tensor(1.0)).backward(tensor(1.0))
        """,
        upstream="https://github.com/pytorch/pytorch/issues/94204",
    ),
    Divergence(
        "clamp-grad-wider-bound",
        "The backward pass raises when one tensor bound broadcasts the input and the other not.",
        rules=["clamp.gradient"],
        kinds=["refuses-valid"],
        when=lambda call, _: _one_bound_is_wider(call),
        reproducer="""
            x = tensor([0.5], requires_grad=True)
            torch.clamp(x, tensor([0.0]), tensor([1.0, 2.0])).backward(tensor([1.0, 1.0]))
        """,
        releases="<2.16",
    ),
]
