"""The accuracy class of linear algebra: a result is the exact one for a matrix near the input.

What that allows in the result grows with the condition number. A number that belongs to one matrix
of a batch has the shape (*, 1, 1).
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from torchconform.reference.core import dtypes
from torchconform.reference.core.accuracy import allow_in_gradient
from torchconform.reference.core.dtypes import Array, DType
from torchconform.reference.core.outcomes import require, terms, unspecified_if
from torchconform.reference.core.tensor import Tensor

SUPPORTED = (dtypes.float32, dtypes.float64, *dtypes.COMPLEX)


def matrices(tensor: Tensor, *, square: bool = False) -> Array:
    """A batch's values. Needs `rejects-rank`, and `rejects-non-square` if it must be `square`."""
    require(tensor.ndim >= 2, "rejects-rank")
    require(not square or tensor.shape[-1] == tensor.shape[-2], "rejects-non-square")
    unspecified_if(tensor.dtype not in SUPPORTED, "a dtype that linear algebra does not support")
    return tensor.values


def moderate(values: Array, dtype: DType) -> Array:
    """The note on numerical accuracy promises nothing of NaN, inf and extreme magnitudes."""
    sizes = np.abs(values).max((-2, -1), initial=0)
    fits = (sizes == 0) | ((sizes > np.cbrt(dtype.tiny)) & (sizes < np.cbrt(dtype.max)))
    unspecified_if(not fits.all(), "a matrix that is not finite, or is of an extreme magnitude")
    return values


def adjoint(values: Array) -> Array:
    return values.swapaxes(-1, -2).conj()


def is_hermitian(values: Array) -> bool:
    return np.array_equal(values, adjoint(values))


def hermitian_from(values: Array, dtype: DType, *, upper: bool) -> Array:
    """The Hermitian matrices that have this triangle.

    Torch's derivatives are those among Hermitian matrices, and say nothing of other directions.
    """
    half = moderate(adjoint(np.triu(values)) if upper else np.tril(values), dtype)
    whole = half + adjoint(np.tril(half, -1))
    unspecified_if(not is_hermitian(whole if terms().rounding else values), "it is not Hermitian")
    return whole


def has_zero_line(values: Array) -> Array:
    """Whether a row or a column is zero, which no rounding hides. In the shape of the batch."""
    return (values == 0).all(-1).any(-1) | (values == 0).all(-2).any(-1)


def lengths(values: Array, axis: int | tuple[int, int] = (-2, -1)) -> Array:
    """Euclidean: of each matrix, or with an axis of -2 of each column."""
    sizes = np.abs(values)
    scale = np.maximum(sizes.max(axis, keepdims=True, initial=0), 1e-300)  # or squares underflow
    return np.asarray(scale * np.sqrt(np.square(sizes / scale).sum(axis, keepdims=True)))


def backward_error(order: int, dtype: DType, *, iterative: bool = False) -> float:
    """How near that matrix is, relative to the input and in the 2-norm, for this longer side.

    An iteration also takes for zero what is below a tolerance, for which LAPACK's is allowed.
    """
    tolerance = np.clip((dtype.eps / 2) ** -0.125, 10, 100) if iterative else 0
    return float(4 * (order + 2) + 2 * tolerance) * dtype.eps


@dataclass
class Conditioning:
    singular_values: Array  # (*, k), descending
    relative: float  # the `backward_error`

    @staticmethod
    def of(values: Array, dtype: DType, *, iterative: bool = False) -> "Conditioning":
        relative = backward_error(max(values.shape[-2:]), dtype, iterative=iterative)
        return Conditioning(np.linalg.svd(moderate(values, dtype), compute_uv=False), relative)

    @cached_property
    def norm(self) -> Array:
        return self.singular_values.max(-1, initial=0)[..., None, None]

    @cached_property
    def error(self) -> Array:
        """The norm of the change that may be made to the matrix."""
        return self.relative * self.norm

    @cached_property
    def gain(self) -> Array:
        """The largest norm of the changed matrix's inverse; inf if that may be singular."""
        return self.over(self.singular_values.min(-1, initial=np.inf)[..., None, None])

    @cached_property
    def is_singular(self) -> Array:
        return np.isinf(self.gain)

    def over(self, gap: Array) -> Array:
        """1 / gap, where the change may narrow the gap from both sides; inf if it may close it."""
        return np.where(gap > 4 * self.error, 1 / (gap - 2 * self.error), np.inf)


def no_derivative_if(condition: ArrayLike) -> None:
    unspecified_if(not terms().rounding and np.any(condition), "rounding decides the derivative")


def allow_in_derivative(tensor: Tensor, error: Array, outputs: int, uses: float = 1) -> None:
    """For a derivative that may be off by `error`, as a map from so many `outputs` of one matrix.

    Broadcasting `uses` each matrix so many times.
    """
    if tensor.requires_grad:
        size = error.max(initial=0) * np.sqrt(outputs) * uses
        allow_in_gradient(tensor, size / tensor.dtype.eps, tensor.dtype)
