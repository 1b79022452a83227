"""Known divergences in operations on truth values."""

from types import SimpleNamespace
from typing import Any

from torchconform.judge.mismatch import Mismatch
from torchconform.reference.core.elementwise import broadcast
from torchconform.reference.core.promotion import result_type
from torchconform.reference.core.tensor import new
from torchconform.spec.divergence import Divergence
from torchconform.spec.symptoms import (
    computes,
    modelled,
)


def _loses_an_operand(call: SimpleNamespace, _: Mismatch) -> bool:
    dtype, operands = result_type(call.input, call.other), (call.input.values, call.other.values)
    return any(((values != 0) & (dtype.round(values) == 0)).any() for values in operands)


def _promotes_first(call: SimpleNamespace) -> Any:
    dtype = result_type(call.input, call.other)
    a, b = (new(values, dtype) for values in broadcast(call.input, call.other))
    return modelled(call, input=a, other=b)


DIVERGENCES = [
    Divergence(
        "logical-narrows-operand-to-zero",
        "A 0-dim operand is cast to the other's dtype first, so a nonzero one may count as false.",
        rules=["logical_and.values", "logical_or.values", "logical_xor.values"],
        when=_loses_an_operand,
        symptoms=[computes(_promotes_first)],
        reproducer="torch.logical_and(tensor([1], dtype=torch.int8), tensor(256))",
    ),
]
