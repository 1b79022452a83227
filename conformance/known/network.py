"""Known divergences in the layers and losses of a small network."""

from math import prod

from torchconform.divergence import Divergence
from torchconform.reference.core import dtypes

DIVERGENCES = [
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
]
