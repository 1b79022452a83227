"""Cases for sums, products, means and tests of truth."""

import math
from dataclasses import replace
from math import inf
from typing import Any

import numpy as np

from torchconform.reference.core import dtypes
from torchconform.reference.core.case import Case, Input, Step, call
from torchconform.reference.core.fills import Fill, special_values
from torchconform.reference.core.shapes import Shape, dense_strides
from torchconform.strategies.core.arguments import passing
from torchconform.strategies.core.draw import Draw

#: Patterns whose sums are exact in any order, so that one lost term shows.
SUMMABLE = ("small", "constant", "eighths", "sparse", "positive")


def sum(draw: Draw) -> Step | Case:
    input, dim = reducing(draw)
    return _in_either_dialect(draw, input, along(draw, dim) | casting(draw))


def prod(draw: Draw) -> Step | Case:
    shape = draw.shape()
    if draw.chance(0.7):
        dim = draw.dim(len(shape))
        options = along(draw, dim) | casting(draw)
        return passing(draw, factors(draw, shape, dim), ("dim", "keepdim"), options)
    return without_out(draw, call(factors(draw, shape, None), **casting(draw)))


def logsumexp(draw: Draw) -> Step:
    if draw.smooth:  # complex terms can cancel, which leaves the gradient ill-conditioned
        draw.dtype = draw.dtype.real
    input, dim = reducing(draw)
    if not draw.smooth and input.numel() and draw.sometimes(0.35):
        low = draw.varied([-1000, 1000, 86, -110, 9, 708])  # where exp overflows or underflows
        input = replace(input, contents=Fill("between", input.size, low, low + 5))
        input = draw.placing(input, (-inf, 0.0, inf)) if input.dtype.is_inexact else input
    elif not draw.smooth and input.dtype.is_inexact and draw.sometimes(0.1):
        masked = Fill("sparse", input.size).cells(input.size, input.dtype)
        input = replace(input, contents=np.where(masked == 0, -inf, masked))
    dim = tuple(range(max(input.ndim, 1))) if dim is None else dim
    return passing(draw, input, ("dim", "keepdim"), along(draw, dim))


def truth(draw: Draw) -> Step:
    """For any and all. Often a few elements decide the answer."""
    input, dim = reducing(draw)
    if input.numel() and draw.sometimes(0.7):
        filler = int(draw.spelling.endswith("all") != draw.sometimes(0.1))
        input = replace(input, contents=Fill("between", 0, filler, filler + 1))
        zeros = (0, -0.0) if filler and draw.sometimes(0.6) else ()
        input = draw.placing(input, zeros or (*special_values(input.dtype), 256, 2**32))
    options = {} if dim is None else along(draw, dim)
    return passing(draw, input, ("dim", "keepdim"), options)


def mean(draw: Draw) -> Step | Case:
    input, dim = reducing(draw)
    options = along(draw, dim)
    if draw.sometimes(0.25 if input.dtype.is_inexact else 0.85):
        options["dtype"] = draw.varied(dtypes.INEXACT if draw.sometimes(0.95) else dtypes.ALL)
    return _in_either_dialect(draw, input, options)


def without_out(draw: Draw, made: Step) -> Step | Case:
    """For a form that takes no out=."""
    return made if draw.smooth else Case.of(replace(made, function=draw.spelling))


def casting(draw: Draw) -> dict[str, Any]:
    if not draw.sometimes(0.25):
        return {}
    return {"dtype": draw.varied(dtypes.INEXACT if draw.smooth else dtypes.ALL)}


def factors(draw: Draw, shape: Shape, dim: int | None) -> Input:
    """Often lanes of units with a few other numbers, so that even a long product fits."""
    count = math.prod(shape)
    if not (count and (draw.smooth or draw.sometimes(0.7 if count > 15 else 0.25))):
        return draw.tensor(shape)
    units = [1, -1, 1j, -1j] if draw.dtype.is_complex else [1, -1]
    others = [2, -0.5, 1.5] if draw.dtype.is_inexact else [2, 3, -7]
    if not draw.smooth:
        others += [1.1, -0.7] if draw.dtype.is_inexact else [101, draw.dtype.max]
    if draw.sometimes(0.4 if draw.smooth else 0.2):
        others += [0, 0]
    noise = Fill("between", draw.varied(range(50)), 0, 2**30).cells(count, dtypes.int64)
    noise = noise.reshape(shape)
    ranks = noise.argsort(None if dim is None or not shape else dim % len(shape), "stable")
    few = ranks.reshape(shape) < (3 if draw.smooth else draw.varied([3, 1, 8]))
    values = np.where(few, np.take(others, noise % len(others)), np.take(units, noise % len(units)))
    return draw.with_values(values, draw.dtype)


def _in_either_dialect(draw: Draw, input: Input, options: dict[str, Any]) -> Step | Case:
    if input.dtype in (dtypes.float32, dtypes.float64) and draw.sometimes(0.15):
        # Whether the elements are cast before they are added shows only if the cast rounds them.
        input = replace(input, contents=Fill("uniform", input.size))
        options = options | {"dtype": draw.varied([dtypes.float16, dtypes.bfloat16])}
    if "dim" not in options:
        return without_out(draw, call(input, **options))
    if draw.sometimes(0.15):
        numpy_names = {"dim": "axis", "keepdim": draw.varied(["keepdims", "keepdim"])}
        options = {numpy_names.get(name, name): value for name, value in options.items()}
    return passing(draw, input, ("dim", "keepdim"), options)


def along(draw: Draw, dim: Any) -> dict[str, Any]:
    if dim is None and draw.sometimes(0.6):
        return {}
    keepdim = draw.chance(0.4)
    return {"dim": dim, "keepdim": keepdim} if keepdim or draw.sometimes(0.3) else {"dim": dim}


def reducing(draw: Draw, single: float = 0.03) -> tuple[Input, Any]:
    """An input and the dims to reduce, which hold one element as often as `single` says."""
    if not draw.smooth and draw.sometimes(0.1):
        return _unmergeable(draw)
    shape = draw.shape()
    dim = some_dims(draw, shape)
    if shape and draw.sometimes(single):
        dim = draw.varied(range(-len(shape), len(shape)))
        shape = tuple(1 if d == dim % len(shape) else n for d, n in enumerate(shape))
    return addends(draw, shape), dim


def addends(draw: Draw, shape: Shape) -> Input:
    long = max(shape, default=0) > 15 and not draw.smooth
    return draw.tensor(shape, values=SUMMABLE if long and draw.sometimes(0.5) else None)


def some_dims(draw: Draw, shape: Shape) -> Any:
    kind = draw.one_of({"one": 5, "all": 2.5, "several": 4})
    if kind != "several":
        return draw.dim(len(shape)) if kind == "one" else None
    rank = max(len(shape), 1)
    dims = draw.permutation(range(rank))[: draw.integer(1, rank)]
    if draw.breaks(0.08):
        dims.append(draw.one_of([dims[0], rank]))
    dims = [dim - rank if dim < rank and draw.sometimes(0.4) else dim for dim in dims]
    return draw.varied([tuple, list])(dims if draw.sometimes(0.96) else [])


def _unmergeable(draw: Draw) -> tuple[Input, tuple[int, ...]]:
    """A corner of a block, so that no two dims make one run of memory. One dim is long."""
    sizes = [draw.varied([300, 1024, 70, 2100]), draw.varied([2, 3, 17]), 2]
    sizes += [2] * draw.varied([0, 1])
    turn, kept = draw.varied(range(len(sizes))), draw.varied(range(1, len(sizes) + 1))
    strides = dense_strides(tuple(size + 1 for size in sizes[turn:] + sizes[:turn]))
    strides = strides[-turn:] + strides[:-turn]
    block = draw.tensor((), values=SUMMABLE)
    span = max(stride * size for stride, size in zip(strides, sizes))
    input = replace(block, shape=tuple(sizes), strides=strides, offset=0, size=span)
    return input, tuple(dim for dim in range(len(sizes)) if dim != kept)
