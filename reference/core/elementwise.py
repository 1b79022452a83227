"""What elementwise operations share: their operands meet in one dtype, shape and device."""

from functools import reduce

import numpy as np
from numpy.typing import ArrayLike

from torchconform.reference.core.accuracy import ulps, unspecified_where
from torchconform.reference.core.dtypes import Array, DType, Number
from torchconform.reference.core.outcomes import require, unspecified_if
from torchconform.reference.core.promotion import gives_complex32, result_type
from torchconform.reference.core.shapes import broadcast_shapes
from torchconform.reference.core.tensor import Tensor, new

Operand = Tensor | Number


def require_one_device(*tensors: Tensor) -> None:
    """Only a 0-dim host tensor is ever moved to the device unasked."""
    if any(t.place == "cpu" and t.ndim for t in tensors):
        require(not any(t.place == "device" for t in tensors), "rejects-devices")


def broadcast(*operands: Operand) -> list[Array]:
    """The operands' own values in one shape. Needs `rejects-mismatch` and `rejects-devices`."""
    tensors = [operand for operand in operands if isinstance(operand, Tensor)]
    require_one_device(*tensors)
    shape = broadcast_shapes(*(tensor.shape for tensor in tensors))
    return [np.broadcast_to(x.values if isinstance(x, Tensor) else x, shape) for x in operands]


def common_dtype(*operands: Operand) -> DType:
    unspecified_if(gives_complex32(*operands), "a result of dtype complex32")
    dtype = result_type(*operands)
    if dtype.is_float8:
        numbers = [x for x in operands if not isinstance(x, Tensor)]
        unspecified_if((dtype.round(numbers) != numbers).any(), "a number that the float8 lacks")
    return dtype


def cast(values: Array, dtype: DType) -> Array:
    """The nearest values of `dtype`. An integer that does not fit wraps."""
    return new(values, dtype).values


def promoted(*operands: Operand) -> tuple[DType, list[Array]]:
    """The common dtype, and the operands' values broadcast and cast to it."""
    values, dtype = broadcast(*operands), common_dtype(*operands)
    return dtype, [cast(each, dtype) for each in values]


def normwise(values: Array, dtype: DType, count: ArrayLike, *involved: Array) -> Array:
    """The slack of a complex result: `count` ulp of its modulus, in both parts.

    Nothing is promised where it, or a value `involved` in it, is not finite or may overflow.
    """
    slack = np.multiply(count, ulps(values, dtype, 1))
    ordinary = [np.abs(each) < dtype.max / 2 for each in (values, *involved)]
    return unspecified_where(~reduce(np.logical_and, ordinary), slack)
