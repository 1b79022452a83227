"""Determinants."""

import numpy as np

from torchconform.reference.core import dtypes
from torchconform.reference.core.accuracy import EITHER_ZERO, finite_size, unspecified_where
from torchconform.reference.core.conditioning import (
    Conditioning,
    allow_in_derivative,
    has_zero_line,
    matrices,
    no_derivative_if,
)
from torchconform.reference.core.dtypes import Array, DType
from torchconform.reference.core.semantics import models
from torchconform.reference.core.tensor import Tensor, new


@models("torch.linalg.det torch.det Tensor.det", op="linalg.det")
def det(A: Tensor) -> Tensor:
    a = matrices(A, square=True)
    matrix = Conditioning.of(a, A.dtype)
    slack = _product_error(matrix, matrix.singular_values, A.dtype)
    no_derivative_if(np.isinf(slack))
    # The derivative holds the cofactors, whose norm is the product without the least.
    allow_in_derivative(A, 2 * _product_error(matrix, matrix.singular_values[..., :-1], A.dtype), 1)
    values = np.linalg.det(a)  # NumPy takes it through its logarithm
    own_error = finite_size(np.log(np.abs(values)) * values) * 2 * dtypes.float64.eps
    return new(values, A.dtype, slack + own_error)


@models("torch.linalg.slogdet torch.slogdet Tensor.slogdet", op="linalg.slogdet")
def slogdet(A: Tensor) -> tuple[Tensor, Tensor]:
    a = matrices(A, square=True)
    matrix, (sign, logarithm) = Conditioning.of(a, A.dtype), np.linalg.slogdet(a)
    no_derivative_if(matrix.is_singular)
    allow_in_derivative(A, matrix.error * matrix.gain**2, 2)
    turn, error = _logarithm_error(matrix)
    is_zero, is_open = has_zero_line(a), matrix.is_singular[..., 0, 0]

    def result(values: Array, dtype: DType, slack: Array, if_zero: float) -> Tensor:
        slack = np.where(is_zero, EITHER_ZERO, unspecified_where(is_open, slack + EITHER_ZERO))
        return new(np.where(is_zero, if_zero, values), dtype, slack)

    return (
        result(sign, A.dtype, turn * A.dtype.is_complex, 0),
        result(logarithm, A.dtype.real, error, -np.inf),
    )


def _product_error(matrix: Conditioning, factors: Array, dtype: DType) -> Array:
    """Of a product of singular values, each of which may move by the backward error.

    It is taken over pivots, of which a partial product may overflow or underflow.
    """
    moved = factors + matrix.error[..., 0]
    error = moved.prod(-1) * (1 + matrix.relative) - factors.prod(-1)
    partial = np.maximum(moved, 1).prod(-1) * 2 ** (factors.shape[-1] / 2)
    return unspecified_where(partial > dtype.max / 4, error + partial * dtype.tiny)


def _logarithm_error(matrix: Conditioning) -> tuple[Array, Array]:
    """Of the determinant's angle, and of a sum of the pivots' logarithms."""
    values = matrix.singular_values
    turn = 2 * (matrix.error[..., 0] / values).sum(-1)
    return turn, turn + matrix.relative * np.abs(np.log(values)).sum(-1)
