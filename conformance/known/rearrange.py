"""Known divergences in padding, tiling and grids."""

from torchconform.divergence import Divergence
from torchconform.reference.core import dtypes

DIVERGENCES = [
    Divergence(
        "pad-int64-value-through-double",
        "Constant padding rounds an integer value to float64, which can also put it out of range.",
        rules="pad.values pad.accepts-valid",
        kinds="wrong-value refuses-valid",
        when=lambda call, _: (
            call.input.dtype is dtypes.int64
            and isinstance(call.value, int)
            and float(call.value) != call.value
        ),
        reproducer="F.pad(tensor([0]), (1, 0), value=10**16 + 1)",
        upstream="https://github.com/pytorch/pytorch/issues/170798",
    ),
]
