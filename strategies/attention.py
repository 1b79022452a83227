"""Cases for attention."""

from dataclasses import replace
from math import prod
from typing import Any

import numpy as np

from torchconform.reference.core import dtypes
from torchconform.reference.core.accuracy import accumulator
from torchconform.reference.core.case import Case, Input, Step, step
from torchconform.reference.core.dtypes import DType
from torchconform.reference.core.shapes import Shape, dense_strides, replaced
from torchconform.strategies.core.draw import Draw
from torchconform.strategies.core.forms import with_backward

_ORDINARY = ("eighths", "uniform", "small", "sparse")


def scaled_dot_product_attention(draw: Draw) -> Step | Case:
    """The fused kernels take four dims, one feature size, and features that are adjacent."""
    fusable = draw.chance(0.55)
    queries, keys, features = _sizes(draw)
    rank = 2 if fusable else draw.one_of({1: 3, 2: 3, 0: 2, 3: 1})
    most = 2 if queries * keys > 500 else 3
    batch = tuple(min(draw.size(1), most) for _ in range(rank))
    options: dict[str, Any] = {}
    shared = batch
    if batch and draw.chance(0.2):
        options["enable_gqa"] = True
        batch = (*batch[:-1], batch[-1] * draw.varied([2, 1, 3]) + draw.breaks(0.1))
    elif batch and draw.sometimes(0.1):
        shared = replaced(batch, draw.varied(range(rank)), 1)
    width = features if fusable or draw.sometimes(0.4) else draw.varied([2, 1, 5, 17])
    shapes = [(*batch, queries, features), (*shared, keys, features), (*shared, keys, width)]
    kinds = [draw.dtype] * 3
    if draw.sometimes(0.08):
        _empty_one(draw, shapes, grouped="enable_gqa" in options)
    elif batch and not options and draw.sometimes(0.12):
        _broadcast_one(draw, shapes)
    else:
        _break_one(draw, shapes, kinds)
    operands = [draw.matrices(_operand(draw, *each, fusable)) for each in zip(shapes, kinds)]
    if shapes[0] == shapes[1] == shapes[2] and draw.sometimes(0.3):
        operands = [operands[0]] * 3

    masking = draw.varied({"none": 2, "causal": 2.5, "mask": 5})
    mask = _mask(draw, (*shapes[0][:-1], shapes[2][-2])) if masking == "mask" else None
    is_causal = masking == "causal" or (mask is not None and draw.breaks(0.04))
    if draw.sometimes(0.4):
        options["scale"] = draw.varied([0.5, 0.1, 1.0, 2.0, -0.5, 0.0, None])
    settings = {"attn_mask": mask, "dropout_p": 0.0, "is_causal": is_causal}
    if draw.sometimes(0.3):
        made = step(draw.spelling, *operands, *settings.values(), **options)
    else:
        given = {name: setting for name, setting in settings.items() if setting}
        made = step(draw.spelling, *operands, **given, **options)
    if not draw.smooth:
        return made
    # A mask that requires grad rules the fused kernel out.
    return with_backward(made, draw, constant=None if draw.sometimes(0.6) else mask)


def _sizes(draw: Draw) -> tuple[int, int, int]:
    """Counts of queries, keys and features. Fused kernels cut the long ones into blocks."""
    queries, keys = draw.size(1), draw.size(1)
    features = draw.varied({2: 3, 1: 1, 3: 2, 4: 2, 8: 2, 17: 1, 32: 0.5, 64: 0.5})
    if draw.terms:
        return *draw.varied([(draw.terms, 2), (2, draw.terms)]), min(features, 2)
    if draw.smooth and draw.dtype is dtypes.bfloat16 and draw.sometimes(0.5):
        return draw.varied([1, 3]), 2, min(features, 2)  # little cancels, so a small error shows
    match draw.one_of({"small": 9, "equal": 3, "vector": 4, "both": 1, "keys": 1.5, "queries": 1}):
        case "equal":
            keys = queries
        case "vector":
            keys = draw.integer(16, 130)
        case "both":
            queries, keys = draw.integer(16, 70), draw.integer(16, 70)
        case "keys":
            keys, features = draw.integer(510, 1100), min(features, 4)
        case "queries":
            queries, features = draw.integer(190, 800), min(features, 4)
    return queries, keys, features


def _empty_one(draw: Draw, shapes: list[Shape], grouped: bool) -> None:
    """No queries, keys or features, or nothing along a batch dim or among the shared heads."""
    dims: list[tuple[int, Shape]] = [(-2, (0,)), (-2, (1, 2)), (-1, (0, 1, 2))]
    dims += [(dim, (0, 1, 2)) for dim in range(-len(shapes[0]), -2)]
    dim, operands = (-3, (1, 2)) if grouped and draw.sometimes(0.5) else draw.varied(dims)
    for k in operands:
        shapes[k] = replaced(shapes[k], len(shapes[k]) + dim, 0)


def _broadcast_one(draw: Draw, shapes: list[Shape]) -> None:
    """One operand alone lacks its first batch dim, or has a size of 1 along one."""
    k = draw.varied(range(3))
    dim = draw.varied(range(len(shapes[k]) - 2))
    shapes[k] = shapes[k][1:] if draw.sometimes(0.3) else replaced(shapes[k], dim, 1)


def _break_one(draw: Draw, shapes: list[Shape], kinds: list[DType]) -> None:
    if not draw.breaks(0.07):
        return
    match draw.one_of(["features", "length", "rank", "mixed", "integers"]):
        case "features":
            shapes[1] = (*shapes[1][:-1], shapes[1][-1] + 1)
        case "length":
            shapes[1] = (*shapes[1][:-2], shapes[1][-2] + 1, shapes[1][-1])
        case "rank":
            shapes[1] = shapes[1][-1:]
        case "mixed":
            kinds[draw.varied(range(3))] = draw.varied(dtypes.FLOATS)
        case _:
            kinds[:] = [dtypes.int64] * 3


def _operand(draw: Draw, shape: Shape, dtype: DType, fusable: bool) -> Input:
    values = None if draw.sometimes(0.06) else _ORDINARY
    tensor = draw.tensor(shape, dtype, values=values)
    if fusable and values and len(shape) == 4 and tensor.strides[-1] != 1:
        strides = dense_strides(shape, (0, 2, 1, 3))  # as heads are cut from a projection
        tensor = replace(tensor, strides=strides, offset=0, size=prod(shape))
    if tensor.numel() and dtype.is_inexact and not draw.smooth and draw.sometimes(0.05):
        return draw.placing(tensor, (np.nan, 100.0, -1000.0))
    return tensor


def _mask(draw: Draw, scores: Shape) -> Input:
    """Keys hidden here and there, or as padding at either end; or a bias of ordinary values."""
    shape = draw.broadcastable(scores)
    if len(shape) < 2 and not draw.sometimes(0.15):
        shape = (1, 1, *shape)[-2:]
    if draw.breaks(0.03):
        return draw.tensor(shape, dtypes.int64)
    dtype = accumulator(draw.dtype) if draw.sometimes(0.2) else draw.dtype
    kind = draw.varied({"scattered": 3, "bias": 2, "left": 2, "right": 1})
    if kind == "bias" or (draw.smooth and draw.sometimes(0.3)):
        return draw.tensor(shape, dtype, values=_ORDINARY)
    shown = draw.mask(shape).values.copy()
    if shape and kind != "scattered":
        padding = (shape[-1] - 1) * draw.varied([0.5, 1.0, 0.9])
        places = np.arange(shape[-1])
        shown[...] = (places if kind == "left" else places[::-1]) >= padding
    elif shape and not draw.sometimes(0.15):  # what a query that sees no key gives is open
        shown[..., -1:] |= ~shown.any(-1, keepdims=True)
    if draw.sometimes(0.55):
        return draw.with_values(shown, dtypes.bool_)
    hidden = draw.varied([-np.inf, -10_000.0, dtype.min])
    return draw.with_values(np.where(shown, 0.0, hidden), dtype)
