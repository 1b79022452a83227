"""Known divergences in views of complex numbers."""

from torchconform.spec.divergence import Divergence
from torchconform.spec.symptoms import raises

DIVERGENCES = [
    Divergence(
        "view-as-real-grad-misaligned",
        "The backward pass of view_as_real raises if the gradient counts as contiguous but its "
        "offset or a stride does not suit complex numbers.",
        rules=[
            "view_as_real.gradient",
            "backward.gradient",
            "view_as_complex.gradient",
            "stft.gradient",
        ],
        symptoms=[
            raises(
                "Tensor must have a ((storage_offset|stride) divisible by 2|last dimension with)"
            )
        ],
        reproducer="""
            x = tensor([1j], requires_grad=True)
            torch.view_as_real(x).backward(counting(1, 2, offset=1))
        """,
    ),
]
