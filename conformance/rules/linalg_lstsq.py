"""Rules for least squares and the pseudoinverse."""

from torchconform.reference.core.conditioning import SUPPORTED
from torchconform.rules.linalg_solve import MATRIX, STABLE, mismatch, refusals
from torchconform.spec.operation import Operation
from torchconform.strategies import linalg_lstsq

_LSTSQ = "torch.linalg.lstsq({}, counting(2, 3))"

OPERATIONS = [
    Operation(
        "linalg.lstsq",
        linalg_lstsq.lstsq,
        example=f"lstsq_solution({MATRIX}, counting(2, 3))",
        says={
            "values": "The solution is pinv(A) @ B, without the singular values up to rcond times "
            "the largest. With it come the squared residuals, the rank and the singular values.",
            "shape": "(m, n) and (m, k) give (n, k). Residuals are empty unless m > n and the rank "
            "is full, the rank is for 'gels', and singular values are for 'gels' and 'gelsy'.",
            "dtype": "The solution has the input's dtype, the rank is int64, and the rest is real.",
        },
        rejects={
            **refusals(_LSTSQ, square=False),
            **mismatch(_LSTSQ),
            "driver": (
                "An unknown driver is refused.",
                f"torch.linalg.lstsq({MATRIX}, counting(2, 3), driver='gesv')",
            ),
        },
        dtypes=SUPPORTED,
        gradient=True,
        effort=0.4,
    ),
    Operation(
        "linalg.pinv",
        linalg_lstsq.pinv,
        example=f"torch.linalg.pinv({MATRIX})",
        says={
            "values": "The result is the pseudoinverse, without the singular values below "
            f"max(atol, rtol * the largest). If hermitian, the lower triangle is read. {STABLE}",
            "shape": "(m, n) gives (n, m).",
        },
        rejects={
            **refusals("torch.linalg.pinv({}, hermitian=True)"),
            "non-square": (
                "With hermitian, a matrix that is not square is refused.",
                "torch.linalg.pinv(counting(2, 3), hermitian=True)",
            ),
        },
        dtypes=SUPPORTED,
        out=True,
        gradient=True,
        effort=0.3,
    ),
]
