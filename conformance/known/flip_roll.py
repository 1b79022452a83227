"""Known divergences in flipping and rolling."""

from torchconform.reference.core.shapes import sizes_of
from torchconform.spec.divergence import Divergence
from torchconform.spec.symptoms import asserts, computes, modelled, raises

DIVERGENCES = [
    Divergence(
        "roll-empty-ignores-dim",
        "roll accepts a dim outside the rank of an empty tensor.",
        rules=["roll.rejects-bad-dim"],
        when=lambda call, _: not call.input.numel(),
        symptoms=[computes(lambda call: modelled(call, shifts=0, dims=()))],
        reproducer="torch.roll(counting(0), 1, 3)",
    ),
    Divergence(
        "roll-huge-negative-shift",
        "A number below -2**62 in a list of sizes is taken for a symbolic integer. roll refuses "
        "such a shift, and pad trips an internal assert if its input is lazily conjugated or "
        "negated.",
        rules=["roll.accepts-valid", "pad.rejects-negative-size"],
        when=lambda call, _: (
            min(sizes_of([call.pad if "pad" in vars(call) else call.shifts]), default=0) < -(2**62)
        ),
        symptoms=[
            raises("SymIntArrayRef expected to contain only concrete"),
            asserts("Expected IntList but got GenericList"),
        ],
        reproducer="torch.roll(counting(2), -2**63, 0)",
    ),
]
