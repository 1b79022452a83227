"""Rules for limiting values."""

from torchconform.reference.core import dtypes
from torchconform.spec.operation import Operation
from torchconform.strategies import pointwise_clamp

_COMPLEX = "Complex numbers have no order, and are refused."


def _extreme(name: str, which: str) -> Operation:
    return Operation(
        name,
        pointwise_clamp.extreme,
        example=f"torch.{name}(counting(2, 3), tensor([1.0, 4.0, 2.0]))",
        says={
            "values": f"An element is the {which} of the operands', or NaN if either is.",
            "shape": "The operands broadcast.",
            "dtype": "The result has the operands' promoted dtype.",
            "gradient": "The gradient goes to the operand that was chosen. A tie halves it.",
        },
        rejects={
            "mismatch": f"torch.{name}(counting(2), counting(3))",
            "devices": f"torch.{name}(counting(2), counting(2, place='cpu'))",
            "complex": (_COMPLEX, f"torch.{name}(tensor([1j]), tensor([2j]))"),
        },
        dtypes=dtypes.REAL,
        out=True,
        gradient=True,
    )


OPERATIONS = [
    _extreme("maximum", "greater"),
    _extreme("minimum", "lesser"),
    Operation(
        "relu",
        pointwise_clamp.relu,
        example="torch.relu(tensor([-1.0, 0.0, 2.0]))",
        says={
            "values": "Negative elements become zero. The others, NaN among them, stay.",
            "gradient": "The gradient passes where the input is positive, and not at zero.",
        },
        rejects={"complex": (_COMPLEX, "torch.relu(tensor([1j]))")},
        dtypes=dtypes.REAL,
        gradient=True,
        docs="generated/torch.nn.functional.relu.html",
    ),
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
            "complex": (_COMPLEX, "torch.clamp(tensor([1j]), 0, 1)"),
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
