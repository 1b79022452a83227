"""Known divergences in the layers and losses of a small network."""

from math import prod

from torchconform.divergence import Divergence
from torchconform.reference.core import dtypes

DIVERGENCES = [
    Divergence(
        "max-pool-channels-last-integers-start-at-zero",
        "With channels last, max_pool2d takes 0 for the maximum of a window of negative integers.",
        rules="max_pool2d.values",
        kinds="wrong-value",
        when=lambda call, _: (
            call.input.dtype.is_integer
            and (call.input.values < 0).any()
            and call.input.ndim == 4
            and call.input.strides[1] <= min(call.input.strides[2:])
        ),
        reproducer="F.max_pool2d(tensor([-1, -2, -3, -4], shape=(1, 2, 1, 2), "
        "strides=(4, 1, 4, 2)), 1)",
        releases="<2.5",
        devices="cpu",
    ),
    Divergence(
        "max-pool-channels-last-narrow-integers",
        "max_pool2d refuses a channels-last integer input whose planes have more elements than a "
        "signed integer of its width can count.",
        rules="max_pool2d.accepts-valid",
        kinds="refuses-valid",
        when=lambda call, mismatch: (
            call.input.dtype in (dtypes.uint8, dtypes.int8, dtypes.int16)
            and prod(call.input.shape[-2:]) >= 2 ** (8 * call.input.dtype.numpy.itemsize - 1)
            and "numeric_limits<integer_t>" in mismatch.message
        ),
        reproducer="F.max_pool2d(counting(1, 2, 8, 16, strides=(256, 1, 32, 2), "
        "dtype=torch.int8), 2)",
        devices="cpu",
    ),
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
