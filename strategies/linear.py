"""Cases for the linear layer."""

from typing import Any

from torchconform.reference.core import dtypes
from torchconform.reference.core.case import Step
from torchconform.strategies.blas import matrix_sizes
from torchconform.strategies.core.arguments import passing
from torchconform.strategies.core.draw import Draw
from torchconform.strategies.reduction import SUMMABLE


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
    input = draw.matrices(draw.tensor(shape, values=values))
    options: dict[str, Any] = {"weight": draw.tensor((*outputs, inner), dtype, values=values)}
    if draw.sometimes(0.75):
        wanted = (columns + 2,) if draw.breaks(0.04) else () if draw.sometimes(0.15) else outputs
        options["bias"] = draw.tensor(wanted, values=values)
    elif draw.sometimes(0.3):
        options["bias"] = None
    return passing(draw, input, ("weight", "bias"), options)
