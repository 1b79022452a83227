"""Rules for interpolate."""

from torchconform.reference.core import dtypes
from torchconform.spec.operation import Operation
from torchconform.strategies import vision_interpolate

_RESIZING = "F.interpolate(counting(1, 2, 2, 3), {})"

OPERATIONS = [
    Operation(
        "interpolate",
        vision_interpolate.interpolate,
        example=_RESIZING.format("(3, 5), mode='bilinear'"),
        says={
            "values": "Each pixel is the mode's blend of those around its position in the input, "
            "whose edge values go on outside. scale_factor sets the positions, unless it is "
            "recomputed or the corners are aligned. With antialias the filter is Pillow's. uint8 "
            "saturates.",
            "shape": "The dims after the channels have size, or their own size times scale_factor, "
            "rounded down.",
        },
        rejects={
            "mode": (
                "A mode that is unknown, or not for the input's rank, is refused.",
                _RESIZING.format("2, mode='linear'"),
            ),
            "antialias": (
                "antialias is for bilinear, bicubic and lanczos alone, and lanczos needs it.",
                _RESIZING.format("2, antialias=True"),
            ),
            "target": (
                "Either size or scale_factor must be given, once or for each dim, and only the "
                "latter can be recomputed.",
                _RESIZING.format("2, 2.0"),
            ),
            "negative": ("A negative size is refused.", _RESIZING.format("-1")),
        },
        dtypes=(*dtypes.FLOATS, dtypes.float32, dtypes.uint8),
        gradient=True,
        effort=1.2,
    )
]
