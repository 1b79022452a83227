"""Cases for views in another shape."""

from math import prod

from torchconform.reference.core import dtypes
from torchconform.reference.core.case import Case, Constant, Input, Step, call, step
from torchconform.reference.core.formats import CHANNELS_LAST, CONTIGUOUS
from torchconform.reference.core.shapes import Shape, inserted, replaced
from torchconform.strategies.core.arguments import spelled
from torchconform.strategies.core.draw import HIGHEST, Draw
from torchconform.strategies.views_split import cut_target


def view(draw: Draw) -> Step | Case:
    if draw.spelling == "Tensor.view" and not draw.smooth and draw.sometimes(0.25):
        return _as_dtype(draw)
    return _reshaping(draw, "size")


def _as_dtype(draw: Draw) -> Case:
    shape = draw.shape(large=False)
    if shape and draw.chance():
        shape = (*shape[:-1], 4 * shape[-1])  # so that wider elements fit
    tensor = draw.tensor(shape)
    dtype = draw.varied([each for each in dtypes.ALL if each is not dtypes.bool_])
    if tensor.dtype.is_shell and draw.sometimes(0.5):  # as raw bytes are read
        tensor, dtype = draw.tensor(shape, dtype), tensor.dtype
    if draw.sometimes(0.3):
        return Case.of(step("Tensor.view", tensor, dtype=dtype))
    return Case.of(step("Tensor.view", tensor, dtype))


def reshape(draw: Draw) -> Step:
    return _reshaping(draw, "shape")


def _reshaping(draw: Draw, keyword: str) -> Step:
    tensor = draw.tensor(draw.shape())
    shape = regrouped(draw, tensor.shape)
    if draw.breaks():
        shape = (*shape, draw.one_of([2, 0])) if draw.chance() else (prod(shape) + 1,)
    if draw.spelling.endswith("_as"):
        return call(tensor, draw.tensor(shape, draw.other_dtype()))
    if shape and draw.chance(0.4):
        shape = replaced(shape, draw.integer(0, len(shape) - 1), -1)
    if draw.breaks(0.04):
        shape = (*shape, *draw.one_of([(-1, -1), (-2,), (0, -1)]))
    if count := tensor.numel():  # the products of these wrap to the count, or to 0
        wrapping = (HIGHEST, HIGHEST, *shape), (2**62 + count // 4, 4), (2**62, 4, -1)
        shape = draw.or_extreme(shape, *wrapping)
    return with_sizes(draw, tensor, shape, keyword)


def regrouped(draw: Draw, shape: Shape) -> Shape:
    """A shape of as many elements: dims merged, split, put in or exchanged."""
    for _ in range(draw.varied({1: 4, 2: 3, 3: 1})):
        dim = draw.integer(0, max(len(shape) - 1, 0))
        move = draw.one_of({"merge": 4, "split": 3, "flatten": 1, "unit": 2, "reverse": 1})
        if move == "merge":
            start = max(dim - 1, 0)
            shape = (*shape[:start], prod(shape[start : start + 2]), *shape[start + 2 :])
        elif move == "split" and shape:
            factor = draw.varied([n for n in (2, 3, 4, 5, 7) if shape[dim] % n == 0] or [1])
            shape = replaced(shape, dim, *draw.permutation([factor, shape[dim] // factor]))
        elif move == "flatten":
            shape = () if prod(shape) == 1 else (prod(shape),)
        elif move == "reverse":
            shape = shape[::-1]
        else:
            shape = inserted(shape, dim + draw.varied([0, 1]), 1)
    return shape


def with_sizes(draw: Draw, tensor: Input, sizes: Shape, keyword: str) -> Step:
    """The sizes as a sequence, by keyword, or (for a method) one by one."""
    loose = draw.spelling.startswith("Tensor.") and draw.spelling != "Tensor.broadcast_to"
    if loose and sizes and draw.sometimes(0.5):
        return call(tensor, *sizes)
    return spelled(draw, tensor, **{keyword: draw.varied([tuple, list])(sizes)})


def _with_unit_dims(draw: Draw) -> Shape:
    return tuple(1 if size < 16 and draw.chance(0.35) else size for size in draw.shape())


def squeeze(draw: Draw) -> Step:
    tensor = draw.tensor(_with_unit_dims(draw))
    kind = draw.one_of({"one": 4, "all": 2, "several": 3})
    if kind == "all":
        return call(tensor)
    if kind == "one":
        return spelled(draw, tensor, dim=draw.dim(tensor.ndim))
    dims = dim_order(draw, max(tensor.ndim, 1))[: draw.integer(0, tensor.ndim + 1)]
    return spelled(draw, tensor, dim=draw.varied([tuple, list])(dims))


def unsqueeze(draw: Draw) -> Step:
    tensor = draw.tensor(draw.shape())
    return spelled(draw, tensor, dim=draw.dim(tensor.ndim + 1))


def dim_order(draw: Draw, rank: int) -> Shape:
    """Every dim once, from either end; now and then one is repeated or out of range."""
    dims = draw.permutation(range(rank))
    if rank > 1 and draw.breaks():
        dims[0] = dims[1]
    dims = [dim - rank if draw.sometimes(0.3) else dim for dim in dims]
    if rank and draw.breaks(0.04):
        dims[0] = draw.one_of([rank, -rank - 1])
    return tuple(dims)


def expand(draw: Draw) -> Step:
    shape = draw.shape()
    tensor = draw.tensor(tuple(1 if draw.chance(0.4) else size for size in _tail(draw, shape)))
    tensor = draw.tensor(draw.broadcastable(shape)) if draw.terms else tensor
    added = len(shape) - tensor.ndim
    if tensor.ndim and draw.breaks():
        dim = draw.integer(added, len(shape) - 1)
        wrong = draw.one_of([shape[dim] + 1, 1, 0])
        shape = replaced(shape, dim, wrong) if draw.chance(0.7) else shape[added + 1 :]
    if draw.spelling == "Tensor.expand_as":
        return call(tensor, draw.tensor(shape, draw.other_dtype()))
    sizes = tuple(-1 if d >= added and draw.sometimes(0.2) else n for d, n in enumerate(shape))
    if draw.breaks(0.08):
        negative = replaced(sizes, draw.integer(0, max(len(sizes) - 1, 0)), -2)
        sizes = (-1, *sizes) if draw.chance(0.6) else negative
    if prod(shape):
        sizes = draw.or_extreme(sizes, (2**62 + 1, 4, *sizes), (HIGHEST, HIGHEST, *sizes))
    return with_sizes(draw, tensor, sizes, "size")


def _tail(draw: Draw, shape: Shape) -> Shape:
    return shape[draw.integer(0, len(shape)) :] if draw.chance() else shape


def contiguous(draw: Draw) -> Step:
    shape, memory_format = shape_and_format(draw)
    if memory_format == CONTIGUOUS and draw.sometimes(0.7):
        return call(draw.tensor(shape))
    return call(draw.tensor(shape), memory_format=memory_format)


def shape_and_format(draw: Draw) -> tuple[Shape, Constant]:
    """A memory format, and a shape that mostly has the rank it is for."""
    if not draw.chance(0.4):
        return draw.shape(), CONTIGUOUS
    rank = draw.one_of({4: 2, 5: 1})
    shape = draw.shape(least=1) if draw.breaks(0.12) else draw.shape(rank, rank, least=1)
    return shape, CHANNELS_LAST[rank]


def flatten(draw: Draw) -> Step:
    tensor = draw.tensor(draw.shape())
    rank = max(tensor.ndim, 1)
    start, end = sorted((draw.dim(rank), draw.dim(rank)), key=lambda dim: dim % rank)
    if draw.breaks():
        start, end = end, start
    if draw.chance(0.35):
        return draw.varied([call(tensor), call(tensor, start), call(tensor, end_dim=end)])
    return spelled(draw, tensor, start_dim=start, end_dim=end)


def unflatten(draw: Draw) -> Step:
    tensor, dim, length = cut_target(draw)
    sizes = regrouped(draw, (length,))
    if sizes and draw.chance(0.4):
        sizes = replaced(sizes, draw.integer(0, len(sizes) - 1), -1)
    if draw.breaks(0.1):
        sizes = draw.one_of([(length + 1,), (*sizes, 2), (-1, -1), (*sizes, -2), (0, -1), ()])
    return spelled(draw, tensor, dim=dim, sizes=draw.varied([tuple, list])(sizes))
