"""Known divergences in vector norms."""

from types import SimpleNamespace

import numpy as np

from torchconform.judge.mismatch import Mismatch
from torchconform.known.reduction import lanes_for
from torchconform.reference.core import dtypes
from torchconform.spec.divergence import Divergence


def _half_scale_overflows(call: SimpleNamespace, _: Mismatch) -> bool:
    """The backward pass divides its gradient by the norm to the power of p - 1."""
    p, dtype = _order(call), call.input.dtype
    if dtype is not dtypes.float16 or not 2 < p < np.inf:
        return False
    powers = (np.abs(lanes_for(call, call.input.values)) ** p).sum(-1) ** (1 - 1 / p)
    largest = max((np.abs(seed.values).max(initial=0) for seed in call.seeds), default=1)
    return bool(((powers > 0) & (powers * dtype.max < largest)).any())


def _takes_powers(call: SimpleNamespace) -> bool:
    return _order(call) not in (0, 1, np.inf, -np.inf)


def _order(call: SimpleNamespace) -> float:
    order = call.ord if hasattr(call, "ord") else call.p
    return 2 if order in ("fro", None) else order


DIVERGENCES = [
    Divergence(
        "norm-single-element-overflow",
        "The norm of a single element is taken through its power, which overflows or is rounded.",
        rules=["norm.values"],
        kinds=["wrong-value"],
        when=lambda call, _: (
            lanes_for(call, call.input.values).shape[-1] == 1 and _takes_powers(call)
        ),
        reproducer="torch.linalg.vector_norm(tensor([[-1000.0]]), 20, dim=1)",
        releases="<2.5",
        upstream="https://github.com/pytorch/pytorch/pull/122143",
    ),
    Divergence(
        "norm-scalar-overflow",
        "The norm of a 0-dim tensor is taken through its power, which overflows or is rounded.",
        rules=["norm.values"],
        kinds=["wrong-value"],
        when=lambda call, _: not call.input.ndim and _takes_powers(call),
        reproducer="torch.linalg.vector_norm(tensor(1e20), dim=0)",
    ),
    Divergence(
        "norm-inf-widened-complex-grad",
        "The gradient of an inf-norm is NaN when complex64 is widened by dtype=.",
        rules=["norm.gradient"],
        kinds=["wrong-grad"],
        when=lambda call, _: (
            (call.input.dtype, call.dtype) == dtypes.COMPLEX and _order(call) in (np.inf, -np.inf)
        ),
        reproducer="""
            x = tensor(2.125 + 0.875j, requires_grad=True)
            torch.norm(x, inf, 0, dtype=torch.complex128).backward(tensor(1.0, dtype=torch.float64))
        """,
    ),
    Divergence(
        "norm-twice-of-nothing",
        "The second derivative of a norm of no elements is NaN.",
        rules=["norm.gradient"],
        kinds=["wrong-grad"],
        when=lambda call, _: call.twice and not call.input.numel(),
        reproducer="""
            x = counting(0, requires_grad=True)
            seed = tensor(1.0, requires_grad=True)
            backward_twice([torch.norm(x, 3, 0)], [seed], [x], [counting(0)])
        """,
    ),
    Divergence(
        "norm-second-grad-at-zero",
        "For an order between 2 and 3, the second derivative by an element that is 0 is NaN.",
        rules=["norm.gradient"],
        kinds=["wrong-grad"],
        when=lambda call, mismatch: (
            call.twice
            and 2 < _order(call) < 3
            and not call.input.values.all()
            and " is nan" in mismatch.message
        ),
        reproducer="""
            x = tensor([0.0, 1.0], dtype=torch.float64, requires_grad=True)
            seed = tensor(1.0, dtype=torch.float64, requires_grad=True)
            backward_twice([torch.norm(x, 2.5, 0)], [seed], [x], [counting(2, dtype=torch.float64)])
        """,
    ),
    Divergence(
        "norm-half-grad-overflows",
        "In float16, the gradient of a small norm of an order over 2 overflows on the way.",
        rules=["norm.gradient"],
        kinds=["wrong-grad"],
        when=_half_scale_overflows,
        reproducer="x = tensor([0.003, 0.0], dtype=torch.float16, requires_grad=True)\n"
        "torch.norm(x, 3, 0).backward()",
    ),
]
