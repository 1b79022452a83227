"""Known divergences in variance and standard deviation."""

from types import SimpleNamespace

from torchconform.judge.mismatch import Mismatch
from torchconform.reference.reduction import lanes_of
from torchconform.spec.divergence import Divergence


def _nan_without_spread(call: SimpleNamespace, mismatch: Mismatch) -> bool:
    lanes = lanes_of(call.input.values, None if isinstance(call.dim, bool) else call.dim, False)
    return " is nan" in mismatch.message and bool((lanes == lanes[..., :1]).all(-1).any())


DIVERGENCES = [
    Divergence(
        "var-empty-dims-grad",
        "With an empty list of dims, var and std reduce every element but count one in the "
        "gradient.",
        rules=["var.gradient", "std.gradient"],
        kinds=["wrong-grad"],
        when=lambda call, _: call.dim in ((), []) and call.input.numel() > 1,
        reproducer="tensor([2.0, 0.0], requires_grad=True).var((), False).backward(tensor(1.0))",
    ),
    Divergence(
        "std-second-grad-nan",
        "A second derivative of std is NaN where all elements are equal, even if there is one.",
        rules=["std.gradient"],
        kinds=["wrong-grad"],
        when=lambda call, mismatch: call.twice and _nan_without_spread(call, mismatch),
        reproducer="""
            x = tensor([2.0], dtype=torch.float64, requires_grad=True)
            weight = tensor(1.0, dtype=torch.float64, requires_grad=True)
            backward_twice([x.std(0, False)], [weight], [x], [tensor([1.0], dtype=torch.float64)])
        """,
    ),
]
