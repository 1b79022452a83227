"""Rules for the layers of a small network."""

from torchconform.reference.core import dtypes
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
        "one_hot",
        activation.one_hot,
        example="F.one_hot(tensor([2, 0]), 4)",
        says={
            "values": "Along the last dim, the label's place holds 1 and every other holds 0.",
            "shape": "A last dim of num_classes is added: by default the largest label plus one.",
            "dtype": "The result is int64.",
        },
        rejects={
            "dtype": ("Labels that are not int64 are refused.", "F.one_hot(counting(2))"),
            "empty": (
                "Without labels, the number of classes cannot be inferred.",
                "F.one_hot(counting(0, dtype=torch.int64))",
            ),
            "out-of-range": (
                "A label that is negative, or not below num_classes, is refused.",
                "F.one_hot(tensor([2]), 2)",
            ),
        },
        dtypes=[dtypes.int64],
        effort=0.5,
    ),
    Operation(
        "max_pool2d",
        activation.max_pool2d,
        example="F.max_pool2d(counting(1, 1, 4, 4), 2, return_indices=True)",
        says={
            "values": "Each element is the largest of its window, or NaN if that holds one. The "
            "padding is -inf. An index is the place of such an element in the flattened plane.",
            "shape": "There is one element for each window that fits, a stride apart (by default "
            "the kernel's size). ceil_mode adds a partial one, unless it starts in the padding.",
            "dtype": "The maxima have the input's dtype, and the indices are int64.",
        },
        rejects={
            "rank": ("An input must have 3 or 4 dims.", "F.max_pool2d(counting(2, 2), 1)"),
            "non-positive": (
                "A kernel size, stride or dilation below 1 is refused.",
                "F.max_pool2d(counting(1, 2, 2), 0)",
            ),
            "padding": (
                "A padding that is negative, or over half of the kernel's size, is refused.",
                "F.max_pool2d(counting(1, 2, 2), 2, padding=2)",
            ),
            "too-small": (
                "An input that no window fits is refused.",
                "F.max_pool2d(counting(1, 2, 2), 3)",
            ),
        },
        dtypes=dtypes.REAL,
        gradient=True,
    ),
]
