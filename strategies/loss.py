"""Cases for losses over classes."""

from dataclasses import replace
from typing import Any

import numpy as np

from torchconform.reference.core import dtypes
from torchconform.reference.core.case import Case, Input, Step, step
from torchconform.reference.core.dtypes import DType
from torchconform.reference.core.fills import Fill
from torchconform.reference.core.shapes import Shape, replaced
from torchconform.strategies.activation import logits
from torchconform.strategies.core.draw import WRAPS_TO_ZERO, Draw
from torchconform.strategies.core.forms import with_backward


def nll_loss(draw: Draw) -> Step | Case:
    shape, dim = _class_shape(draw)
    scores, options = _scores(draw, shape), _class_options(draw, shape[dim])
    return _classifying(draw, scores, _labels(draw, shape, dim, options), options)


def cross_entropy(draw: Draw) -> Step | Case:
    shape, dim = _class_shape(draw)
    scores, options = _scores(draw, shape), _class_options(draw, shape[dim])
    if draw.breaks(0.01):
        options["label_smoothing"] = 1.5
    elif draw.sometimes(0.35):
        options["label_smoothing"] = draw.varied([0.25, 0.1, 0.5, 1.0, 0.0])
    if draw.chance(0.3):
        dtype = dtypes.int64 if draw.breaks(0.03) else draw.dtype
        return _classifying(draw, scores, _probabilities(draw, shape, dim, dtype), options)
    return _classifying(draw, scores, _labels(draw, shape, dim, options), options)


def reduction(draw: Draw, *more: str, legacy: bool = True) -> dict[str, Any]:
    """`legacy` says whether the loss takes the two deprecated flags."""
    if draw.breaks(0.015):
        return {"reduction": "max"}
    options: dict[str, Any] = draw.optional(reduction=draw.varied(["none", "mean", "sum", *more]))
    if legacy and draw.sometimes(0.06):
        flags = [True, False]
        options |= draw.optional(size_average=draw.varied(flags), reduce=draw.varied(flags))
    return options


def _class_shape(draw: Draw) -> tuple[Shape, int]:
    """The shape of the scores, and their class dim."""
    rank = draw.one_of({2: 6, 1: 1.5, 3: 2, 4: 2, 5: 0.5})
    return draw.shape(rank, rank), int(rank > 1)


def _scores(draw: Draw, shape: Shape) -> Input:
    """In float16, now and then so large that a few losses add up to more than it holds."""
    if draw.dtype is not dtypes.float16 or draw.smooth or not draw.sometimes(0.25):
        return logits(draw, shape)
    scores = draw.tensor(shape, values=("negative",))
    return replace(scores, contents=scores.dtype.round(scores.cells * 4000))


def _class_options(draw: Draw, classes: int) -> dict[str, Any]:
    options = reduction(draw)
    if draw.sometimes(0.45):
        values = draw.varied({("positive",): 5, (): 1}) or Fill("between", low=0, high=3)
        options["weight"] = draw.tensor((classes + draw.breaks(0.04),), values=draw.or_any(values))
    return options


def _classifying(draw: Draw, scores: Input, target: Input, options: dict[str, Any]) -> Step | Case:
    weight = options.get("weight")
    positional = [options.pop("weight")] if weight and draw.sometimes(0.3) else []
    made = step(draw.spelling, scores, target, *positional, **options)
    return with_backward(made, draw, constant=weight) if draw.smooth else made


def _probabilities(draw: Draw, shape: Shape, dim: int, dtype: DType) -> Input:
    fill = Fill("between", draw.varied(range(20)), low=0, high=5)
    odds = fill.cells(int(np.prod(shape)), dtypes.float64).reshape(shape)
    odds += odds.sum(dim, keepdims=True) == 0
    return draw.with_values(odds / odds.sum(dim, keepdims=True), dtype)


def _labels(draw: Draw, scores: Shape, dim: int, options: dict[str, Any]) -> Input:
    """Labels for scores of this shape. It may add an `ignore_index` to the options."""
    shape, classes = replaced(scores, dim), scores[dim]
    if draw.sometimes(0.4):
        options["ignore_index"] = draw.varied([0, classes - 1, -1, classes, 255])
    ignored = options.get("ignore_index", -100)
    if shape and draw.breaks(0.03):
        shape = replaced(shape, 0, shape[0] + 1)
    dtype = draw.dtype if draw.breaks(0.02) else dtypes.int64
    labels = draw.indices(shape, 0, max(classes, 1), dtype)
    if labels.numel() and draw.breaks(0.04):
        return draw.placing(labels, (classes, -1, WRAPS_TO_ZERO))
    return draw.placing(labels, (ignored,)) if labels.numel() and draw.sometimes(0.4) else labels
