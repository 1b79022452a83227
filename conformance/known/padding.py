"""Known divergences in padding, tiling and grids."""

from types import SimpleNamespace

from torchconform.reference.core import dtypes
from torchconform.reference.core.case import leaves
from torchconform.spec.divergence import Divergence


def _sizes_and_counts(call: SimpleNamespace) -> list[tuple[int, int]]:
    counts = list(leaves((call.step.args, call.step.kwargs), int))
    sizes = (1,) * (len(counts) - call.input.ndim) + call.input.shape
    return list(zip(sizes[::-1], counts[::-1]))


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
        "repeat-empty-negative-count",
        "repeat and tile accept a negative count for a dim of size 0.",
        rules=["repeat.rejects-negative", "tile.rejects-negative"],
        kinds=["accepts-invalid"],
        when=lambda call, _: all(n >= 0 or size == 0 for size, n in _sizes_and_counts(call)),
        reproducer="counting(0).repeat(-1)",
    ),
    Divergence(
        "repeat-size-wraps",
        "repeat and tile give a small result when a size times its count wraps in int64.",
        rules=["repeat.rejects-too-large", "tile.rejects-too-large"],
        kinds=["accepts-invalid"],
        when=lambda call, _: any(size * n >= 2**64 for size, n in _sizes_and_counts(call)),
        reproducer="counting(4).repeat(2**62 + 1)",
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
