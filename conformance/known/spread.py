"""Known divergences in variance and standard deviation."""

from torchconform.divergence import Divergence

DIVERGENCES = [
    Divergence(
        "var-empty-dims-grad",
        "With an empty list of dims, var and std reduce every element but count one in the "
        "gradient.",
        rules="var.gradient std.gradient",
        kinds="wrong-grad",
        when=lambda call, _: call.dim in ((), []) and call.input.numel() > 1,
        reproducer="tensor([2.0, 0.0], requires_grad=True).var((), False).backward(tensor(1.0))",
    ),
]
