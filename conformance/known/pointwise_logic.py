"""Known divergences in operations on truth values."""

from types import SimpleNamespace

import numpy as np

from torchconform.judge.mismatch import Mismatch
from torchconform.reference.core.elementwise import broadcast
from torchconform.reference.core.promotion import result_type
from torchconform.spec.divergence import Divergence


def _promoted_to_zero(call: SimpleNamespace, mismatch: Mismatch) -> bool:
    """Whether each wrong element has an operand that is zero in the promoted dtype alone."""
    if mismatch.elements is None:
        return False
    dtype, operands = result_type(call.input, call.other), broadcast(call.input, call.other)
    lost = np.logical_or(*((values != 0) & (dtype.round(values) == 0) for values in operands))
    return bool(lost[mismatch.elements.wrong].all())


DIVERGENCES = [
    Divergence(
        "logical-narrows-operand-to-zero",
        "A 0-dim operand is cast to the other's dtype first, so a nonzero one may count as false.",
        rules=["logical_and.values", "logical_or.values", "logical_xor.values"],
        kinds=["wrong-value"],
        when=_promoted_to_zero,
        reproducer="torch.logical_and(tensor([1], dtype=torch.int8), tensor(256))",
    ),
]
