"""Known divergences in how masks, comparisons and limits bring their operands to one dtype."""

from types import SimpleNamespace

import numpy as np

from torchconform.judge.mismatch import Mismatch
from torchconform.reference.core import dtypes
from torchconform.reference.core.dtypes import DType
from torchconform.reference.core.elementwise import Operand, broadcast
from torchconform.reference.core.promotion import result_type
from torchconform.spec.divergence import Condition, Divergence, numpy_scalars

_VALUES = [
    "clamp.values",
    "maximum.values",
    "minimum.values",
    "where.values",
    "eq.values",
    "ne.values",
    "gt.values",
    "ge.values",
    "lt.values",
    "le.values",
]


def _operands(call: SimpleNamespace) -> list[Operand]:
    named = (getattr(call, name, None) for name in ("input", "other", "min", "max"))
    return [operand for operand in named if operand is not None]


def _rounds_twice(source: DType, *targets: DType) -> Condition:
    """Whether each wrong element has an operand that a cast through float32 gets wrong."""

    def condition(call: SimpleNamespace, mismatch: Mismatch) -> bool:
        operands = _operands(call)
        dtype = result_type(*operands)
        if dtype not in targets or mismatch.elements is None:
            return False
        suspect = np.zeros_like(mismatch.elements.wrong)
        for values in broadcast(*operands):
            if values.dtype == source.wide:
                twice = dtype.round(dtypes.float32.round(values))
                suspect = suspect | (twice < dtype.round(values)) | (twice > dtype.round(values))
        return bool(suspect[mismatch.elements.wrong].all())

    return condition


DIVERGENCES = [
    Divergence(
        "double-operand-rounds-twice",
        "A float64 operand reaches half precision through float32, which can make a false tie.",
        rules=_VALUES,
        kinds=["wrong-value"],
        when=_rounds_twice(dtypes.float64, dtypes.float16, dtypes.bfloat16),
        reproducer="torch.clamp(counting(1, dtype=torch.float16), 1 + 2**-11 + 2**-30)",
        releases="<2.16",
    ),
    Divergence(
        "integer-operand-rounds-twice",
        "An integer operand reaches bfloat16 through float32, which can make a false tie.",
        rules=_VALUES,
        kinds=["wrong-value"],
        when=_rounds_twice(dtypes.int64, dtypes.bfloat16),
        reproducer="torch.clamp(tensor([2**30 + 2**22 + 1]), counting(1, dtype=torch.bfloat16))",
    ),
    Divergence(
        "numpy-bool-operand-is-float",
        "where and clamp take a NumPy bool scalar for a float, and promote the result.",
        rules=[
            "where.dtype",
            "where.rejects-overflow",
            "clamp.dtype",
            "clamp.accepts-valid",
            "clamp.values",
            "clamp.rejects-overflow",
        ],
        kinds=["wrong-dtype", "wrong-value", "refuses-valid", "accepts-invalid"],
        when=lambda call, _: (
            numpy_scalars(call, np.bool_) and not result_type(*_operands(call)).is_inexact
        ),
        reproducer="torch.where(tensor([True]), tensor([1]), np.bool_(True))",
    ),
    Divergence(
        "numpy-complex64-operand-drops-imag",
        "where, eq and ne take a NumPy complex64 scalar for its real part.",
        rules=["where.values", "where.dtype", "eq.values", "ne.values"],
        kinds=["wrong-value", "wrong-dtype"],
        when=lambda call, _: numpy_scalars(call, np.complex64),
        reproducer="torch.where(tensor([False]), tensor([1j]), np.complex64(2j))",
    ),
]
