"""Rules for the linear layer."""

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
]
