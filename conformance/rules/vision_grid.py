"""Rules for grid_sample and affine_grid."""

from torchconform.reference.core import dtypes
from torchconform.spec.operation import Operation
from torchconform.strategies import vision_grid

_SAMPLING = "F.grid_sample(counting(1, 2, 2, 3), {}, align_corners=False)"
_POINT = "tensor([[[[0.25, -0.125]]]])"

OPERATIONS = [
    Operation(
        "grid_sample",
        vision_grid.grid_sample,
        example=_SAMPLING.format(_POINT),
        says={
            "values": "Each element is the mode's blend of the pixels around its point, where -1 "
            "and 1 are the image's edges, or its outer centres with align_corners. Outside lie "
            "zeros, the border or the reflection. A NaN in the grid is read as -1.",
            "shape": "The result has the input's batch and channels, and a pixel for each point.",
        },
        rejects={
            "mode": (
                "An unknown mode or padding_mode is refused.",
                _SAMPLING.format(f"{_POINT}, 'linear'"),
            ),
            "rank": (
                "The input and the grid must both have 4 dims, or both 5.",
                _SAMPLING.format("zeros(1, 1, 2)"),
            ),
            "grid-shape": (
                "The grid must have the input's batch, and a coordinate for each sampled dim.",
                _SAMPLING.format("zeros(1, 1, 1, 3)"),
            ),
            "devices": _SAMPLING.format("zeros(1, 1, 1, 2, place='cpu')"),
        },
        dtypes=(*dtypes.FLOATS, dtypes.float32, dtypes.float64),
        gradient=True,
        effort=0.6,
    ),
    Operation(
        "affine_grid",
        vision_grid.affine_grid,
        example="F.affine_grid(counting(1, 2, 3), (1, 1, 2, 3), align_corners=False)",
        says={
            "values": "Each point is theta times (x, y, 1) or (x, y, z, 1) of a pixel's centre. "
            "-1 and 1 are the image's edges, or its outer centres with align_corners. A dim of "
            "size 1 lies at 0.",
            "shape": "There is a point for each pixel of each image.",
        },
        rejects={
            "non-float": (
                "A theta that is not of a floating-point dtype is refused.",
                "F.affine_grid(counting(1, 2, 3, dtype=torch.int64), (1, 1, 2, 2), False)",
            ),
            "shape": (
                "theta must be (N, 2, 3) for a size of 4 dims, or (N, 3, 4) for one of 5.",
                "F.affine_grid(counting(1, 3, 3), (1, 1, 2, 2), False)",
            ),
        },
        dtypes=dtypes.FLOATS,
        gradient=True,
        effort=0.25,
    ),
]
