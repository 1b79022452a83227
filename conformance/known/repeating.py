"""Known divergences in reversing, rotating and repeating."""

from types import SimpleNamespace

from torchconform.judge.mismatch import Mismatch
from torchconform.reference.core.shapes import sizes_of
from torchconform.reference.core.tensor import Tensor
from torchconform.spec.divergence import Divergence


def _has_vast_count(call: SimpleNamespace, _: Mismatch) -> bool:
    counts = call.input if call.repeats is None else call.repeats
    return isinstance(counts, Tensor) and bool((counts.values.real >= 2**62).any())


DIVERGENCES = [
    Divergence(
        "roll-empty-ignores-dim",
        "roll accepts a dim outside the rank of an empty tensor.",
        rules=["roll.rejects-bad-dim"],
        kinds=["accepts-invalid"],
        when=lambda call, _: not call.input.numel(),
        reproducer="torch.roll(counting(0), 1, 3)",
    ),
    Divergence(
        "roll-huge-negative-shift",
        "A shift below -2**62 is taken for a symbolic integer, and refused.",
        rules=["roll.accepts-valid"],
        kinds=["refuses-valid"],
        when=lambda call, _: min(sizes_of([call.shifts])) < -(2**62),
        reproducer="torch.roll(counting(2), -2**63, 0)",
    ),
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
]
