"""Known divergences in padding, tiling and grids."""

from types import SimpleNamespace

from torchconform.divergence import Divergence
from torchconform.judge.mismatch import Mismatch
from torchconform.reference.core import dtypes
from torchconform.reference.core.case import leaves


def _negative_only_where_empty(call: SimpleNamespace, _: Mismatch) -> bool:
    counts = list(leaves((call.step.args, call.step.kwargs), int))
    sizes = (1,) * (len(counts) - call.input.ndim) + call.input.shape
    return all(count >= 0 or size == 0 for count, size in zip(counts[::-1], sizes[::-1]))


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
    Divergence(
        "repeat-empty-negative-count",
        "repeat and tile accept a negative count for a dim of size 0.",
        rules="repeat.rejects-negative tile.rejects-negative",
        kinds="accepts-invalid",
        when=_negative_only_where_empty,
        reproducer="counting(0).repeat(-1)",
    ),
]
