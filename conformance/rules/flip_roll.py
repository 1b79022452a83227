"""Rules for flipping and rolling."""

from torchconform.spec.operation import Operation
from torchconform.strategies import flip_roll

OPERATIONS = [
    Operation(
        "flip",
        flip_roll.flip,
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
        flip_roll.roll,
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
]
