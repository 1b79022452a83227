"""Known divergences in padding."""

from types import SimpleNamespace

from torchconform.reference.core import dtypes
from torchconform.spec.divergence import Divergence


def _padded_sizes(call: SimpleNamespace) -> list[int]:
    return list(map(sum, zip(call.input.shape[::-1], call.pad[::2], call.pad[1::2])))


DIVERGENCES = [
    Divergence(
        "pad-int64-value-through-double",
        "Constant padding rounds an integer value to float64, which can also put it out of range.",
        rules=["pad.values", "pad.accepts-valid"],
        kinds=["wrong-value", "refuses-valid"],
        when=lambda call, _: (
            call.input.dtype is dtypes.int64
            and isinstance(call.value, int)
            and float(call.value) != call.value
        ),
        reproducer="F.pad(tensor([0]), (1, 0), value=10**16 + 1)",
        upstream="https://github.com/pytorch/pytorch/issues/170798",
    ),
    Divergence(
        "pad-size-wraps",
        "In modes other than constant, a padded size that wraps in int64 is not refused, and "
        "memory outside the tensors is used.",
        rules=["pad.rejects-too-large", "pad.rejects-negative-size"],
        kinds=["accepts-invalid", "crash", "hang"],
        when=lambda call, _: (
            call.mode != "constant" and any(abs(size) > 2**63 for size in _padded_sizes(call))
        ),
        reproducer="F.pad(counting(1, 4), (2**63 - 1, 2**63 - 1), 'replicate')",
        upstream="https://github.com/pytorch/pytorch/issues/169741",
        corrupts=True,
    ),
    Divergence(
        "pad-lazy-bit-huge-negative-amount",
        "An amount below -2**62 is taken for a symbolic integer, which trips an internal assert "
        "if the input is lazily conjugated or negated.",
        rules=["pad.rejects-negative-size"],
        kinds=["internal-assert"],
        when=lambda call, _: (call.input.conj or call.input.neg) and min(call.pad) < -(2**62),
        reproducer="F.pad(counting(1, 2, neg=True), (-(2**63), 0), 'replicate')",
    ),
    Divergence(
        "pad-empty-result-refused",
        "Constant padding is refused if it adds to one end and leaves a dim of size 0.",
        rules=["pad.accepts-valid", "pad.gradient"],
        kinds=["refuses-valid"],
        when=lambda call, mismatch: (
            call.mode == "constant"
            and "resulted in a negative output size" in mismatch.message
            and 0 in (*_padded_sizes(call), *call.input.shape)
        ),
        reproducer="F.pad(counting(5, 3), (-1, -2, 1, 1))",
        releases="<2.10",
        upstream="https://github.com/pytorch/pytorch/issues/161014",
    ),
]
