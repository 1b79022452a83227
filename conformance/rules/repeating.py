"""Rules for repeating and tiling."""

from torchconform.rules.padding import TOO_LARGE
from torchconform.spec.operation import VIEWS, Operation
from torchconform.strategies import repeating

OPERATIONS = [
    Operation(
        "tile",
        repeating.tile,
        example="torch.tile(counting(2, 3), (2,))",
        says={
            "values": "The whole input is repeated along each dim.",
            "shape": "Each size is multiplied by its count. The shorter of the shape and the "
            "counts is extended by leading ones.",
        },
        rejects={
            "negative": ("A negative count is refused.", "torch.tile(counting(2), (-1,))"),
            "too-large": (TOO_LARGE, "torch.tile(counting(1), (2**62,))"),
        },
        gradient=True,
        effort=0.6,
    ),
    Operation(
        "repeat_interleave",
        repeating.repeat_interleave,
        example="torch.repeat_interleave(counting(2, 3), tensor([2, 0, 1]), 1)",
        says={
            "values": "Each slice along dim, or each element without one, is repeated in its "
            "place as often as its count says. Counts alone repeat their own indices.",
            "shape": "The size along dim is the sum of the counts. Without dim the result is flat.",
        },
        rejects={
            "bad-dim": "torch.repeat_interleave(counting(2), 2, 1)",
            "mismatch": (
                "Counts that do not broadcast to a vector as long as the dim are refused.",
                "torch.repeat_interleave(counting(3), tensor([1, 2]))",
            ),
            "negative": (
                "A negative count is refused.",
                "torch.repeat_interleave(counting(2), tensor([2, -1]))",
            ),
            "too-large": (TOO_LARGE, "torch.repeat_interleave(counting(1), 2**62)"),
            "fractional": (
                "Counts of a floating-point dtype are refused.",
                "torch.repeat_interleave(counting(2), tensor([1.0, 2.0]))",
            ),
            "output-size": (
                "An output_size other than the sum of the counts is refused.",
                "torch.repeat_interleave(counting(2), 2, output_size=3)",
            ),
        },
        gradient=True,
    ),
    Operation(
        "repeat",
        repeating.repeat,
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
        repeating.meshgrid,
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
