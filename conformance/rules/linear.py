"""Rules for the layers of a network that work on vectors."""

from torchconform.reference.core import dtypes
from torchconform.spec.operation import Operation
from torchconform.strategies import linear

OPERATIONS = [
    Operation(
        "linear",
        linear.linear,
        example="F.linear(counting(2, 3), counting(4, 3), counting(4))",
        says={
            "values": "The result is the input times the transposed weight, plus the bias. "
            "Integers wrap; other results are within the error bound of a sum in any order.",
            "shape": "The last dim becomes the weight's first. With a 1-D weight it is dropped.",
        },
        rejects={
            "rank": (
                "A 0-dim input or weight is refused.",
                "F.linear(tensor(1.0), counting(2, 1))",
            ),
            "mismatch": (
                "A weight that does not fit the input, or a bias that does not fit the weight, is "
                "refused.",
                "F.linear(counting(2, 3), counting(3, 2))",
            ),
            "mixed-dtypes": (
                "An input and a weight of different dtypes are refused.",
                "F.linear(counting(2), counting(2, 2, dtype=torch.float64))",
            ),
            "devices": "F.linear(counting(2, 3), counting(2, 3, place='cpu'))",
        },
        dtypes=dtypes.FLOATS + dtypes.ALL,
        gradient=True,
    ),
    Operation(
        "embedding",
        linear.embedding,
        example="F.embedding(tensor([2, 0, 2]), counting(3, 2))",
        says={
            "values": "Each index is replaced by that row of the weight, bit for bit. With "
            "max_norm, a row whose norm is larger is first scaled down to it.",
            "shape": "The result has the indices' shape, and then the length of a row.",
            "dtype": "The result has the weight's dtype and device.",
            "keeps-inputs": "With max_norm, the rows that are looked up are scaled in the weight "
            "itself. Nothing else of the inputs changes.",
            "gradient": "A row's gradient is the sum over its uses, or with scale_grad_by_freq "
            "their mean. The row at padding_idx gets none.",
        },
        rejects={
            "rank": ("The weight must have 2 dims.", "F.embedding(tensor([0]), counting(2))"),
            "index-dtype": (
                "Indices that are neither int64 nor int32 are refused.",
                "F.embedding(counting(1), counting(2, 2))",
            ),
            "out-of-range": (
                "An index that is negative, or past the last row, is refused.",
                "F.embedding(tensor([2]), counting(2, 2))",
            ),
            "padding-idx": (
                "A padding_idx that names no row, from either end, is refused.",
                "F.embedding(tensor([0]), counting(2, 2), padding_idx=2)",
            ),
        },
        dtypes=dtypes.FLOATS * 4 + dtypes.ALL,
        gradient=True,
        pinned=["F.embedding(tensor([2, 0]), counting(3, 2), max_norm=2.0)"],
    ),
    Operation(
        "gelu",
        linear.gelu,
        example="F.gelu(tensor([-1.0, 0.0, 2.0]))",
        says={
            "values": "Each x becomes x times the normal distribution function at x, or times its "
            "tanh approximation. That factor is right to 4 eps of float32 or better.",
        },
        rejects={
            "approximation": (
                "An approximation other than 'none' and 'tanh' is refused.",
                "F.gelu(counting(2), approximate='sigmoid')",
            ),
        },
        dtypes=dtypes.FLOATS,
        gradient=True,
        effort=0.7,
    ),
]
