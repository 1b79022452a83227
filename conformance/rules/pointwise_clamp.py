"""Rules for clamping."""

from torchconform.reference.core import dtypes
from torchconform.rules.comparison import UNORDERED
from torchconform.spec.operation import Operation
from torchconform.strategies import pointwise_clamp

OPERATIONS = [
    Operation(
        "clamp",
        pointwise_clamp.clamp,
        example="torch.clamp(counting(2, 3), 1, 3.5)",
        says={
            "values": "An element is min(max(input, min), max): NaN propagates, and max wins "
            "where the bounds cross.",
            "shape": "The input and the bounds broadcast.",
            "dtype": "The result has the promoted dtype of the input and the bounds.",
            "gradient": "The gradient goes to the input or the bound that was chosen. At a bound, "
            "any subgradient will do.",
        },
        rejects={
            "mismatch": "torch.clamp(counting(2), counting(3))",
            "devices": "torch.clamp(counting(2), counting(2, place='cpu'))",
            "complex": (UNORDERED, "torch.clamp(tensor([1j]), 0, 1)"),
            "unbounded": ("A call with neither bound is refused.", "torch.clamp(counting(2))"),
            "overflow": (
                "An integer bound that pushes every element out of the dtype's range is refused.",
                "torch.clamp(counting(2, dtype=torch.int8), 300)",
            ),
        },
        dtypes=dtypes.REAL,
        out=True,
        gradient=True,
    ),
]
