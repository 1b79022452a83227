"""Known divergences in interpolate."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from types import SimpleNamespace

import numpy as np

from torchconform.reference.core import dtypes
from torchconform.reference.core.accuracy import finite_size, unspecified_where
from torchconform.reference.core.dtypes import Array, DType
from torchconform.reference.core.filters import CUBIC
from torchconform.reference.core.outcomes import Refused, Unspecified
from torchconform.reference.core.shapes import channels_last_order, dense_strides, same_strides
from torchconform.reference.core.tensor import Breach, Tensor, new
from torchconform.reference.vision_interpolate import (
    ANTIALIASING,
    Stretch,
    blended,
    normalised,
    resized,
    stretches_of,
)
from torchconform.spec.divergence import Divergence
from torchconform.spec.symptoms import (
    asserts,
    computes,
    differentiates,
    garbage,
    modelled,
    only_if,
    raises,
    wrong_elements,
)


def _stretches(call: SimpleNamespace) -> list[Stretch]:
    sizes = call.input.shape[2:]
    return stretches_of(sizes, call.size, call.scale_factor, call.recompute_scale_factor)


def _shortcuts(call: SimpleNamespace) -> list[Stretch]:
    factors = (1, 2) if call.mode == "nearest" else (1,)
    return [
        each._replace(scale=None) if each.length / each.size in factors else each
        for each in _stretches(call)
    ]


def _has_shortcut(call: SimpleNamespace) -> bool:
    return any(a.step != b.step for a, b in zip(_stretches(call), _shortcuts(call)))


def _copies_by_blending(call: SimpleNamespace) -> bool:
    is_linear = call.mode.endswith("linear") and not call.antialias
    return is_linear and any(each.size == each.length for each in _stretches(call))


def _without_scales(call: SimpleNamespace) -> Tensor:
    made = resized(
        call.input, _shortcuts(call), call.mode, bool(call.align_corners), call.antialias
    )
    if made.slack is None or made.promise or not _copies_by_blending(call):
        return made
    return new(made.values, made.dtype, unspecified_where(np.isinf(made.values), made.slack))


def _is_one_column_in_passes(call: SimpleNamespace, _: object = None) -> bool:
    if call.mode not in ANTIALIASING or not (call.antialias or call.input.dtype is dtypes.uint8):
        return False
    rows, columns = _stretches(call)
    return columns.length == 1 and rows.length != rows.size


def _first_row_of(model: Callable[[SimpleNamespace], Tensor]) -> Callable[..., Tensor]:
    def faulty(call: SimpleNamespace) -> Tensor:
        right = model(call)
        first = np.zeros(right.shape[2], int)

        def promise(actual: Array) -> Breach | None:
            assert right.promise is not None
            rows = (
                np.dstack([pick(actual, 2), right.values[:, :, 1:, 0]]) for pick in (np.min, np.max)
            )
            return next(filter(None, (right.promise(each[..., None]) for each in rows)), None)

        slack = None if right.slack is None else right.slack[:, :, first]
        return new(right.values[:, :, first], right.dtype, slack, promise=right.promise and promise)

    return faulty


def _with_edges_cut(stretches: Callable[..., list[Stretch]], call: SimpleNamespace) -> Tensor:
    taps = []
    for each in stretches(call):
        positions = each.positions(bool(call.align_corners))
        around = CUBIC.around(positions, np.zeros(each.length), dtypes.float32)
        taps.append(normalised(around, each.size, dtypes.float32))
    return blended(call.input, taps, CUBIC)


_WITH_EDGES_CUT = [partial(_with_edges_cut, each) for each in (_stretches, _shortcuts)]


def _is_plain_bicubic(call: SimpleNamespace, dtype: DType) -> bool:
    return call.input.dtype is dtype and call.mode == "bicubic" and not call.antialias


def _with_coarse_weights(call: SimpleNamespace) -> Tensor:
    """The cubic's terms, of up to 8, are rounded. Their errors add up to a few eps of 1."""
    right, dtype = modelled(call), call.input.dtype
    largest = finite_size(call.input.values).max((2, 3), keepdims=True)
    return new(right.values, dtype, right.slack + 8 * dtype.eps * largest)


def _is_packed(call: SimpleNamespace) -> bool:
    """The vectorised kernel for uint8 packs up to four channels into one pixel."""
    is_filtered = call.mode in ANTIALIASING and call.input.ndim == 4
    return is_filtered and call.input.dtype is dtypes.uint8 and call.input.shape[1] <= 4


def _steps_by_unit_stride(call: SimpleNamespace, _: object) -> bool:
    shape, strides = call.input.shape, call.input.strides
    if not _is_packed(call) or shape[3] > 1 or strides[2] == strides[3]:
        return False
    orders = (None, channels_last_order(4))
    return any(same_strides(shape, strides, dense_strides(shape, order)) for order in orders)


def _packs_one_pixel(call: SimpleNamespace, _: object) -> bool:
    with suppress(Refused, Unspecified):
        is_rgb = _is_packed(call) and call.input.shape[1] == 3
        return is_rgb and all(each.length == 1 for each in _stretches(call))
    return False


DIVERGENCES = [
    Divergence(
        "interpolate-ignores-scale-factor",
        "Some kernels of interpolate ignore scale_factor along a dim that comes out as long as it "
        "was, or for nearest twice as long. Which do depends on the size, the layout and the pass, "
        "so a gradient may not belong to its result.",
        rules=["interpolate.values", "interpolate.gradient"],
        when=lambda call, _: _has_shortcut(call),
        symptoms=[computes(_without_scales), differentiates(_without_scales)],
        reproducer="F.interpolate(counting(1, 1, 3, 3), scale_factor=2.3)",
        ordinary=True,
        upstream="https://github.com/pytorch/pytorch/issues/121390",
    ),
    Divergence(
        "interpolate-one-column-repeats-first-row",
        "With antialias, or in uint8, a result that is one column wide has its first row's value "
        "in every row.",
        rules=["interpolate.values"],
        when=_is_one_column_in_passes,
        symptoms=[computes(_first_row_of(model)) for model in (modelled, _without_scales)],
        reproducer="F.interpolate(counting(1, 1, 4, 2), (2, 1), mode='bilinear', antialias=True)",
        ordinary=True,
        releases="<2.16",
        devices=["cpu"],
    ),
    Divergence(
        "interpolate-kept-dim-loses-infinity",
        "In the linear modes, an infinity becomes NaN if a dim keeps its size, since the pixel is "
        "blended with itself at a weight of 0.",
        rules=["interpolate.values"],
        when=lambda call, _: _copies_by_blending(call),
        symptoms=[wrong_elements(gives=np.nan, where=lambda call: np.isinf(call.expected))],
        reproducer="F.interpolate(tensor([[[1.0, 1.0, inf, 1.0, 1.0]]]), 5, mode='linear')",
        devices=["cpu"],
    ),
    Divergence(
        "interpolate-uint8-bicubic-cuts-edges",
        "In uint8, bicubic drops the taps beyond an edge instead of repeating the edge's value.",
        rules=["interpolate.values"],
        when=lambda call, _: _is_plain_bicubic(call, dtypes.uint8),
        symptoms=[
            *map(computes, _WITH_EDGES_CUT),
            *(
                only_if(_is_one_column_in_passes, computes(_first_row_of(m)))
                for m in _WITH_EDGES_CUT
            ),
        ],
        reproducer="""
            image = tensor([[[[100, 46]]]], dtype=torch.uint8)
            F.interpolate(image, (1, 6), mode="bicubic")
        """,
        ordinary=True,
        releases="<2.3",
        devices=["cpu"],
    ),
    Divergence(
        "interpolate-bicubic-weights-in-bfloat16",
        "In bfloat16, bicubic evaluates its polynomials in that dtype, so that a constant image "
        "comes out 2% off.",
        rules=["interpolate.values"],
        when=lambda call, _: _is_plain_bicubic(call, dtypes.bfloat16),
        symptoms=[wrong_elements(gives=_with_coarse_weights)],
        reproducer="F.interpolate(ones(1, 1, 1, 1, dtype=torch.bfloat16), 47, mode='bicubic')",
        releases="<2.3",
        devices=["cpu"],
    ),
    Divergence(
        "meta-interpolate-refuses-empty-batch",
        "On meta, nearest interpolation of an empty batch raises a TypeError.",
        rules=["interpolate.accepts-valid"],
        when=lambda call, _: call.mode.startswith("nearest") and not call.input.numel(),
        symptoms=[raises("cond must be a bool", seldom=True)],
        reproducer="F.interpolate(counting(0, 1, 2, 2), 3)",
        devices=["meta"],
    ),
    Divergence(
        "interpolate-uint8-column-unit-stride",
        "In uint8, the pixels of an image of one column are read as far apart as the stride of its "
        "last dim says, which a transposed row has at its whole length.",
        rules=["interpolate.values"],
        when=_steps_by_unit_stride,
        symptoms=[garbage()],
        reproducer="""
            rows = counting(4, 1, 1, 4, dtype=torch.uint8)
            F.interpolate(rows[:1].transpose(2, 3), (2, 2), mode="bilinear")
        """,
        ordinary=True,
        devices=["cpu"],
        cpus="AVX2",
    ),
    Divergence(
        "interpolate-uint8-to-one-pixel-asserts",
        "Resizing a uint8 image of three channels to one pixel trips an internal assert.",
        rules=["interpolate.accepts-valid"],
        when=_packs_one_pixel,
        symptoms=[asserts("num_channels == unpacked_output", seldom=True)],
        reproducer="F.interpolate(counting(1, 3, 3, 1, dtype=torch.uint8), 1, mode='bilinear')",
        ordinary=True,
        devices=["cpu"],
        cpus="AVX2",
    ),
]
