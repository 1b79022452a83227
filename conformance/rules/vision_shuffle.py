"""Rules for pixel_shuffle and pixel_unshuffle."""

from torchconform.spec.operation import Operation
from torchconform.strategies import vision_shuffle


def _shuffle(name: str, values: str, shape: str, divides: str) -> Operation:
    calling = f"F.{name}(counting(1, 4, 2, 4), {{}})".format
    return Operation(
        name,
        getattr(vision_shuffle, name),
        example=calling(2),
        says={"values": values, "shape": shape},
        rejects={
            "rank": ("Fewer than 3 dims are refused.", f"F.{name}(counting(2, 2), 1)"),
            "non-positive": ("A factor below 1 is refused.", calling(0)),
            "indivisible": (divides, calling(3)),
        },
        gradient=True,
        effort=0.35,
    )


OPERATIONS = [
    _shuffle(
        "pixel_shuffle",
        "Each run of r * r channels becomes one, in which a pixel is a square of r by r.",
        "(*, C * r * r, H, W) becomes (*, C, H * r, W * r).",
        "The factor's square must divide the channels.",
    ),
    _shuffle(
        "pixel_unshuffle",
        "Each square of r by r pixels becomes one pixel of r * r channels.",
        "(*, C, H * r, W * r) becomes (*, C * r * r, H, W).",
        "The factor must divide the height and the width.",
    ),
]
