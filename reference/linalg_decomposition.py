"""The Cholesky, QR, eigenvalue and singular value decompositions.

The last three leave the sign or phase of each vector open, so their factors are held to identities.
A loss may not depend on what is open. Gradients are therefore taken of a `unique` form, a few lines
that call the decomposition and cancel that freedom.
"""

from collections.abc import Iterator

import numpy as np

from torchconform.reference.core.accuracy import EITHER_ZERO, UNSPECIFIED, unspecified_where
from torchconform.reference.core.conditioning import (
    Conditioning,
    adjoint,
    allow_in_derivative,
    backward_error,
    hermitian_from,
    is_hermitian,
    matrices,
    moderate,
    no_derivative_if,
)
from torchconform.reference.core.dtypes import Array, DType
from torchconform.reference.core.outcomes import may_refuse_if, require, terms, unspecified_if
from torchconform.reference.core.promises import Identity, satisfying
from torchconform.reference.core.semantics import Script, models
from torchconform.reference.core.tensor import Tensor, new

_HERMITIAN_PART = "({A} + {A}.mH) / 2"


def _lines(*lines: str) -> Script:
    """In which {y} is the result, {A} the matrix and {options} the keywords, each after a comma."""

    def script(result: str, A: str, **keywords: str) -> str:
        options = "".join(f", {name}={value}" for name, value in keywords.items())
        return "\n".join(lines).format(y=result, A=A, options=options)

    return script


@models("torch.linalg.cholesky", op="linalg.cholesky")
def cholesky(A: Tensor, *, upper: bool = False) -> Tensor:
    a = moderate(matrices(A, square=True), A.dtype)
    unspecified_if(not is_hermitian(a), "a matrix that is not Hermitian")
    return _cholesky(a, A, upper)


@models(
    "builtins.cholesky_of_hermitian_part",
    op="linalg.cholesky",
    script=_lines(f"{{y}} = torch.linalg.cholesky({_HERMITIAN_PART}{{options}})"),
)
def cholesky_of_hermitian_part(A: Tensor, *, upper: bool = False) -> Tensor:
    """It has a derivative in every direction."""
    return _cholesky(_hermitian_part(A), A, upper)


@models("torch.linalg.qr", op="linalg.qr")
def qr(A: Tensor, mode: str = "reduced") -> tuple[Tensor, ...]:
    require(mode in ("reduced", "complete", "r"), "rejects-mode")
    a = matrices(A)
    matrix, leading = _conditioning_of_qr(a, A.dtype)
    q, r = np.linalg.qr(a, "complete" if mode == "complete" else "reduced")
    may_refuse_if(A.requires_grad and q.shape[-1] > a.shape[-1])  # it has no derivative
    error = unspecified_where(leading.is_singular, matrix.error)  # "may be incorrect", say the docs

    def identities(Q: Array, R: Array) -> Iterator[Identity]:
        if mode == "r":
            bound = unspecified_where(leading.is_singular, 3 * error * matrix.norm)
            yield Identity("R.mH @ R", adjoint(R) @ R, adjoint(a) @ a, bound)
        else:
            yield Identity("Q @ R", Q @ R, a, error)
            yield _orthonormal("Q.mH @ Q", Q, unspecified_where(np.isinf(error), matrix.relative))
        diagonal = R.diagonal(0, -2, -1)
        yield Identity("R.diagonal(0, -2, -1).imag", diagonal.imag, 0, error[..., 0])

    Q = _open(np.zeros(0) if mode == "r" else q, A.dtype)
    return satisfying(identities, Q=Q, R=_open(r, A.dtype, _above_diagonal(r, UNSPECIFIED)))


@models(
    "builtins.unique_qr",
    op="linalg.qr",
    script=_lines(
        "Q, R = torch.linalg.qr({A}{options})",
        "signs = R.detach().diagonal(0, -2, -1).real.sign()",
        "{y} = Q * signs.unsqueeze(-2), R * signs.unsqueeze(-1)",
    ),
)
def unique_qr(A: Tensor, *, mode: str = "reduced") -> tuple[Tensor, Tensor]:
    """With a positive diagonal in R."""
    a = matrices(A)
    unspecified_if(mode != "reduced" and a.shape[-2] > a.shape[-1], "columns that are not unique")
    (matrix, leading), (q, r) = _conditioning_of_qr(a, A.dtype), np.linalg.qr(a)
    unspecified_if(leading.is_singular.any(), "columns that depend on each other")
    signs, turn = np.sign(r.diagonal(0, -2, -1).real), 2 * matrix.error * leading.gain
    allow_in_derivative(A, turn * leading.gain * (1 + matrix.norm), a.shape[-1])
    return (
        new(q * signs[..., None, :], A.dtype, turn),
        new(r * signs[..., None], A.dtype, _above_diagonal(r, turn * matrix.norm)),
    )


@models("torch.linalg.eigh", op="linalg.eigh")
def eigh(A: Tensor, UPLO: str = "L") -> tuple[Tensor, ...]:
    a = _triangle(A, UPLO)
    values, vectors, matrix, _ = _eigh(a, A)

    def identities(L: Array, Q: Array) -> Iterator[Identity]:
        yield Identity("L.real.diff().clamp(max=0)", np.minimum(np.diff(L), 0), 0, 0)
        product = Q * L[..., None, :] @ adjoint(Q)
        yield Identity("Q @ L.diag_embed() @ Q.mH", product, a, matrix.error)
        yield _orthonormal("Q.mH @ Q", Q, matrix.relative)

    return satisfying(identities, L=values, Q=_open(vectors, A.dtype))


@models("torch.linalg.eigvalsh", op="linalg.eigh")
def eigvalsh(A: Tensor, UPLO: str = "L") -> Tensor:
    return _eigh(_triangle(A, UPLO), A)[0]


@models(
    "builtins.unique_eigh",
    op="linalg.eigh",
    script=_lines(
        f"L, Q = torch.linalg.eigh({_HERMITIAN_PART}{{options}})",
        "{y} = L, Q * Q.sum(-2, keepdim=True).conj()",
    ),
)
def unique_eigh(A: Tensor, *, UPLO: str = "L") -> tuple[Tensor, Tensor]:
    """Of the Hermitian part, with each vector times the conjugate of its sum."""
    values, q, _, turn = _eigh(_hermitian_part(A), A, vectors=True)
    return values, new(q * q.sum(-2, keepdims=True).conj(), A.dtype, turn)


@models("torch.linalg.svd", op="linalg.svd")
def svd(A: Tensor, full_matrices: bool = True, *, driver: str | None = None) -> tuple[Tensor, ...]:
    unspecified_if(driver is not None, "a driver of cuSOLVER's, which may be approximate")
    u, values, vh, matrix, _ = _svd(A, full_matrices)
    a, k = A.values.copy(), values.shape[-1]

    def identities(U: Array, S: Array, Vh: Array) -> Iterator[Identity]:
        yield Identity("S.real.diff().clamp(min=0)", np.maximum(np.diff(S), 0), 0, 0)
        product = U[..., :k] * S[..., None, :] @ Vh[..., :k, :]
        yield Identity(
            f"U[..., :{k}] @ S.diag_embed() @ Vh[..., :{k}, :]", product, a, matrix.error
        )
        yield _orthonormal("U.mH @ U", U, matrix.relative)
        yield _orthonormal("Vh @ Vh.mH", adjoint(Vh), matrix.relative)

    return satisfying(identities, U=_open(u, A.dtype), S=values, Vh=_open(vh, A.dtype))


@models("torch.linalg.svdvals", op="linalg.svd")
def svdvals(A: Tensor) -> Tensor:
    return _svd(A, False)[1]


@models(
    "builtins.unique_svd",
    op="linalg.svd",
    script=_lines(
        "U, S, Vh = torch.linalg.svd({A}{options})",
        "U, Vh = U[..., : S.shape[-1]], Vh[..., : S.shape[-1], :]",
        "sums = U.sum(-2, keepdim=True)",
        "{y} = S, U * sums.conj(), Vh * sums.mT",
    ),
)
def unique_svd(A: Tensor, *, full_matrices: bool = True) -> tuple[Tensor, ...]:
    """With each pair of vectors times the conjugate of the left one's sum."""
    u, values, vh, _, turn = _svd(A, False, vectors=True)
    sums = u.sum(-2, keepdims=True)
    right = new(vh * sums.swapaxes(-1, -2), A.dtype, turn.swapaxes(-1, -2))
    return values, new(u * sums.conj(), A.dtype, turn), right


def _hermitian_part(A: Tensor) -> Array:
    a = moderate(matrices(A, square=True), A.dtype)
    return moderate((a + adjoint(a)) / 2, A.dtype)


def _triangle(A: Tensor, UPLO: str) -> Array:
    a = matrices(A, square=True)
    require(UPLO.upper() in ("L", "U"), "rejects-triangle")
    return hermitian_from(a, A.dtype, upper=UPLO.upper() == "U")


def _cholesky(a: Array, A: Tensor, upper: bool) -> Tensor:
    values = np.linalg.eigvalsh(a)
    matrix = Conditioning(np.abs(values), backward_error(a.shape[-1], A.dtype))
    is_indefinite = (values < -matrix.error[..., 0]) | (a.diagonal(0, -2, -1).real <= 0)
    require(not is_indefinite.any(), "rejects-indefinite")
    may_refuse_if(matrix.is_singular.any())
    no_derivative_if(matrix.is_singular)
    factor = np.linalg.cholesky(np.where(matrix.is_singular, np.eye(a.shape[-1]), a))
    relative = matrix.error * matrix.gain
    allow_in_derivative(A, relative * matrix.gain * np.sqrt(matrix.norm), a.shape[-1])
    error = unspecified_where(matrix.is_singular, relative * np.sqrt(matrix.norm))
    slack = _above_diagonal(factor, error)
    if upper:
        return new(adjoint(factor), A.dtype, slack)
    return new(factor, A.dtype, slack.swapaxes(-1, -2))


def _eigh(
    a: Array, A: Tensor, *, vectors: bool = False
) -> tuple[Tensor, Array, Conditioning, Array]:
    values, q = np.linalg.eigh(a)
    matrix = Conditioning(np.abs(values), backward_error(a.shape[-1], A.dtype, iterative=True))
    turn = _vector_error(values, -np.inf, matrix, A, vectors)
    return new(values, A.dtype.real, matrix.error[..., 0] + EITHER_ZERO), q, matrix, turn


def _svd(
    A: Tensor, full_matrices: bool, *, vectors: bool = False
) -> tuple[Array, Tensor, Array, Conditioning, Array]:
    u, values, vh = np.linalg.svd(moderate(matrices(A), A.dtype), full_matrices)
    matrix = Conditioning(values, backward_error(max(A.shape[-2:]), A.dtype, iterative=True))
    turn = _vector_error(values[..., ::-1], 0, matrix, A, vectors)[..., ::-1]
    return u, new(values, A.dtype.real, matrix.error[..., 0] + EITHER_ZERO), vh, matrix, turn


def _conditioning_of_qr(a: Array, dtype: DType) -> tuple[Conditioning, Conditioning]:
    """Of the matrix, and of the columns that decide Q."""
    matrix, rows = Conditioning.of(a, dtype), a.shape[-2]
    return matrix, Conditioning.of(a[..., :rows], dtype) if rows < a.shape[-1] else matrix


def _open(values: Array, dtype: DType, slack: Array | float = UNSPECIFIED) -> Tensor:
    """A factor that is no function of the matrix, and so has no derivative."""
    return new(values if terms().rounding else values * np.nan, dtype, slack)


def _orthonormal(formula: str, columns: Array, tolerance: Array | float) -> Identity:
    return Identity(formula, adjoint(columns) @ columns, np.eye(columns.shape[-1]), tolerance)


def _above_diagonal(values: Array, slack: Array | float) -> Array:
    """This slack on and above the diagonal. The zeros below it are exact."""
    return np.triu(np.broadcast_to(slack, values.shape)) + EITHER_ZERO


def _vector_error(
    ascending: Array, floor: float, matrix: Conditioning, A: Tensor, vectors: bool
) -> Array:
    """Of each unit vector times a sum of one, as a row. It grows as the values draw together.

    So does that of the derivative: of the values alone, or of the `vectors` too.
    """
    steps = np.diff(ascending, prepend=floor, append=np.inf)[..., None, :]
    closeness = matrix.over(np.minimum(steps[..., :-1], steps[..., 1:]))
    no_derivative_if(np.isinf(closeness))
    turn, size = matrix.relative + matrix.error * closeness, np.sqrt(A.shape[-2])
    allow_in_derivative(A, turn * (1 + vectors * size * closeness), ascending.shape[-1])
    return unspecified_where(np.isinf(closeness), 2 * size * turn)
