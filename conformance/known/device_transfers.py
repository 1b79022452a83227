"""Where torch mishandles a call whose tensors are on two devices."""

from torchconform.spec.divergence import Divergence
from torchconform.spec.symptoms import (
    raises,
)

DIVERGENCES = [
    Divergence(
        "logical-refuses-host-scalar-first",
        "The result is made on the first operand's device, so that cannot be a 0-dim host tensor.",
        rules=[
            "logical_and.accepts-valid",
            "logical_or.accepts-valid",
            "logical_xor.accepts-valid",
        ],
        when=lambda call, _: call.out is None and call.input.place == "cpu" != call.other.place,
        symptoms=[raises("same device")],
        reproducer="torch.logical_and(tensor(1.0, place='cpu'), counting(2))",
        devices=["accelerator"],
    ),
]
