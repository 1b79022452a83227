"""Cases for sorting."""

from typing import Any

from torchconform.reference.core import dtypes
from torchconform.reference.core.case import Case, Step, step
from torchconform.strategies.core.arguments import passing
from torchconform.strategies.core.draw import LARGE, Draw
from torchconform.strategies.core.forms import with_out
from torchconform.strategies.reduction_minmax import ranked, sortable


def sort(draw: Draw) -> Step | Case:
    """For sort and argsort."""
    if not draw.smooth and draw.sometimes(0.05):  # long vectors of integers take a radix sort
        draw.dtype = draw.varied(dtypes.INTEGERS)
        input, dim = ranked(draw, (LARGE + draw.varied([0, 1, 37]),)), draw.varied([0, -1])
        if draw.spelling == "torch.sort" and draw.sometimes(0.5):
            return with_out(step(draw.spelling, input, dim), draw)
    else:
        input, dim = sortable(draw)
    options = _with_dim(draw, dim) | draw.optional(descending=draw.sometimes(0.5))
    if draw.sometimes(0.55):
        options["stable"] = draw.sometimes(0.8)
    by_position = "stable" not in options or draw.sometimes(0.05)
    return passing(draw, input, ("dim", "descending") if by_position else (), options)


def topk(draw: Draw) -> Step:
    input, dim = sortable(draw)
    shape = input.shape or (1,)
    size = shape[dim % len(shape)]
    if draw.breaks():
        k = draw.one_of([size + 1, -1])
    else:  # torch picks its algorithm by how k compares with size / 64
        k = min(size, draw.one_of({2: 3, 1: 2, 3: 2, 0: 0.7}))
        k = draw.varied([k, k, k, size, max(size - 1, k), max(size // 2, k), max(size // 64, k)])
    # The gradient that flows back is laid out in the order of the results.
    flags = draw.optional(largest=draw.sometimes(0.45), sorted=draw.smooth or draw.sometimes(0.65))
    options = {"k": draw.or_extreme(k)} | _with_dim(draw, dim) | flags
    return passing(draw, input, ("k", "dim", "largest", "sorted"), options)


def _with_dim(draw: Draw, dim: int) -> dict[str, Any]:
    return {} if dim == -1 and draw.sometimes(0.6) else {"dim": dim}
