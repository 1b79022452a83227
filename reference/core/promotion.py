"""Type promotion, as the page "Tensor Attributes" states it."""

from functools import cache, reduce
from typing import Any

import numpy as np

from torchconform.reference.core import dtypes
from torchconform.reference.core.dtypes import Category, DType, Number
from torchconform.reference.core.outcomes import unspecified_if
from torchconform.reference.core.tensor import Tensor

_DEFAULTS = (dtypes.bool_, dtypes.int64, dtypes.float32, dtypes.complex64)


def scalar_dtype(number: Number | np.generic) -> DType:
    """The dtype that a Python or NumPy scalar stands for."""
    return _DEFAULTS[{"b": 0, "i": 1, "u": 1, "f": 2, "c": 3}[np.asarray(number).dtype.kind]]


@cache
def promote_types(a: DType, b: DType) -> DType:
    if a.is_shell or b.is_shell:
        unspecified_if(a is not b, "promotion with a shell dtype")
        return a
    low, high = sorted((a, b), key=lambda dtype: dtype.category)
    if low.category < high.category and not low.is_inexact:
        return high
    if dtypes.bfloat16 in (a, b) and a is not b:
        return promote_types(dtypes.float32, b if a is dtypes.bfloat16 else a)
    return dtypes.BY_NAME[np.promote_types(a.numpy, b.numpy).name]


def result_type(*operands: Any) -> DType:
    """Dimensioned tensors outrank 0-dim ones, which outrank scalars, within a category.

    For float16 with a lesser complex operand torch gives complex32, and for bfloat16 newer
    releases give bcomplex32. Those are complex64 here, and `gives_complex32` tells.
    """
    ranks: list[list[DType]] = [[], [], []]
    for operand in operands:
        if isinstance(operand, Tensor):
            ranks[0 if operand.ndim else 1].append(operand.dtype)
        else:
            ranks[2].append(scalar_dtype(operand))
    by_rank = [reduce(promote_types, rank) for rank in ranks if rank]
    return reduce(lambda lesser, greater: _outrank(greater, lesser), reversed(by_rank))


def _outrank(greater: DType, lesser: DType) -> DType:
    if lesser.category <= greater.category:
        return greater
    unspecified_if(greater.is_shell or lesser.is_shell, "promotion with a shell dtype")
    return promote_types(greater, dtypes.complex64) if greater.is_floating_point else lesser


def gives_complex32(*operands: Any) -> bool:
    tensors = [operand for operand in operands if isinstance(operand, Tensor)]
    leading = [tensor for tensor in tensors if tensor.ndim] or tensors
    groups = (group for group in (leading, tensors) if group)
    return result_type(*operands).is_complex and any(
        result_type(*group) in (dtypes.float16, dtypes.bfloat16) for group in groups
    )


def floating(dtype: DType) -> DType:
    """What an operation with a fractional result gives: float32 for integers and bool."""
    return dtype if dtype.category >= Category.FLOATING else dtypes.float32


def can_cast(source: DType, target: DType) -> bool:
    """Whether a result may be written to a destination: never into a lower category."""
    return source.category <= target.category
