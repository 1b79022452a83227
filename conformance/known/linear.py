"""Known divergences in the linear layer."""

from torchconform.spec.divergence import Divergence
from torchconform.spec.symptoms import raises

DIVERGENCES = [
    Divergence(
        "linear-vector-weight-with-bias",
        "linear refuses the documented 1-D weight when there is a bias and the input is a batch.",
        rules=["linear.accepts-valid"],
        when=lambda call, _: (
            call.weight.ndim == 1 and call.bias is not None and call.input.ndim > 1
        ),
        symptoms=[raises("must be a matrix")],
        reproducer="F.linear(counting(2, 3), counting(3), tensor(1.0))",
        upstream="https://github.com/pytorch/pytorch/issues/188891",
    ),
]
