"""Cases for embeddings and one-hot vectors."""

from math import inf, prod

from torchconform.reference.core import dtypes
from torchconform.reference.core.case import Step, call
from torchconform.strategies.core.arguments import passing
from torchconform.strategies.core.draw import WRAPS_TO_ZERO, Draw

_EMBEDDING_OPTIONS = ("padding_idx", "max_norm", "norm_type", "scale_grad_by_freq", "sparse")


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
