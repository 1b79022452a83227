"""Rules for pooling."""

from torchconform.reference.core import dtypes
from torchconform.spec.operation import Operation
from torchconform.strategies import pooling

OPERATIONS = [
    Operation(
        "max_pool2d",
        pooling.max_pool2d,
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
    Operation(
        "avg_pool2d",
        pooling.avg_pool2d,
        example="F.avg_pool2d(counting(1, 1, 4, 4), 2)",
        says={
            "values": "Each element is its window's sum, in float32 or better, over "
            "divisor_override or else the window's size. The padding is zeros, which count unless "
            "count_include_pad is false.",
            "shape": "There is one element for each window that fits, a stride apart (by default "
            "the kernel's size). ceil_mode adds a partial one, unless it starts in the padding.",
        },
        rejects={
            "rank": ("An input must have 3 or 4 dims.", "F.avg_pool2d(counting(2, 2), 1)"),
            "non-positive": (
                "A kernel size or stride below 1 is refused.",
                "F.avg_pool2d(counting(1, 2, 2), 0)",
            ),
            "padding": (
                "A padding that is negative, or over half of the kernel's size, is refused.",
                "F.avg_pool2d(counting(1, 2, 2), 2, padding=2)",
            ),
            "too-small": (
                "An input that no window fits is refused.",
                "F.avg_pool2d(counting(1, 2, 2), 3)",
            ),
            "divisor": (
                "A divisor_override of 0 is refused.",
                "F.avg_pool2d(counting(1, 2, 2), 2, divisor_override=0)",
            ),
        },
        dtypes=(*dtypes.FLOATS * 2, dtypes.int64),
        gradient=True,
    ),
]
