"""Cases for the layers of a small network."""

from dataclasses import replace
from typing import Any

import numpy as np

from torchconform.reference.core import dtypes
from torchconform.reference.core.case import Case, Input, Step, call
from torchconform.reference.core.dtypes import DType
from torchconform.reference.core.shapes import Shape, replaced
from torchconform.strategies.core.draw import Draw

NON_FLOATS = [dtype for dtype in dtypes.ALL if not dtype.is_floating_point]


def logits(draw: Draw, shape: Shape, dtype: DType | None = None) -> Input:
    """Any values, or ordinary ones with a few that are masked or that overflow a naive exp."""
    dtype = draw.varied(NON_FLOATS) if draw.breaks(0.03) else dtype or draw.dtype
    if draw.smooth or draw.sometimes(0.4):
        return draw.tensor(shape, dtype)
    tensor = draw.tensor(shape, dtype, values=("uniform", "eighths", "constant", "negative"))
    if tensor.numel() and dtype.is_floating_point and draw.sometimes(0.3):
        return draw.placing(tensor, (-np.inf, 100.0, 1000.0, -1000.0, np.nan))
    return tensor


def softmax(draw: Draw) -> Step | Case:
    shape = draw.shape()
    dim = draw.dim(len(shape))
    if draw.sometimes(0.25):
        source = draw.varied(dtypes.FLOATS if draw.smooth else dtypes.FLOATS + dtypes.REAL)
        tensor, options = logits(draw, shape, source), {"dtype": draw.dtype}
    else:
        tensor, options = logits(draw, shape), {}
    made = call(tensor, dim=dim, **options) if draw.sometimes(0.5) else call(tensor, dim, **options)
    if draw.spelling.startswith("torch.special") and not draw.smooth:  # no out= there
        return Case.of(replace(made, function=draw.spelling))
    return made


def one_hot(draw: Draw) -> Step:
    shape = draw.shape(max_rank=4)
    long = max(shape, default=0) > 1100
    classes = draw.one_of([3, 1, 2] if long else [3, 1, 2, 5, 10, 17, 300])
    dtype = draw.varied(dtypes.ALL) if draw.breaks(0.03) else dtypes.int64
    labels = draw.indices(shape, 0, classes, dtype)
    if labels.numel() and draw.breaks():
        labels = draw.placing(labels, (classes, -1))
    if draw.chance(0.3):
        return call(labels, -1) if draw.sometimes(0.3) else call(labels)
    classes += draw.varied({0: 3, 1: 1, 2: 1})
    return call(labels, num_classes=classes) if draw.sometimes(0.5) else call(labels, classes)


def max_pool2d(draw: Draw) -> Step:
    rank = draw.one_of([2, 5]) if draw.breaks(0.02) else draw.one_of({4: 3, 3: 1})
    shape = draw.shape(rank, rank, least=1)
    if max(shape) < 16:
        shape = (*shape[:-2], shape[-2] + draw.one_of([2, 0, 5]), shape[-1] + draw.one_of([2, 0]))
    if draw.sometimes(0.04):
        shape = replaced(shape, draw.varied([0, 0, *range(rank)]), 0)
    square = draw.chance(0.4)
    sizes = [min(shape[-2:])] if square else shape[-2:]
    windows = [_window(draw, size) for size in sizes]
    settings: dict[str, Any] = {
        name: each[0] if square and not draw.sometimes(0.2) else (each[0], each[-1])
        for name, each in zip(("kernel_size", "stride", "padding", "dilation"), zip(*windows))
    }
    if draw.breaks(0.04):
        wrong = [("kernel_size", 0), ("stride", 0), ("dilation", 0), ("padding", -1)]
        settings.update([draw.one_of([*wrong, ("padding", windows[0][0] // 2 + 1)])])
    settings["ceil_mode"] = draw.sometimes(0.5)
    tensor = draw.tensor(shape)
    if draw.sometimes(0.25):
        made = call(tensor, *settings.values())
    else:
        kernel = settings.pop("kernel_size")
        made = call(tensor, kernel, **draw.optional(**settings))
    if draw.spelling == "F.max_pool2d" and draw.sometimes(0.6):
        return replace(made, kwargs={**made.kwargs, "return_indices": True})
    return made


def _window(draw: Draw, size: int) -> tuple[int, int, int, int]:
    """A kernel size, stride, padding and dilation that mostly fit a dim of this size."""
    kernel = draw.one_of({2: 4, 3: 4, 1: 1, 4: 1, 5: 0.5})
    dilation = draw.varied({1: 5, 2: 3, 3: 1})
    if size < 4 and draw.sometimes(0.1 if draw.smooth else 0.04):
        # It straddles the image, and reads only padding.
        return 2, draw.varied([1, 2]), 1, size + 1
    if not draw.sometimes(0.12):
        kernel = min(kernel, max(size, 1))
        dilation = min(dilation, max((size - 1) // max(kernel - 1, 1), 1))
    stride = draw.varied([1, 2, 3, kernel + 1])
    return kernel, stride, draw.varied(range(kernel // 2 + 1)), dilation
