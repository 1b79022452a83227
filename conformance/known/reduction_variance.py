"""Known divergences in variance and standard deviation."""

from types import SimpleNamespace

import numpy as np

from torchconform.known.reduction import not_finite
from torchconform.reference.core.outcomes import held
from torchconform.reference.core.tensor import Tensor, new
from torchconform.reference.reduction import lanes_of
from torchconform.spec.divergence import Divergence
from torchconform.spec.symptoms import differentiates, modelled, wrong_elements


def _correction(call: SimpleNamespace) -> float:
    return float(call.unbiased if call.correction is None else call.correction)


def _counting_one(call: SimpleNamespace) -> Tensor:
    """The right result, whose variance moves as if its squares were divided by 1 - correction."""
    right, power = modelled(call), 2 if call.as_written.model.op == "std" else 1
    variance, correction = right.values**power, _correction(call)
    start, factor = held(variance), (call.input.numel() - correction) / (1 - correction)
    return new((start + factor * (variance - start)) ** (1 / power), right.dtype)


def _lacks_spread(call: SimpleNamespace) -> bool:
    lanes = lanes_of(call.input.values, None if isinstance(call.dim, bool) else call.dim, False)
    return bool((lanes == lanes[..., :1]).all(-1).any())


DIVERGENCES = [
    Divergence(
        "var-empty-dims-grad",
        "With an empty list of dims, var and std reduce every element but count one in the "
        "gradient.",
        rules=["var.gradient", "std.gradient"],
        when=lambda call, _: call.dim in ((), []) and call.input.numel() > 1,
        symptoms=[
            differentiates(_counting_one),
            *not_finite("inputs.grad", lambda call: _correction(call) >= 1),
        ],
        reproducer="tensor([2.0, 0.0], requires_grad=True).var((), False).backward(tensor(1.0))",
    ),
    Divergence(
        "std-second-grad-nan",
        "A second derivative of std is NaN where all elements are equal, even if there is one.",
        rules=["std.gradient"],
        when=lambda call, _: call.twice and _lacks_spread(call),
        symptoms=[wrong_elements("inputs.grad", gives=np.nan)],
        reproducer="""
            x = tensor([2.0], dtype=torch.float64, requires_grad=True)
            weight = tensor(1.0, dtype=torch.float64, requires_grad=True)
            backward_twice([x.std(0, False)], [weight], [x], [tensor([1.0], dtype=torch.float64)])
        """,
    ),
]
