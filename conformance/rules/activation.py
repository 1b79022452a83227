"""Rules for activation functions."""

from torchconform.reference.core import dtypes
from torchconform.rules.comparison import UNORDERED
from torchconform.spec.operation import Operation
from torchconform.strategies import activation

NON_FLOAT = "An input that is not of a real floating-point dtype is refused."
_CAST_FIRST = "The input is first cast to dtype, if that is given. The result keeps it."


OPERATIONS = [
    Operation(
        "softmax",
        activation.softmax,
        example="torch.softmax(counting(3, 2), 0)",
        says={
            "values": "Each element is its exponential over the sum of those along dim, within "
            "the rounding error of that formula, summed in float32 or better. Nothing overflows.",
            "dtype": _CAST_FIRST,
        },
        rejects={
            "bad-dim": "counting(2).softmax(1)",
            "non-float": (NON_FLOAT, "tensor([1, 2]).softmax(0)"),
        },
        dtypes=dtypes.FLOATS,
        out=True,
        gradient=True,
        docs="generated/torch.nn.functional.softmax.html",
    ),
    Operation(
        "log_softmax",
        activation.softmax,
        example="torch.log_softmax(counting(3, 2), 0)",
        says={
            "values": "Each element is itself less the logarithm of the sum of the exponentials "
            "along dim, within the rounding error of that formula once the maximum is subtracted. "
            "It stays finite where softmax underflows.",
            "dtype": _CAST_FIRST,
        },
        rejects={
            "bad-dim": "counting(2).log_softmax(1)",
            "non-float": (NON_FLOAT, "tensor([1, 2]).log_softmax(0)"),
        },
        dtypes=dtypes.FLOATS,
        out=True,
        gradient=True,
        docs="generated/torch.nn.functional.log_softmax.html",
    ),
    Operation(
        "gelu",
        activation.gelu,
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
    Operation(
        "relu",
        activation.relu,
        example="torch.relu(tensor([-1.0, 0.0, 2.0]))",
        says={
            "values": "Negative elements become zero. The others, NaN among them, stay.",
            "gradient": "The gradient passes where the input is positive, and not at zero.",
        },
        rejects={"complex": (UNORDERED, "torch.relu(tensor([1j]))")},
        dtypes=dtypes.REAL,
        gradient=True,
        docs="generated/torch.nn.functional.relu.html",
    ),
]
