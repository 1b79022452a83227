"""Known divergences in views of complex numbers."""

import re

from torchconform.spec.divergence import Divergence

_MISALIGNED = re.compile(
    "Tensor must have a (storage_offset divisible by 2|stride divisible by 2|last dimension with)"
)

DIVERGENCES = [
    Divergence(
        "view-as-real-grad-misaligned",
        "The backward pass of view_as_real raises if the gradient counts as contiguous but its "
        "offset or a stride does not suit complex numbers.",
        rules=["view_as_real.gradient", "backward.gradient", "view_as_complex.gradient"],
        kinds=["refuses-valid"],
        when=lambda _, mismatch: _MISALIGNED.search(mismatch.message),
        reproducer="""
            x = tensor([1j], requires_grad=True)
            torch.view_as_real(x).backward(counting(1, 2, offset=1))
        """,
    ),
]
