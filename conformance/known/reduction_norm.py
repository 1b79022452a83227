"""Known divergences in vector norms."""

from types import SimpleNamespace

import numpy as np

from torchconform.known.reduction import lanes_for, not_finite
from torchconform.reference.core import dtypes
from torchconform.reference.core.accuracy import accumulator, finite_size, ulps
from torchconform.reference.core.dtypes import Array
from torchconform.reference.core.tensor import Tensor, new
from torchconform.reference.reduction import lanes_of
from torchconform.spec.divergence import Divergence
from torchconform.spec.symptoms import computes, wrong_elements


def _order(call: SimpleNamespace) -> float:
    order = call.ord if hasattr(call, "ord") else call.p
    return 2 if order in ("fro", None) else order


def _root_of_power(call: SimpleNamespace) -> Tensor:
    p, dtype = _order(call), (call.dtype or call.input.dtype).real
    working = accumulator(dtype)
    sizes = working.round(np.abs(lanes_for(call, call.input.values)[..., 0]))
    root = working.round(sizes**p) ** (1 / p)
    roundings = (2 + 2 / abs(p)) * (1 + finite_size(np.log(root)))  # the exponents' among them
    return new(root, dtype, ulps(root, working, 2) * roundings)


def _half_scale_overflows(call: SimpleNamespace) -> Array:
    """The backward pass divides its gradient by the norm to the power of p - 1."""
    p, sizes = _order(call), np.abs(lanes_of(call.input.values, call.dim, True))
    powers = (sizes**p).sum(-1) ** (1 - 1 / p)
    largest = max((np.abs(seed.values).max(initial=0) for seed in call.seeds), default=1)
    return np.asarray((powers > 0) & (powers * dtypes.float16.max < largest))


DIVERGENCES = [
    Divergence(
        "norm-single-element-overflow",
        "The norm of a single element is taken through its power, which overflows or is rounded.",
        rules=["norm.values", "linalg.vector_norm.values"],
        when=lambda call, _: (
            lanes_for(call, call.input.values).shape[-1] == 1
            and _order(call) not in (0, 1, np.inf, -np.inf)
        ),
        symptoms=[computes(_root_of_power)],
        reproducer="torch.norm(tensor([[-1000.0]]), 20, dim=1)",
        releases="<2.5",
        upstream="https://github.com/pytorch/pytorch/pull/122143",
    ),
    Divergence(
        "norm-inf-widened-complex-grad",
        "The gradient of an inf-norm is NaN when complex64 is widened by dtype=.",
        rules=["norm.gradient", "linalg.vector_norm.gradient"],
        when=lambda call, _: (
            (call.input.dtype, call.dtype) == dtypes.COMPLEX and _order(call) in (np.inf, -np.inf)
        ),
        symptoms=[wrong_elements("inputs.grad", gives=np.nan)],
        reproducer="""
            x = tensor(2.125 + 0.875j, requires_grad=True)
            torch.norm(x, inf, 0, dtype=torch.complex128).backward(tensor(1.0, dtype=torch.float64))
        """,
    ),
    Divergence(
        "norm-twice-of-nothing",
        "The second derivative of a norm of no elements is NaN.",
        rules=["norm.gradient", "linalg.vector_norm.gradient"],
        when=lambda call, _: call.twice and not call.input.numel(),
        symptoms=[wrong_elements("inputs.grad", gives=np.nan)],
        reproducer="""
            x = counting(0, requires_grad=True)
            seed = tensor(1.0, requires_grad=True)
            backward_twice([torch.norm(x, 3, 0)], [seed], [x], [counting(0)])
        """,
    ),
    Divergence(
        "norm-second-grad-at-zero",
        "For an order between 2 and 3, the second derivative by an element that is 0 is NaN.",
        rules=["norm.gradient", "linalg.vector_norm.gradient"],
        when=lambda call, _: call.twice and 2 < _order(call) < 3,
        symptoms=[
            wrong_elements("input.grad", gives=np.nan, where=lambda call: call.input.values == 0)
        ],
        reproducer="""
            x = tensor([0.0, 1.0], dtype=torch.float64, requires_grad=True)
            seed = tensor(1.0, dtype=torch.float64, requires_grad=True)
            backward_twice([torch.norm(x, 2.5, 0)], [seed], [x], [counting(2, dtype=torch.float64)])
        """,
    ),
    Divergence(
        "norm-half-grad-overflows",
        "In float16, the gradient of a small norm of an order over 2, such as a 3-norm of 0.003, "
        "is inf or NaN.",
        rules=["norm.gradient", "linalg.vector_norm.gradient"],
        when=lambda call, _: call.input.dtype is dtypes.float16 and 2 < _order(call) < np.inf,
        symptoms=not_finite("input.grad", _half_scale_overflows),
        reproducer="x = tensor([0.003, 0.0], dtype=torch.float16, requires_grad=True)\n"
        "torch.norm(x, 3, 0).backward()",
        ordinary=True,
    ),
]
