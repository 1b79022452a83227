"""Rules for outer and cross products, and for distances."""

from torchconform.reference.core import dtypes
from torchconform.spec.operation import Operation
from torchconform.strategies import blas_vectors

OPERATIONS = [
    Operation(
        "outer",
        blas_vectors.outer,
        example="torch.outer(counting(2), counting(3))",
        says={
            "values": "Element (i, j) is input[i] * vec2[j], with neither conjugated.",
            "shape": "(n,) and (m,) give (n, m).",
            "dtype": "The result has the operands' promoted dtype.",
        },
        rejects={
            "rank": ("Anything but two vectors is refused.", "counting(2).outer(counting(2, 1))"),
            "devices": "torch.outer(counting(2), counting(3, place='cpu'))",
        },
        out=True,
        gradient=True,
        effort=0.3,
    ),
    Operation(
        "cross",
        blas_vectors.cross,
        example="torch.linalg.cross(counting(2, 3), tensor([[1.0, -2.0, 4.0]]))",
        says={
            "values": "The result is the cross product of the vectors along dim. By default that "
            "is the last for linalg.cross, and the first of size 3 for torch.cross.",
            "shape": "The other dims broadcast.",
        },
        rejects={
            "length": (
                "Vectors whose length is not 3 are refused.",
                "torch.linalg.cross(counting(2), counting(2))",
            ),
            "bad-dim": "torch.cross(counting(3), counting(3), 1)",
            "mismatch": "torch.linalg.cross(counting(2, 3), counting(4, 3))",
        },
        dtypes=(*dtypes.INEXACT, *dtypes.INTEGERS),
        out=True,
        gradient=True,
        effort=0.4,
    ),
    Operation(
        "cdist",
        blas_vectors.cdist,
        example="torch.cdist(counting(2, 3), tensor([[1.0, -2.0, 4.5]]))",
        says={
            "values": "Element (i, j) is the p-norm of x1[i] - x2[j]. Only where compute_mode "
            "asks for a matrix product may it have the error of expanding the square.",
            "shape": "(*, p, m) and (*, r, m) give (*, p, r), and batch dims broadcast.",
        },
        rejects={
            "rank": ("Fewer than two dims are refused.", "torch.cdist(counting(2), counting(2))"),
            "mismatch": (
                "Rows of different lengths, and batches that do not broadcast, are refused.",
                "torch.cdist(counting(1, 2), counting(1, 3))",
            ),
            "negative-order": (
                "A negative p is refused.",
                "torch.cdist(counting(1, 2), counting(1, 2), -1.0)",
            ),
            "mode": (
                "An unknown compute_mode is refused.",
                "torch.cdist(counting(1, 2), counting(1, 2), 2.0, 'use_mm')",
            ),
        },
        dtypes=(dtypes.float32, dtypes.float64),
        gradient=True,
        effort=0.4,
    ),
]
