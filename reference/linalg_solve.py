"""Square systems of linear equations, and inverses."""

from math import prod

import numpy as np

from torchconform.reference.core.accuracy import unspecified_where
from torchconform.reference.core.conditioning import (
    Conditioning,
    adjoint,
    allow_in_derivative,
    has_zero_line,
    lengths,
    matrices,
    moderate,
    no_derivative_if,
)
from torchconform.reference.core.dtypes import Array
from torchconform.reference.core.outcomes import may_refuse_if, require, terms, unspecified_if
from torchconform.reference.core.semantics import models
from torchconform.reference.core.shapes import broadcast_shapes
from torchconform.reference.core.tensor import Tensor, new


@models("torch.linalg.solve", op="linalg.solve")
def solve(A: Tensor, B: Tensor, *, left: bool = True) -> Tensor:
    a, vectors = matrices(A, square=True), holds_vectors(A, B)
    unspecified_if(vectors and not left, "vectors to the left of the matrix")
    b = _right_side(A, B, B.values[..., None] if vectors else B.values, left)
    _require_invertible(a, b)
    x, slack = _solved(a, b, left, A, B)
    return new(x[..., 0], A.dtype, slack[..., 0]) if vectors else new(x, A.dtype, slack)


@models("torch.linalg.solve_triangular", op="linalg.solve_triangular")
def solve_triangular(
    A: Tensor, B: Tensor, *, upper: bool, left: bool = True, unitriangular: bool = False
) -> Tensor:
    a = (np.triu if upper else np.tril)(matrices(A, square=True))
    if unitriangular:
        a = np.where(np.eye(A.shape[-1], dtype=bool), 1, a)
    x, slack = _solved(a, _right_side(A, B, B.values, left), left, A, B)
    return new(x, A.dtype, slack)


def _into_right_side(result: str, B: str, A: str, **options: str) -> str:
    keywords = "".join(f"{name}={value}, " for name, value in options.items())
    return f"{result} = torch.linalg.solve_triangular({A}, {B}, {keywords}out={B})"


@models("builtins.solve_triangular_", op="linalg.solve_triangular", script=_into_right_side)
def solve_triangular_(
    B: Tensor, A: Tensor, *, upper: bool, left: bool = True, unitriangular: bool = False
) -> Tensor:
    """With out=B, which the docs allow."""
    result = solve_triangular(A, B, upper=upper, left=left, unitriangular=unitriangular)
    unspecified_if(result.shape != B.shape, "an out= that must be resized")
    unspecified_if(A.requires_grad or B.requires_grad, "an out= under autograd")
    return result


@models("torch.cholesky_solve Tensor.cholesky_solve")
def cholesky_solve(input: Tensor, input2: Tensor, upper: bool = False) -> Tensor:
    given = adjoint(matrices(input2, square=True)) if upper else matrices(input2, square=True)
    factor, b = np.tril(given), _right_side(input2, input, input.values, True)
    is_factor = np.array_equal(factor, given) and not factor.diagonal(0, -2, -1).imag.any()
    unspecified_if(terms().rounding and not is_factor, "no Cholesky factor")
    a = moderate(factor, input.dtype) @ adjoint(factor)
    x, slack = _solved(a, b, True, input2, input, is_square_root=True)
    return new(x, input.dtype, slack)


@models("torch.linalg.inv torch.inverse Tensor.inverse", op="linalg.inv")
def inv(A: Tensor) -> Tensor:
    a = matrices(A, square=True)
    matrix, identity = Conditioning.of(a, A.dtype), np.eye(A.shape[-1])
    _require_invertible(a, identity)
    error = matrix.error * matrix.gain**2
    allow_in_derivative(A, 2 * error * matrix.gain, identity.size)
    inverse = np.linalg.inv(_regular(a, matrix))
    return new(inverse, A.dtype, unspecified_where(matrix.is_singular, error))


def holds_vectors(A: Tensor, B: Tensor) -> bool:
    """Whether the right-hand side is a vector, or one for each matrix."""
    return B.ndim == 1 or A.shape[:-1] == B.shape


def _right_side(A: Tensor, B: Tensor, b: Array, left: bool) -> Array:
    require(b.ndim >= 2, "rejects-rank")
    require(b.shape[-2 if left else -1] == A.shape[-1], "rejects-mismatch")
    batch = broadcast_shapes(A.shape[:-2], b.shape[:-2])
    unspecified_if((A.dtype, A.place) != (B.dtype, B.place), "different dtypes or devices")
    return np.broadcast_to(moderate(b, B.dtype), batch + b.shape[-2:])


def _require_invertible(a: Array, b: Array) -> None:
    is_solved = b.size and np.isfinite(a).all()
    require(not (is_solved and has_zero_line(a).any()), "rejects-singular")


def _regular(a: Array, matrix: Conditioning) -> Array:
    """With the identity in the place of each matrix that rounding may make singular."""
    may_refuse_if(matrix.is_singular.any())
    no_derivative_if(matrix.is_singular)
    return np.where(matrix.is_singular, np.eye(a.shape[-1]), a)


def _solved(
    a: Array, b: Array, left: bool, A: Tensor, B: Tensor, *, is_square_root: bool = False
) -> tuple[Array, Array]:
    """The solution and its slack. `A` holds `a`, or a square root of it."""
    if not left:
        x, slack = _solved(a.swapaxes(-1, -2), b.swapaxes(-1, -2), True, A, B)
        return x.swapaxes(-1, -2), slack.swapaxes(-1, -2)
    matrix = Conditioning.of(a, A.dtype)
    x = np.linalg.solve(_regular(a, matrix), b)
    relative, outputs = matrix.error * matrix.gain, prod(x.shape[-2:])
    uses = prod(x.shape[:-2]) / max(prod(a.shape[:-2]), 1)
    slope = np.sqrt(matrix.norm) if is_square_root else 1
    allow_in_derivative(A, 2 * relative * matrix.gain * lengths(x) * slope, outputs, uses)
    allow_in_derivative(B, relative * matrix.gain, x.shape[-2], x.size / max(B.numel(), 1))
    slack = relative * lengths(x, -2) + B.dtype.tiny
    return x, np.broadcast_to(unspecified_where(matrix.is_singular, slack), x.shape)
