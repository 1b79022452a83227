"""Cases for embeddings and one-hot vectors."""

from itertools import accumulate
from math import inf, prod
from typing import Any

from torchconform.reference.core import dtypes
from torchconform.reference.core.case import Input, Step, call
from torchconform.strategies.core.arguments import passing
from torchconform.strategies.core.draw import WRAPS_TO_ZERO, Draw

_EMBEDDING_OPTIONS = ("padding_idx", "max_norm", "norm_type", "scale_grad_by_freq", "sparse")
_BAG_OPTIONS = (
    *("offsets", "max_norm", "norm_type", "scale_grad_by_freq", "mode", "sparse"),
    *("per_sample_weights", "include_last_offset", "padding_idx"),
)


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


def embedding(draw: Draw) -> Step:
    shape = draw.shape(max_rank=4, large=False)
    count = draw.one_of({3: 4, 1: 1, 2: 2, 5: 3, 10: 2, 300: 1, 2000: 0.3})
    width = draw.one_of({2: 3, 1: 2, 3: 3, 8: 1, 17: 1.5, 67: 1, 130: 0.5, 0: 0.2})
    count = min(count, 10) if draw.terms else count
    if prod(shape) * width > (4_000 if draw.smooth or draw.terms else 100_000):
        width = 2
    dtype = draw.varied(dtypes.ALL if draw.breaks(0.03) else [dtypes.int64, dtypes.int32])
    indices = draw.indices(shape, 0, count, dtype)
    if indices.numel() and draw.breaks():
        indices = draw.placing(indices, (count, -1, WRAPS_TO_ZERO))
    padding = draw.one_of([count, -count - 1]) if draw.breaks(0.03) else None
    renorms = draw.dtype.is_floating_point and draw.sometimes(0.35)
    settings = (
        padding or draw.varied([0, -1, count - 1, count // 2, -count, None]),
        draw.varied([1.0, 0.25, 3.0, 5, 100.0]) if renorms else None,
        draw.varied({2.0: 3, 1.0: 2, inf: 1, 3.0: 1, 1.5: 1}),
        draw.sometimes(0.6),
        not draw.smooth and draw.sometimes(0.2),  # a sparse gradient has no storage to read
    )
    if draw.terms and draw.sometimes(0.7):  # either of padding and frequency would hide the sum
        settings = (None, *settings[1:3], False, False)
    table = draw.one_of([(count,), (count, width, 2)]) if draw.breaks(0.02) else (count, width)
    options = {"weight": draw.tensor(table, writable=renorms)}
    options |= draw.optional(**dict(zip(_EMBEDDING_OPTIONS, settings)))
    return passing(draw, indices, ("weight", *_EMBEDDING_OPTIONS), options)


def embedding_bag(draw: Draw) -> Step:
    """The fast kernel takes sums and means of adjacent columns, without a padding index."""
    count = draw.one_of({3: 4, 1: 1, 2: 2, 5: 3, 10: 2, 300: 1})
    width = draw.one_of({2: 3, 1: 2, 3: 3, 8: 1, 17: 1.5, 32: 0.7, 67: 1, 130: 0.5, 0: 0.2})
    dtype = draw.varied([dtypes.int64, dtypes.int32])
    mode = "median" if draw.breaks(0.01) else draw.varied({"sum": 4, "mean": 3, "max": 2})
    closed = draw.sometimes(0.35)
    shape, offsets = draw.shape(2, 2, large=False), None
    if draw.chance(0.6):
        shape = draw.shape(1, 1, large=False)
        offsets = _offsets(draw, shape[0], closed, draw.varied({dtype: 8, dtypes.int64: 1}))
    if draw.breaks(0.02):
        shape = (*shape, 1)
    if prod(shape) * width > (4_000 if draw.smooth or draw.terms else 40_000):
        width = 2
    indices = draw.indices(shape, 0, count, dtype)
    if indices.numel() and draw.breaks():
        indices = draw.placing(indices, (count, -1))
    renorms = draw.sometimes(0.15)
    table = (count,) if draw.breaks(0.01) else (count, width)
    options: dict[str, Any] = {"weight": draw.tensor(table, writable=renorms), "mode": mode}
    options["offsets"] = offsets
    if mode == "mean" and draw.sometimes(0.3):
        del options["mode"]
    if closed:
        options["include_last_offset"] = True
    if renorms:
        options["max_norm"] = draw.varied([1.0, 0.25, 3.0])
        options |= draw.optional(norm_type=draw.varied([2.0, 1.0, inf]))
    if mode != "max" or draw.breaks(0.03):
        if not draw.terms and draw.sometimes(0.3):  # it would hide a long sum
            options["scale_grad_by_freq"] = True
        if not draw.smooth and draw.sometimes(0.1):
            options["sparse"] = True
    if draw.sometimes(0.5) if mode == "sum" else draw.breaks(0.02):
        options["per_sample_weights"] = draw.tensor((*shape, 1) if draw.breaks(0.03) else shape)
    if draw.sometimes(0.3):
        padding = count if draw.breaks() else draw.varied([0, -1, count // 2, -count])
        options["padding_idx"] = padding
    return passing(draw, indices, ("weight", *_BAG_OPTIONS), options)


def _offsets(draw: Draw, length: int, closed: bool, dtype: dtypes.DType) -> Input:
    """Any bag may be empty. With `closed`, the last offset mostly is the length."""
    bags = 0 if draw.sometimes(0.02) else draw.varied({2: 3, 1: 2, 3: 3, 5: 1, 20: 0.5})
    shares = list(accumulate(draw.varied({1: 3, 0: 1.5, 3: 1}) for _ in range(bags)))
    ends = [length * share // max(shares[-1], 1) for share in shares]
    if closed and ends:
        ends[-1] = ends[max(bags - 2, 0)] if draw.sometimes(0.15) else length
    starts = [0, *ends][: bags + closed]
    if len(starts) > 1 and draw.breaks(0.03):
        starts[draw.varied([1, 0, -1])] = draw.varied([length + 1, -1, length])
    return draw.with_values(starts, dtype)
