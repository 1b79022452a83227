"""Rules for diagonals and triangles."""

from torchconform.spec.operation import Operation
from torchconform.strategies import triangular


def _triangle(name: str, side: str) -> Operation:
    return Operation(
        name,
        triangular.triangle,
        example=f"torch.{name}(counting(2, 3, 4), 1)",
        says={
            "values": f"Each matrix keeps its elements on and {side} the given diagonal, and the "
            "others become 0. Diagonal 0 is the main one, and positive ones lie above it."
        },
        rejects={"rank": ("Fewer than two dims are refused.", f"torch.{name}(counting(2))")},
        out=True,
        gradient=True,
        pinned=[f"counting(3, 3).{name}_()"],
    )


OPERATIONS = [
    _triangle("tril", "below"),
    _triangle("triu", "above"),
    Operation(
        "trace",
        triangular.trace,
        example="torch.trace(counting(2, 3))",
        says={
            "values": "The result is the sum of the main diagonal, within the rounding error of "
            "any order of summation.",
            "dtype": "Integers and bool give int64. Any other input keeps its dtype.",
            "shape": "The result has no dims.",
        },
        rejects={"rank": ("Anything but a matrix is refused.", "torch.trace(counting(2, 2, 2))")},
        gradient=True,
        effort=0.6,
    ),
    Operation(
        "fill_diagonal_",
        triangular.fill_diagonal_,
        example="counting(5, 2).fill_diagonal_(9, wrap=True)",
        says={
            "values": "The elements whose indices are all equal take the value. With wrap, the "
            "diagonal of a tall matrix starts again after each gap of one row."
        },
        rejects={
            "rank": ("Fewer than two dims are refused.", "counting(2).fill_diagonal_(9)"),
            "unequal-sizes": (
                "More than two dims are refused unless they all have one size.",
                "counting(2, 2, 3).fill_diagonal_(9)",
            ),
            "overflow": (
                "A value that the dtype cannot hold is refused.",
                "counting(2, 2, dtype=torch.int8).fill_diagonal_(300)",
            ),
        },
        gradient=True,
    ),
]
