"""Cases for views with dims in another order."""

from torchconform.reference.core.case import Step, call
from torchconform.strategies.core.arguments import spelled
from torchconform.strategies.core.draw import Draw
from torchconform.strategies.views_reshape import dim_order, with_sizes


def permute(draw: Draw) -> Step:
    tensor = draw.tensor(draw.shape())
    dims = dim_order(draw, tensor.ndim)
    if draw.breaks(0.04):
        dims = dims[1:] if dims and draw.chance() else (*dims, tensor.ndim)
    return with_sizes(draw, tensor, dims, "dims")


def transpose(draw: Draw) -> Step:
    tensor = draw.tensor(draw.shape())
    dim0, dim1 = draw.dim(tensor.ndim), draw.dim(tensor.ndim)
    if "swapaxes" in draw.spelling:  # its keywords have other names
        return call(tensor, dim0, dim1)
    return spelled(draw, tensor, dim0=dim0, dim1=dim1)


def t(draw: Draw) -> Step:
    any_rank = draw.spelling == "attribute.T" and draw.sometimes(0.4)
    shape = draw.shape(min_rank=3) if any_rank or draw.breaks() else draw.shape(max_rank=2)
    return call(draw.tensor(shape))


def movedim(draw: Draw) -> Step:
    tensor = draw.tensor(draw.shape())
    if not draw.chance(0.6):
        source, destination = draw.dim(tensor.ndim), draw.dim(tensor.ndim)
        return spelled(draw, tensor, source=source, destination=destination)
    rank, kind = max(tensor.ndim, 1), draw.varied([tuple, list])
    count = rank - draw.integer(0, rank)
    sources, destinations = (dim_order(draw, rank)[:count] for _ in range(2))
    if draw.breaks():
        destinations = destinations[1:] if count else (0,)
    return spelled(draw, tensor, source=kind(sources), destination=kind(destinations))
