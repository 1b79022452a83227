"""Cases for sums, means and norms."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile
from math import inf
from typing import Any

from torchconform.reference.core import dtypes
from torchconform.reference.core.case import Call, Case, Input, call, step
from torchconform.reference.core.shapes import Shape, dense_strides
from torchconform.strategies.core.draw import Draw

#: Patterns whose sums are exact in any order, so that one lost term shows.
SUMMABLE = ("small", "constant", "eighths", "sparse", "positive")

_ORDERS = {2: 4, 1: 4, inf: 3, -inf: 1.5, 0: 1.5, 3: 1.5, 0.5: 1, 2.5: 1, -1: 1, -2: 0.5, 20: 1.5}


def sum(draw: Draw) -> Call | Case:
    input, dim = _reducing(draw)
    options = _along(draw, dim)
    if draw.sometimes(0.25):
        options["dtype"] = draw.varied(dtypes.INEXACT if draw.smooth else dtypes.ALL)
    return _in_either_dialect(draw, input, options)


def mean(draw: Draw) -> Call | Case:
    input, dim = _reducing(draw)
    options = _along(draw, dim)
    if draw.sometimes(0.25 if input.dtype.is_inexact else 0.85):
        options["dtype"] = draw.varied(dtypes.INEXACT if draw.sometimes(0.95) else dtypes.ALL)
    return _in_either_dialect(draw, input, options)


def norm(draw: Draw) -> Call:
    if draw.breaks(0.03):
        draw.dtype = draw.varied((*dtypes.INTEGERS, dtypes.bool_))
    input, dim = _reducing(draw, single=0.15)
    name = "ord" if draw.spelling.endswith("vector_norm") else "p"
    options = _along(draw, dim)
    if name == "p" and draw.sometimes(0.1):
        options[name] = draw.varied(["fro", None])
    elif draw.sometimes(0.88):
        order = draw.varied(_ORDERS)
        # The powers in a derivative need not fit the dtype, least of all half precision.
        if draw.smooth and (order == 20 or (-inf < order < 1 and input.dtype.eps > 1e-4)):
            order = 3
        options[name] = float(order) if draw.sometimes(0.3) else order
    if draw.sometimes(0.2):
        wider = dtypes.COMPLEX if input.dtype.is_complex else (dtypes.float64, dtypes.float32)
        options["dtype"] = draw.varied(dtypes.ALL if draw.sometimes(0.2) else (*wider, input.dtype))
    return passing(draw, input, (name, "dim", "keepdim"), options)


def passing(draw: Draw, input: Input, positions: Sequence[str], options: dict[str, Any]) -> Call:
    """A call that gives the first few options by position, and the rest by keyword."""
    leading = list(takewhile(options.__contains__, positions))
    if draw.sometimes(0.5):
        leading = leading[: draw.varied(range(len(leading) + 1))]
    keywords = {name: value for name, value in options.items() if name not in leading}
    return call(input, *(options[name] for name in leading), **keywords)


def _in_either_dialect(draw: Draw, input: Input, options: dict[str, Any]) -> Call | Case:
    if "dim" not in options and not draw.smooth:  # the form without a dim takes no out=
        return Case.of(step(draw.spelling, input, **options))
    if draw.sometimes(0.15):
        numpy_names = {"dim": "axis", "keepdim": draw.varied(["keepdims", "keepdim"])}
        options = {numpy_names.get(name, name): value for name, value in options.items()}
    return passing(draw, input, ("dim", "keepdim"), options)


def _along(draw: Draw, dim: Any) -> dict[str, Any]:
    if dim is None and draw.sometimes(0.6):
        return {}
    keepdim = draw.chance(0.4)
    return {"dim": dim, "keepdim": keepdim} if keepdim or draw.sometimes(0.3) else {"dim": dim}


def _reducing(draw: Draw, single: float = 0.03) -> tuple[Input, Any]:
    """An input and the dims to reduce, which hold one element as often as `single` says."""
    if not draw.smooth and draw.sometimes(0.1):
        return _unmergeable(draw)
    shape = draw.shape()
    dim = _dims(draw, shape)
    if shape and draw.sometimes(single):
        dim = draw.varied(range(-len(shape), len(shape)))
        shape = tuple(1 if d == dim % len(shape) else n for d, n in enumerate(shape))
    long = max(shape, default=0) > 15 and not draw.smooth
    return draw.tensor(shape, values=SUMMABLE if long and draw.sometimes(0.5) else None), dim


def _dims(draw: Draw, shape: Shape) -> Any:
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
