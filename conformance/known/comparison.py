"""Known divergences in comparisons."""

from torchconform.spec.divergence import Divergence

DIVERGENCES = [
    Divergence(
        "compare-in-place-tracks-integers",
        "An in-place comparison with an operand that requires grad makes an integer or bool tensor "
        "require grad.",
        rules=[f"{op}.requires-grad" for op in ("eq", "ne", "gt", "ge", "lt", "le")],
        kinds=["wrong-requires-grad"],
        when=lambda call, _: (
            call.spelling.endswith("_")
            and not call.input.dtype.is_inexact
            and getattr(call.other, "requires_grad", False)
        ),
        reproducer="tensor([1, 2]).eq_(tensor([1.0, 3.0], requires_grad=True))",
        upstream="https://github.com/pytorch/pytorch/issues/77515",
    ),
]
