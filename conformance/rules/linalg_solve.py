"""Rules for square systems of linear equations, and for inverses."""

from torchconform.reference.core.conditioning import SUPPORTED
from torchconform.spec.operation import Operation
from torchconform.strategies import linalg_solve

#: Positive-definite, with distinct eigenvalues.
MATRIX = "tensor([[4.0, 1.0], [1.0, 2.0]])"
STABLE = "It is exact for a matrix that differs from the input by rounding."

_FACTOR = "tensor([[2.0, 0.0], [1.0, 3.0]])"
_SINGULAR = "A matrix with a row or a column of zeros is refused."
_BROADCAST = "The result has the right-hand side's shape, with the batch dims broadcast."


def refusals(call: str, *, square: bool = True) -> dict[str, tuple[str, str]]:
    """Of the matrix, for which `call` has `{}`."""
    rank = {"rank": ("A matrix needs two dims.", call.format("counting(2)"))}
    oblong = "A matrix that is not square is refused.", call.format("counting(2, 3)")
    return rank | {"non-square": oblong} if square else rank


def mismatch(call: str) -> dict[str, tuple[str, str]]:
    statement = "A right-hand side whose size or batch does not fit the matrix is refused."
    return {"mismatch": (statement, call.format("ones(3, 3)"))}


_SOLVE = "torch.linalg.solve({}, counting(2, 3))"
_TRIANGULAR = "torch.linalg.solve_triangular({}, counting(2, 3), upper=False)"
_CHOLESKY = "torch.cholesky_solve(counting(2, 3), {})"

OPERATIONS = [
    Operation(
        "linalg.solve",
        linalg_solve.solve,
        example=_SOLVE.format(MATRIX),
        says={
            "values": f"The result solves AX = B, or XA = B if left is false. {STABLE}",
            "shape": f"{_BROADCAST} B holds vectors if it has one dim, or A's shape less one.",
        },
        rejects={
            **refusals(_SOLVE),
            **mismatch(_SOLVE),
            "singular": (_SINGULAR, _SOLVE.format("zeros(2, 2)")),
        },
        dtypes=SUPPORTED,
        out=True,
        gradient=True,
        effort=0.4,
    ),
    Operation(
        "linalg.solve_triangular",
        linalg_solve.solve_triangular,
        example=_TRIANGULAR.format(MATRIX),
        says={
            "values": "The result solves AX = B, or XA = B if left is false. One triangle of A is "
            f"read, without its diagonal if unitriangular. {STABLE}",
            "shape": _BROADCAST,
            "in-place": "With out=B, the solution goes to the elements of B and nowhere else.",
        },
        rejects={**refusals(_TRIANGULAR), **mismatch(_TRIANGULAR)},
        dtypes=SUPPORTED,
        out=True,
        gradient=True,
        pinned=[f"solve_triangular_(counting(2, 3), {MATRIX}, upper=True)"],
        effort=0.4,
    ),
    Operation(
        "cholesky_solve",
        linalg_solve.cholesky_solve,
        example=_CHOLESKY.format(_FACTOR),
        says={
            "values": f"The result solves L @ L.mH @ X = B, or U.mH @ U @ X = B. {STABLE}",
            "shape": _BROADCAST,
        },
        rejects={**refusals(_CHOLESKY), **mismatch(_CHOLESKY)},
        dtypes=SUPPORTED,
        out=True,
        gradient=True,
        effort=0.3,
    ),
    Operation(
        "linalg.inv",
        linalg_solve.inv,
        example=f"torch.linalg.inv({MATRIX})",
        says={"values": f"The result is the inverse of each matrix. {STABLE}"},
        rejects={
            **refusals("torch.linalg.inv({})"),
            "singular": (_SINGULAR, "torch.linalg.inv(zeros(2, 2))"),
        },
        dtypes=SUPPORTED,
        out=True,
        gradient=True,
        effort=0.3,
    ),
]
