"""Cases for reading and writing along one dim by an index tensor."""

from dataclasses import replace
from math import prod

import numpy as np

from torchconform.reference.core import dtypes
from torchconform.reference.core.case import Input, Step
from torchconform.reference.core.dtypes import Array, DType
from torchconform.reference.core.fills import Fill
from torchconform.reference.core.shapes import Shape, dense_strides, replaced
from torchconform.strategies.core.arguments import spelled
from torchconform.strategies.core.draw import LARGE, WRAPS_TO_ZERO, Draw

_BAD_INDEX_DTYPES = (dtypes.float32, dtypes.int16, dtypes.uint8, dtypes.bool_, dtypes.int8)
EXACT_VALUES: tuple[str, ...] = ("small", "sparse", "constant")


def index_select(draw: Draw) -> Step:
    shape = draw.slots()
    dim = draw.dim(len(shape))
    input = draw.tensor(shape)
    index = index_vector(draw, shape, dim, narrow=0.3, distinct=draw.sometimes(0.25))
    return spelled(draw, input, dim=dim, index=index)


def gather(draw: Draw) -> Step:
    input, dim, index = _indexed(draw, distinct=draw.sometimes(0.25))
    options = {}
    if draw.sometimes(0.15):
        options["sparse_grad"] = not draw.smooth and draw.sometimes(0.5)
    return spelled(draw, input, dim=dim, index=index, keywords=options)


def take(draw: Draw) -> Step:
    input = draw.tensor(draw.slots())
    return spelled(draw, input, index=_flat_index(draw, input))


def take_along_dim(draw: Draw) -> Step:
    if draw.chance(0.2):
        input = draw.tensor(draw.slots())
        dims = draw.varied([{}, {"dim": None}])
        return spelled(draw, input, indices=_flat_index(draw, input), **dims)
    if draw.sometimes(0.12):
        input, dim, index = _rows(draw, distinct=False, values=None, narrow=0.01)
        return spelled(draw, input, indices=index, dim=dim)
    input, dim, index = _indexed(draw, distinct=draw.sometimes(0.25), narrow=0.01)
    along = dim % max(input.ndim, 1)
    if draw.chance(0.25):  # the input is the one to broadcast
        shape = [n if d == along or draw.sometimes(0.4) else 1 for d, n in enumerate(input.shape)]
        input = draw.tensor(tuple(shape))
    return spelled(draw, input, indices=signed(draw, index, split_at(input.shape, dim)[1]), dim=dim)


def scatter(draw: Draw) -> Step:
    by_value = draw.chance(0.35)
    reduces = not draw.smooth and draw.sometimes(0.2)  # which has no derivative
    options = {"reduce": draw.varied(["add", "multiply"])} if reduces else {}
    if draw.breaks(0.01):
        options = {"reduce": "divide"}
    distinct = (draw.smooth and not by_value) or draw.sometimes(0.4)
    input, dim, index = _indexed(draw, distinct=distinct)
    if by_value:
        value = draw.scalar(draw.other_dtype(0.0 if draw.smooth else 0.2), awkward=0.3)
        return spelled(draw, input, dim=dim, index=index, value=value, keywords=options)
    src = _src(draw, input, index)
    return spelled(draw, input, dim=dim, index=index, src=src, keywords=options)


def scatter_add(draw: Draw) -> Step:
    values = EXACT_VALUES if draw.sometimes(0.35) else None
    input, dim, index = _indexed(draw, distinct=draw.sometimes(0.2), values=values)
    return spelled(draw, input, dim=dim, index=index, src=_src(draw, input, index, values))


def scatter_reduce(draw: Draw) -> Step:
    reduce = draw.varied({"sum": 2, "prod": 2, "mean": 3, "amax": 2, "amin": 2})
    values = EXACT_VALUES if draw.sometimes(0.35) else None
    if draw.sometimes(0.3 if reduce == "mean" else 0.08):
        values = draw.varied([("sparse",), ("sparse", "small"), values])
        input, dim, index = _crowded(draw, values)
    else:
        input, dim, index = _indexed(draw, distinct=draw.sometimes(0.2), values=values)
    src = _src(draw, input, index, values)
    options = draw.optional(include_self=not draw.sometimes(0.7))
    reduce = "median" if draw.breaks(0.01) else reduce
    return spelled(draw, input, dim=dim, index=index, src=src, reduce=reduce, keywords=options)


def index_vector(draw: Draw, shape: Shape, dim: int, *, narrow: float, distinct: bool) -> Input:
    """Numbers of slices along `dim`. `narrow` is how often they are int32."""
    lanes, size = split_at(shape, dim)
    count = _count(draw, prod(lanes), size) if shape or draw.breaks(0.2) else 1
    block: Shape = (min(count, size) if distinct and shape and size else count,)
    if draw.breaks(0.03):
        block = draw.one_of([(*block, 1), (1, *block)])
    elif draw.chance(0.07):
        block = ()
    return _index(draw, block, 0, size, _index_dtype(draw, narrow), distinct=distinct)


def signed(draw: Draw, index: Input, size: int) -> Input:
    """Now and then, with the odd indices counted from the end."""
    if index.dtype is not dtypes.int64 or not draw.sometimes(0.2):
        return index
    return replace(index, contents=index.cells - size * (index.cells % 2))


def split_at(shape: Shape, dim: int) -> tuple[Shape, int]:
    """The sizes off `dim`, and the size along it."""
    shape = shape or (1,)
    return replaced(shape, dim % len(shape)), shape[dim % len(shape)]


def _count(draw: Draw, lanes: int, size: int) -> int:
    """How many indices each lane gets."""
    if draw.terms:
        return draw.terms if lanes < 20 else 2
    if not size and not draw.breaks(0.2):
        return 0
    count = size if draw.chance(0.25) else draw.size()
    longer = draw.varied({count: 14, 1: 1.5})
    if draw.sometimes(0.25):
        large = LARGE // max(lanes, 1) + 3 if not draw.smooth else 16
        longer = draw.varied({16: 1, 19: 2, 67: 2, 130: 1, 300: 2, 700: 1, large: 1.5})
    return longer if size and longer * lanes <= 2 * LARGE else count


def _indexed(
    draw: Draw, *, distinct: bool, values: tuple[str, ...] | None = None, narrow: float = 0.12
) -> tuple[Input, int, Input]:
    """An input, a dim and an index, as gather and scatter take them.

    `narrow` is how often the index is int32.
    """
    shape = draw.slots()
    dim = draw.dim(len(shape))
    if shape and draw.sometimes(0.14):
        return _rows(draw, distinct=distinct, values=values, narrow=narrow)
    lanes, size = split_at(shape, dim)
    along = dim % (len(lanes) + 1)
    if draw.chance(0.3):
        lanes = tuple(draw.one_of([n, min(n, 1), max(n - 1, min(n, 1))]) for n in lanes)
    count = _count(draw, prod(lanes), size)
    if distinct and size:
        count = min(count, size)
    block = (*lanes[:along], count, *lanes[along:])
    if draw.breaks(0.03):
        block = block[1:] if len(block) > 1 and draw.chance() else (*block, 1)
    elif lanes and draw.breaks(0.04):
        other = draw.one_of([d for d in range(len(shape)) if d != along])
        block = replaced(block, other, shape[other] + 1)
    elif len(block) == 1 and (draw.smooth or draw.chance(0.75 if not shape else 0.9)):
        block = block[: len(shape)]
    elif len(block) == 1 and shape:
        block = ()
    input = draw.tensor(shape, values=values)
    return (
        input,
        dim,
        _index(draw, block, along, size, _index_dtype(draw, narrow), distinct=distinct),
    )


def _rows(
    draw: Draw, *, distinct: bool, values: tuple[str, ...] | None, narrow: float
) -> tuple[Input, int, Input]:
    """Whole rows of a contiguous matrix, for which torch has kernels of their own."""
    size, width = draw.varied([3, 2, 9, 40]), draw.varied([16, 4, 21, 130])
    input, dtype = draw.tensor((size, width), values=values), _index_dtype(draw, 1.25 * narrow)
    if not draw.sometimes(0.2):
        input = Input.of(input.values, input.dtype)
    if draw.sometimes(0.45):  # a transposed column, whose strides look like an expanded one's
        row = draw.indices((1, width), 0, size, dtype)
        return input, 0, replace(Input.of(row.values, dtype), strides=(1, 1))
    count = size if distinct else _count(draw, width, size)
    column = draw.indices((count,), 0, size, dtype, distinct)
    return input, 0, replace(column, shape=(count, width), strides=(*column.strides, 0))


def _crowded(draw: Draw, values: tuple[str, ...] | None) -> tuple[Input, int, Input]:
    """More values for one slot than a narrow dtype can count."""
    size, width = draw.varied([1, 2, 3]), draw.varied([(), (2,), (16,)])
    count = size * draw.varied({130: 2, 200: 2, 260: 2, 300: 2, 2100: 0.5})
    input = draw.tensor((size, *width), values=values)
    return input, 0, _index(draw, (count, *width), 0, size, dtypes.int64, distinct=False)


def _flat_index(draw: Draw, input: Input) -> Input:
    """Of any shape, into the flattened input."""
    block, size = draw.shape(), input.numel()
    if not size and not draw.breaks(0.3):
        block = (*block[1:], 0)
    dtype, distinct = _index_dtype(draw, 0.01), draw.sometimes(0.2)
    return signed(draw, _index(draw, block, 0, size, dtype, distinct=distinct), size)


def _index_dtype(draw: Draw, narrow: float) -> DType:
    if draw.breaks(0.03):
        return draw.varied(_BAD_INDEX_DTYPES)
    return dtypes.int32 if draw.sometimes(narrow) else dtypes.int64


def _index(
    draw: Draw, block: Shape, along: int, size: int, dtype: DType, *, distinct: bool
) -> Input:
    """Indices below `size`; if `distinct`, none twice in a lane that has room for them all."""
    if prod(block) and draw.breaks(0.06):
        wraps_to_zero = WRAPS_TO_ZERO if dtype is dtypes.int64 else size
        outside = [size, -1, size + 1, -size, -size - 1, wraps_to_zero]
        return draw.placing(draw.indices(block, 0, size, dtype), outside)
    if along >= len(block) or not (size and prod(block)):
        return draw.indices(block, 0, size, dtype)
    if len(block) > 1 and draw.sometimes(0.2):  # one lane, expanded to all
        lane = draw.indices((block[along],), 0, size, dtype, distinct)
        strides = replaced((0,) * len(block), along, *lane.strides)
        return replace(lane, shape=block, strides=strides)
    if distinct:
        index = draw.with_values(_distinct(draw, block, along, size), dtype)
    else:
        low, high = draw.varied({(0, size): 8, (size - 1, size): 1, (0, min(size, 2)): 1})
        index = draw.indices(block, low, high, dtype)
    if 1 in block and draw.sometimes(0.3):  # as a transposed column has
        unit = tuple(1 if n == 1 else stride for n, stride in zip(block, dense_strides(block)))
        return replace(Input.of(index.values, dtype), strides=unit)
    return index


def _distinct(draw: Draw, block: Shape, along: int, size: int) -> Array:
    """Each lane reads one order of the slots, from a start of its own."""
    seed = draw.varied(range(50))
    shuffled = Fill("distinct", seed, 0, size).cells(size, dtypes.int64)
    order = draw.varied([shuffled, shuffled, np.arange(size), np.arange(size)[::-1]])
    lanes = replaced(block, along, 1)
    starts = Fill("between", seed, 0, size).cells(prod(lanes), dtypes.int64).reshape(lanes)
    steps = np.indices(block, sparse=True)[along]
    return np.asarray(order[(starts * draw.varied({1: 3, 0: 1}) + steps) % size])


def _src(draw: Draw, input: Input, index: Input, values: tuple[str, ...] | None = None) -> Input:
    shape, dtype = index.shape, input.dtype
    if shape == input.shape and not draw.in_place and draw.sometimes(0.1):
        return input
    if draw.breaks(0.03):
        dtype = draw.varied([other for other in dtypes.ALL if other is not dtype])
    elif draw.breaks(0.02):
        shape = shape[1:] if len(shape) > 1 and draw.chance() else (*shape, 1)
    elif shape and draw.breaks(0.04):
        dim = draw.integer(0, len(shape) - 1)
        shape = replaced(shape, dim, max(0, draw.one_of([shape[dim] - 1, 1])))
    elif not draw.smooth and index.numel() < LARGE and draw.chance(0.3):  # it has no backward
        shape = tuple(size + draw.varied([1, 0]) for size in shape)
    src = draw.tensor(shape, dtype, values=values)
    by_rows = index.ndim == 2 and index.strides[0] == 1  # those kernels need it contiguous
    return Input.of(src.values, dtype) if by_rows and not draw.sometimes(0.3) else src
