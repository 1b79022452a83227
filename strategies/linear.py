"""Cases for the layers of a network that work on vectors."""

from math import inf, prod
from typing import Any

import numpy as np

from torchconform.reference.core import dtypes
from torchconform.reference.core.case import Step, call
from torchconform.strategies.blas import matrix_sizes
from torchconform.strategies.core.arguments import passing
from torchconform.strategies.core.draw import Draw
from torchconform.strategies.reduction import SUMMABLE

_EMBEDDING_OPTIONS = ("padding_idx", "max_norm", "norm_type", "scale_grad_by_freq", "sparse")


def linear(draw: Draw) -> Step:
    rows, inner, columns = matrix_sizes(draw)
    rank = draw.one_of({2: 4, 1: 1.5, 3: 4, 4: 1.5, 5: 0.5})
    batch = tuple(draw.size() for _ in range(rank - 2))
    if rows * max(inner, columns) > 1000:
        batch = tuple(min(size, 2) for size in batch)
    shape, outputs = (*batch, rows, inner)[-rank:], () if draw.chance(0.1) else (columns,)
    if draw.breaks(0.05):
        shape = draw.one_of([(*shape[:-1], inner + 1), ()])
    values = SUMMABLE if inner > 15 and (draw.smooth or draw.sometimes(0.45)) else None
    dtype = draw.varied(dtypes.ALL) if draw.breaks(0.03) else draw.dtype
    input = draw.tensor(shape, values=values)
    options: dict[str, Any] = {"weight": draw.tensor((*outputs, inner), dtype, values=values)}
    if draw.sometimes(0.75):
        wanted = (columns + 2,) if draw.breaks(0.04) else () if draw.sometimes(0.15) else outputs
        options["bias"] = draw.tensor(wanted, values=values)
    elif draw.sometimes(0.3):
        options["bias"] = None
    return passing(draw, input, ("weight", "bias"), options)


def embedding(draw: Draw) -> Step:
    shape = draw.shape(max_rank=4, large=False)
    count = draw.one_of({3: 4, 1: 1, 2: 2, 5: 3, 10: 2, 300: 1, 2000: 0.3})
    width = draw.one_of({2: 3, 1: 2, 3: 3, 8: 1, 17: 1.5, 67: 1, 130: 0.5, 0: 0.2})
    if prod(shape) * width > (4_000 if draw.smooth else 100_000):
        width = 2
    dtype = draw.varied(dtypes.ALL if draw.breaks(0.03) else [dtypes.int64, dtypes.int32])
    indices = draw.indices(shape, 0, count, dtype)
    if indices.numel() and draw.breaks():
        indices = draw.placing(indices, (count, -1))
    padding = draw.one_of([count, -count - 1]) if draw.breaks(0.03) else None
    renorms = draw.dtype.is_floating_point and draw.sometimes(0.35)
    settings = (
        padding or draw.varied([0, -1, count - 1, count // 2, -count, None]),
        draw.varied([1.0, 0.25, 3.0, 5, 100.0]) if renorms else None,
        draw.varied({2.0: 3, 1.0: 2, inf: 1, 3.0: 1, 1.5: 1}),
        draw.sometimes(0.6),
        not draw.smooth and draw.sometimes(0.2),  # a sparse gradient has no storage to read
    )
    table = draw.one_of([(count,), (count, width, 2)]) if draw.breaks(0.02) else (count, width)
    options = {"weight": draw.tensor(table, writable=renorms)}
    options |= draw.optional(**dict(zip(_EMBEDDING_OPTIONS, settings)))
    return passing(draw, indices, ("weight", *_EMBEDDING_OPTIONS), options)


def gelu(draw: Draw) -> Step:
    """Often across the whole bend, and out to where both tails are flat."""
    tensor = draw.tensor(draw.shape())
    if not draw.smooth and draw.sometimes(0.25):
        values = np.linspace(-1, 1, tensor.numel()) * draw.varied([3, 6, 15])
        tensor = draw.with_values(values.reshape(tensor.shape), draw.dtype)
    form = "sigmoid" if draw.breaks(0.02) else draw.varied({"none": 1, "tanh": 2})
    return call(tensor, **draw.optional(approximate=form))
