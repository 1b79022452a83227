"""Rules for decompositions."""

from torchconform.reference.core.conditioning import SUPPORTED
from torchconform.rules.linalg_solve import MATRIX, STABLE, refusals
from torchconform.spec.operation import Operation
from torchconform.strategies import linalg_decomposition

_GRADIENT = "A function of the results that ignores each vector's sign or phase has its derivative."
_REAL_VALUES = "The vectors have the input's dtype, and the values its real counterpart."

OPERATIONS = [
    Operation(
        "linalg.cholesky",
        linalg_decomposition.cholesky,
        example=f"cholesky_of_hermitian_part({MATRIX})",
        says={
            "values": "The result is the lower triangular L with a positive diagonal for which "
            f"L @ L.mH is the matrix, or L.mH if upper. {STABLE}",
            "gradient": "The gradient is the derivative among Hermitian matrices.",
        },
        rejects={
            **refusals("torch.linalg.cholesky({})"),
            "indefinite": (
                "A matrix that is not positive-definite, by more than rounding, is refused.",
                "torch.linalg.cholesky(tensor([[1.0, 2.0], [2.0, 1.0]]))",
            ),
        },
        dtypes=SUPPORTED,
        out=True,
        gradient=True,
        effort=0.3,
    ),
    Operation(
        "linalg.qr",
        linalg_decomposition.qr,
        example=f"unique_qr({MATRIX})",
        says={
            "values": "Q has orthonormal columns, R is upper triangular with a real diagonal, and "
            "Q @ R is the matrix. In mode 'r', R.mH @ R is A.mH @ A.",
            "shape": "(m, n) gives (m, k) and (k, n), where k is the lesser, or m if the mode is "
            "'complete'. In mode 'r', Q is empty.",
            "gradient": _GRADIENT,
        },
        rejects={
            **refusals("torch.linalg.qr({})", square=False),
            "mode": ("An unknown mode is refused.", f"torch.linalg.qr({MATRIX}, 'raw')"),
        },
        dtypes=SUPPORTED,
        out=True,
        gradient=True,
        effort=0.3,
    ),
    Operation(
        "linalg.eigh",
        linalg_decomposition.eigh,
        example=f"unique_eigh({MATRIX})",
        says={
            "values": "The eigenvalues L ascend, Q is unitary, and Q @ diag(L) @ Q.mH is the "
            "Hermitian matrix with the triangle that UPLO names. The other is not read.",
            "shape": "(n, n) gives n values, and a vector in each of n columns.",
            "dtype": _REAL_VALUES,
            "gradient": _GRADIENT,
        },
        rejects={
            **refusals("torch.linalg.eigh({})"),
            "triangle": ("An unknown UPLO is refused.", f"torch.linalg.eigh({MATRIX}, 'X')"),
        },
        dtypes=SUPPORTED,
        out=True,
        gradient=True,
        effort=0.3,
    ),
    Operation(
        "linalg.svd",
        linalg_decomposition.svd,
        example=f"unique_svd({MATRIX})",
        says={
            "values": "The singular values S descend, U and Vh.mH have orthonormal columns, and "
            "U @ diag(S) @ Vh is the matrix.",
            "shape": "(m, n) gives (m, k), (k,) and (k, n), where k is the lesser. With "
            "full_matrices, U and Vh are square.",
            "dtype": _REAL_VALUES,
            "gradient": _GRADIENT,
        },
        rejects=refusals("torch.linalg.svd({})", square=False),
        dtypes=SUPPORTED,
        out=True,
        gradient=True,
        effort=0.3,
    ),
]
