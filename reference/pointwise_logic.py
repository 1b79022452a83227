"""Operations on truth values and on bits."""

import numpy as np

from torchconform.reference.core import dtypes
from torchconform.reference.core.accuracy import unspecified_where
from torchconform.reference.core.dtypes import Array, DType
from torchconform.reference.core.elementwise import Operand, broadcast, promoted
from torchconform.reference.core.outcomes import require
from torchconform.reference.core.promotion import result_type
from torchconform.reference.core.semantics import models
from torchconform.reference.core.tensor import Tensor, new


def _spellings(name: str, *operators: str) -> str:
    symbols = (f"operator.{each}" for each in operators)
    return " ".join((f"torch.{name} Tensor.{name} Tensor.{name}_", *symbols))


@models(_spellings("logical_and"), elementwise=True)
def logical_and(input: Tensor, other: Tensor) -> Tensor:
    return new(np.logical_and(*broadcast(input, other)), dtypes.bool_)


@models(_spellings("logical_or"), elementwise=True)
def logical_or(input: Tensor, other: Tensor) -> Tensor:
    return new(np.logical_or(*broadcast(input, other)), dtypes.bool_)


@models(_spellings("logical_xor"), elementwise=True)
def logical_xor(input: Tensor, other: Tensor) -> Tensor:
    return new(np.logical_xor(*broadcast(input, other)), dtypes.bool_)


@models(_spellings("logical_not"), elementwise=True)
def logical_not(input: Tensor) -> Tensor:
    return new(input.values == 0, dtypes.bool_)


@models(_spellings("bitwise_and", "and_", "iand"), elementwise=True)
def bitwise_and(input: Operand, other: Operand) -> Tensor:
    return _bitwise(np.bitwise_and, input, other)


@models(_spellings("bitwise_or", "or_", "ior"), elementwise=True)
def bitwise_or(input: Operand, other: Operand) -> Tensor:
    return _bitwise(np.bitwise_or, input, other)


@models(_spellings("bitwise_xor", "xor", "ixor"), elementwise=True)
def bitwise_xor(input: Operand, other: Operand) -> Tensor:
    return _bitwise(np.bitwise_xor, input, other)


@models(_spellings("bitwise_not", "invert"), elementwise=True)
def bitwise_not(input: Tensor) -> Tensor:
    return _bitwise(np.invert, input)


@models(_spellings("bitwise_left_shift", "lshift", "ilshift"), elementwise=True)
def bitwise_left_shift(input: Operand, other: Operand) -> Tensor:
    dtype, (bits, count) = _integral(input, other)
    return _shifted(np.left_shift(bits, count), dtype, undefined=count < 0)


@models(_spellings("bitwise_right_shift", "rshift", "irshift"), elementwise=True)
def bitwise_right_shift(input: Operand, other: Operand) -> Tensor:
    dtype, (bits, count) = _integral(input, other)
    undefined = (count < 0) | (count >= 8 * dtype.numpy.itemsize)
    return _shifted(np.right_shift(bits, count), dtype, undefined)


def _integral(*operands: Operand) -> tuple[DType, list[Array]]:
    require(not result_type(*operands).is_inexact, "rejects-inexact")
    return promoted(*operands)


def _bitwise(function: np.ufunc, *operands: Operand) -> Tensor:
    dtype, values = _integral(*operands)
    return new(function(*values), dtype)


def _shifted(values: Array, dtype: DType, undefined: Array) -> Tensor:
    return new(values, dtype, unspecified_where(undefined) if undefined.any() else None)
