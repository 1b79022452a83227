"""Known divergences in grid_sample and affine_grid."""

from types import SimpleNamespace

import numpy as np

from torchconform.reference.core import dtypes
from torchconform.reference.core.dtypes import Array
from torchconform.reference.core.tensor import Tensor, new
from torchconform.spec.divergence import Divergence
from torchconform.spec.symptoms import CRASH, garbage, modelled, raises, wrong_elements

_HALF, _INT16 = (dtypes.float16, dtypes.bfloat16), 2**15
_UPSTREAM = "https://github.com/pytorch/pytorch/issues/24823"


def _at_nan(call: SimpleNamespace) -> Array:
    return np.asarray(np.isnan(call.grid.values).any(-1)[:, None])


def _at_infinity(call: SimpleNamespace) -> Array:
    """Of the points whose position in pixels is not finite."""
    positions = call.grid.dtype.round(call.grid.values * call.input.shape[:1:-1])
    return np.asarray(np.isinf(positions).any(-1)[:, None])


def _with_nan_as_last(call: SimpleNamespace) -> Tensor:
    grid = call.grid.values
    made: Tensor = modelled(call, grid=new(np.where(np.isnan(grid), 1.0, grid), call.grid.dtype))
    return made


def _offsets(call: SimpleNamespace) -> Array:
    """Of a channel's pixels, in the input or in its gradient."""
    (*_, height, width), (*_, down, across) = call.input.shape, call.input.strides
    rows, columns = np.ogrid[:height, :width]
    return np.maximum(rows * down + columns * across, (rows * width + columns) * bool(call.seeds))


def _is_far(call: SimpleNamespace) -> Array:
    positions = np.abs(call.grid.values) * call.input.shape[:1:-1] / 2
    if call.mode == "nearest":
        return np.asarray((positions > _INT16 / 2).any(-1)[:, None])
    return np.asarray(((positions > 2**30) & np.isfinite(positions)).any(-1)[:, None])


def _overflows_int16(call: SimpleNamespace, _: object) -> bool:
    if call.input.dtype not in _HALF or (call.input.ndim, *call.grid.shape[3:]) != (4, 2):
        return False
    return bool((_offsets(call) >= _INT16).any() or _is_far(call).any())


def _reads_beyond_int16(call: SimpleNamespace) -> Array:
    marked = np.broadcast_to(np.where(_offsets(call) >= _INT16, np.nan, 0.0), call.input.shape)
    made = modelled(call, input=new(marked, call.input.dtype))
    return np.asarray(np.isnan(made.values) | _is_far(call))


DIVERGENCES = [
    Divergence(
        "grid-sample-nan-is-not-minus-one",
        "grid_sample does not read a NaN in the grid as -1. It gives NaN or 0 there, or reads the "
        "far edge.",
        rules=["grid_sample.values"],
        when=lambda call, _: _at_nan(call).any(),
        symptoms=[
            wrong_elements(gives=each, where=_at_nan) for each in (np.nan, 0.0, _with_nan_as_last)
        ],
        reproducer="F.grid_sample(ones(1, 1, 2, 2), tensor([[[[nan, 0.0]]]]), align_corners=True)",
        upstream=_UPSTREAM,
    ),
    Divergence(
        "grid-sample-infinity-gives-nan",
        "grid_sample gives NaN instead of the padding at a point whose position in pixels is "
        "infinite.",
        rules=["grid_sample.values"],
        when=lambda call, _: _at_infinity(call).any(),
        symptoms=[wrong_elements(gives=np.nan, where=_at_infinity)],
        reproducer="F.grid_sample(ones(1, 1, 2, 2), tensor([[[[inf, 0.0]]]]), align_corners=True)",
        devices=["cpu"],
        upstream=_UPSTREAM,
    ),
    Divergence(
        "grid-sample-half-indices-overflow",
        "In half precision, grid_sample of images computes indices in 16 bits. It reads and writes "
        "foreign memory for a channel of over 32,768 elements, and takes a point far outside for "
        "one inside.",
        rules=["grid_sample.values", "grid_sample.accepts-valid", "grid_sample.gradient"],
        when=_overflows_int16,
        symptoms=[garbage(where=_reads_beyond_int16), garbage("input.grad", "grid.grad"), CRASH],
        reproducer="""
            x = ones(2, 1, 256, 256, dtype=torch.float16)
            x[0] = 0
            points = tensor([[[[0.5, 0.5]]]], dtype=torch.float16)
            F.grid_sample(x[1:], points, align_corners=False)
        """,
        ordinary=True,
        releases=">=2.6",
        devices=["cpu"],
        corrupts=True,
    ),
    Divergence(
        "affine-grid-grad-needs-contiguous",
        "The backward pass of affine_grid raises for a gradient that cannot be viewed as flat.",
        rules=["affine_grid.gradient"],
        when=lambda call, _: not any(seed.tensor().is_contiguous() for seed in call.seeds),
        symptoms=[raises("view size is not compatible", seldom=True)],
        reproducer="""
            y = F.affine_grid(counting(1, 2, 3, requires_grad=True), (1, 1, 2, 2), False)
            y.backward(counting(1, 2, 2, 2).transpose(1, 2))
        """,
        ordinary=True,
        releases="<2.5",
    ),
]
