"""Known divergences in losses."""

from math import prod

from torchconform.divergence import Divergence
from torchconform.reference.core import dtypes

DIVERGENCES = [
    Divergence(
        "cross-entropy-empty-ignores-target-dtype",
        "cross_entropy takes floating-point class labels when there are none.",
        rules="cross_entropy.rejects-target-dtype",
        kinds="accepts-invalid",
        when=lambda call, _: not call.target.numel(),
        reproducer="F.cross_entropy(counting(0, 2), counting(0))",
        releases="<2.13",
    ),
    Divergence(
        "cross-entropy-bfloat16-other-maximum",
        "In bfloat16, with 16 or more positions after the class dim, cross_entropy shifts some "
        "positions' logits by another's maximum, which overflows or underflows.",
        rules="cross_entropy.values",
        kinds="wrong-value",
        when=lambda call, _: (
            call.input.dtype is dtypes.bfloat16
            and prod(call.input.shape[2:]) >= 16
            and not (abs(call.input.values) < 40).all()
        ),
        reproducer="""
            logits = torch.zeros(1, 2, 16, dtype=torch.bfloat16, device=device)
            logits[0, 0, 0] = 1000
            labels = torch.zeros(1, 16, dtype=torch.int64, device=device)
            F.cross_entropy(logits, labels, reduction="none")
        """,
        releases="<2.9",
        devices="cpu",
    ),
]
