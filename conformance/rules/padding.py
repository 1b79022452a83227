"""Rules for padding."""

from torchconform.spec.operation import Operation
from torchconform.strategies import padding

TOO_LARGE = "A result too large for any address space is refused, also if its size wraps in int64."

OPERATIONS = [
    Operation(
        "pad",
        padding.pad,
        example="F.pad(counting(2, 3), (1, 2), value=7.0)",
        says={
            "values": "The input is surrounded by value (0 by default), by its mirror image "
            "without the edge, by its edge, or by its other end. A negative amount crops.",
            "shape": "Each pair of amounts adds to one dim's size, from the last dim backwards.",
        },
        rejects={
            "mode": ("An unknown mode is refused.", "F.pad(counting(1, 2), (1, 1), 'wrap')"),
            "length": (
                "An odd number of amounts, or more pairs than dims, is refused.",
                "F.pad(counting(2), (1, 1, 1))",
            ),
            "negative-size": (
                "Amounts that leave a negative size are refused.",
                "F.pad(counting(2), (-3, 0))",
            ),
            "too-large": (TOO_LARGE, "F.pad(counting(2), (0, 2**62))"),
            "too-wide": (
                "A reflection as wide as the dim, or a wrap that is wider, is refused.",
                "F.pad(counting(1, 2), (2, 0), 'reflect')",
            ),
            "overflow": (
                "A value that the dtype cannot hold is refused.",
                "F.pad(counting(2, dtype=torch.int8), (1, 1), value=300)",
            ),
        },
        gradient=True,
    ),
]
