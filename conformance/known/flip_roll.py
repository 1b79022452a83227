"""Known divergences in flipping and rolling."""

from torchconform.reference.core.shapes import sizes_of
from torchconform.spec.divergence import Divergence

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
]
