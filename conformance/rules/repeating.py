"""Rules for reversing, rotating and repeating."""

from torchconform.rules.padding import TOO_LARGE
from torchconform.spec.operation import Operation
from torchconform.strategies import repeating

OPERATIONS = [
    Operation(
        "flip",
        repeating.flip,
        example="torch.flip(counting(2, 3), (0, -1))",
        says={
            "values": "The order of the elements is reversed along each named dim: dim 0 for "
            "flipud, and dim 1 for fliplr."
        },
        rejects={
            "bad-dim": "torch.flip(counting(2), (1,))",
            "repeated-dim": "torch.flip(counting(2), (0, -1))",
            "rank": (
                "flipud and fliplr refuse a tensor that lacks their dim.",
                "torch.fliplr(counting(2))",
            ),
        },
        gradient=True,
        effort=1.5,  # flipud and fliplr take most of them
    ),
    Operation(
        "roll",
        repeating.roll,
        example="torch.roll(counting(2, 3), (1, -1), (0, 1))",
        says={
            "values": "Elements move along each dim by its shift, and those that pass one end "
            "come back at the other. Without dims, they move in the flattened tensor."
        },
        rejects={
            "bad-dim": "torch.roll(counting(2), 1, 1)",
            "mismatch": (
                "There must be one shift for each dim, or a single one without dims.",
                "torch.roll(counting(2, 3), (1, 1), (0,))",
            ),
        },
        gradient=True,
    ),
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
]
