"""Rules for padding, tiling and grids."""

from torchconform.spec.operation import VIEWS, Operation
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
    Operation(
        "repeat",
        padding.repeat,
        example="counting(2, 3).repeat(2, 1, 2)",
        says={
            "values": "The whole input is tiled along each dim.",
            "shape": "Each size is multiplied by its count. Further counts add leading dims.",
        },
        rejects={
            "too-few": ("Fewer counts than dims are refused.", "counting(2, 3).repeat(2)"),
            "negative": ("A negative count is refused.", "counting(2).repeat(-1)"),
            "too-large": (TOO_LARGE, "counting(1).repeat(2**62)"),
        },
        gradient=True,
    ),
    Operation(
        "meshgrid",
        padding.meshgrid,
        example="torch.meshgrid(counting(2), counting(3), indexing='xy')",
        says={
            "values": "The k-th grid holds the k-th input along its dim, and repeats it along "
            "the others.",
            "shape": "Every grid has the inputs' lengths as its sizes: in order for 'ij', the "
            "default, and with the first two swapped for 'xy'.",
        },
        rejects={
            "empty": ("An empty sequence of tensors is refused.", "torch.meshgrid([])"),
            "indexing": (
                "An indexing other than 'ij' and 'xy' is refused.",
                "torch.meshgrid(counting(2), indexing='ji')",
            ),
            "rank": ("An input of several dims is refused.", "torch.meshgrid(counting(2, 2))"),
            "mixed-dtypes": (
                "Inputs of different dtypes are refused.",
                "torch.meshgrid(counting(2), tensor([1]))",
            ),
        },
        sharing=VIEWS,
        gradient=True,
        effort=0.6,
    ),
]
