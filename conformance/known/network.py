"""Known divergences in the layers and losses of a small network."""

from math import prod
from types import SimpleNamespace

from torchconform.divergence import Divergence
from torchconform.judge.mismatch import Mismatch
from torchconform.reference.core import dtypes


def _has_negative_integers(call: SimpleNamespace, _: Mismatch) -> bool:
    return call.input.dtype.is_integer and bool((call.input.values < 0).any())


DIVERGENCES = [
    Divergence(
        "max-pool-integers-start-at-zero",
        "max_pool2d takes 0 for the maximum of a window of negative integers.",
        rules="max_pool2d.values",
        kinds="wrong-value",
        when=_has_negative_integers,
        reproducer="F.max_pool2d(tensor([[[-3]]]), 1)",
        releases="<2.3",
        devices="cpu",
    ),
    Divergence(
        "max-pool-channels-last-integers-start-at-zero",
        "With channels last, max_pool2d takes 0 for the maximum of a window of negative integers.",
        rules="max_pool2d.values",
        kinds="wrong-value",
        when=lambda call, mismatch: (
            _has_negative_integers(call, mismatch)
            and call.input.ndim == 4
            and call.input.strides[1] <= min(call.input.strides[2:])
        ),
        reproducer="F.max_pool2d(tensor([-3] * 8, shape=(1, 2, 2, 2), strides=(8, 1, 4, 2)), 2)",
        releases=">=2.3,<2.5",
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
]
