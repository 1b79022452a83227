"""Known divergences in repeating and tiling."""

from types import SimpleNamespace

from torchconform.judge.mismatch import Mismatch
from torchconform.reference.core.case import leaves
from torchconform.reference.core.tensor import Tensor
from torchconform.spec.divergence import Divergence


def _has_vast_count(call: SimpleNamespace, _: Mismatch) -> bool:
    counts = call.input if call.repeats is None else call.repeats
    return isinstance(counts, Tensor) and bool((counts.values.real >= 2**62).any())


def _sizes_and_counts(call: SimpleNamespace) -> list[tuple[int, int]]:
    counts = list(leaves((call.as_written.args, call.as_written.kwargs), int))
    sizes = (1,) * (len(counts) - call.input.ndim) + call.input.shape
    return list(zip(sizes[::-1], counts[::-1]))


DIVERGENCES = [
    Divergence(
        "repeat-interleave-counts-wrap",
        "Counts whose sum wraps in int64 get a small buffer, and are written beyond it.",
        rules=["repeat_interleave.rejects-too-large"],
        kinds=["crash", "hang", "accepts-invalid"],
        when=_has_vast_count,
        reproducer="torch.repeat_interleave(counting(4), tensor([2**62]))",
        releases="<2.16",
        upstream="https://github.com/pytorch/pytorch/issues/157097",
        corrupts=True,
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
]
