"""Rules for joining tensors."""

from torchconform.spec.operation import Operation
from torchconform.strategies import joining

_PROMOTED = "The result has the inputs' promoted dtype."
_NO_TENSORS = "An empty sequence of tensors is refused."

OPERATIONS = [
    Operation(
        "cat",
        joining.cat,
        example="torch.cat([counting(2, 3), counting(1, 3)])",
        says={
            "values": "The inputs follow one another along dim, in order.",
            "shape": "Sizes add up along dim; the others stay. Inputs of shape (0,) are skipped.",
            "dtype": _PROMOTED,
        },
        rejects={
            "empty": (_NO_TENSORS, "torch.cat([])"),
            "scalar": ("A 0-dim input is refused.", "torch.cat([tensor(1.0), tensor(2.0)])"),
            "bad-dim": "torch.cat([counting(2), counting(2)], 1)",
            "mismatch": (
                "Inputs that differ in rank, or in a size other than dim's, are refused.",
                "torch.cat([counting(2, 3), counting(2, 2)])",
            ),
            "devices": "torch.cat([counting(2), counting(2, place='cpu')])",
        },
        out=True,
        gradient=True,
    ),
    Operation(
        "stack",
        joining.stack,
        example="torch.stack([counting(3), tensor([7.0, 8.0, 9.0])], -1)",
        says={
            "values": "The k-th input is the result's k-th slice along the new dim.",
            "shape": "A new dim, as long as the sequence, is put in at dim.",
            "dtype": _PROMOTED,
        },
        rejects={
            "empty": (_NO_TENSORS, "torch.stack([])"),
            "bad-dim": "torch.stack([counting(2), counting(2)], 2)",
            "mismatch": (
                "Inputs of different shapes are refused.",
                "torch.stack([counting(2), counting(3)])",
            ),
            "devices": "torch.stack([counting(2), counting(2, place='cpu')])",
        },
        out=True,
        gradient=True,
    ),
]
