"""Cases for tensors from sizes, numbers and nested lists."""

from dataclasses import replace
from math import inf, nan
from typing import Any

import numpy as np

from torchconform.reference.core import dtypes
from torchconform.reference.core.case import DEVICE, Case, Input, Step, call, mapped, step
from torchconform.reference.core.dtypes import DType
from torchconform.reference.core.fills import special_values
from torchconform.reference.core.formats import PRESERVE
from torchconform.reference.core.shapes import Shape, replaced
from torchconform.strategies.copying import anywhere, cast_source, shape_and_format
from torchconform.strategies.core.draw import HIGHEST, LARGE, LOWEST, Draw

_COUNTS = {5: 3, 1: 2, 0: 1.5, 2: 2, 3: 2, 9: 2, 17: 2, 37: 2, 100: 2, 129: 1, 1000: 1}
#: Short ranges whose ends, step or span are at the limits of int64.
_FAR_RANGES = (
    (0, 5, HIGHEST), (5, 0, LOWEST), (HIGHEST - 3, HIGHEST, 1), (LOWEST + 3, LOWEST, -2),
    (0, 2**62 + 1, 2**62), (0, HIGHEST, 2**62), (-(2**62), 2**62 + 1, 2**62),
    (LOWEST, HIGHEST, 2**62), (LOWEST, 0, 2**61),
)  # fmt: skip


def options(draw: Draw, typed: float = 0.75) -> dict[str, Any]:
    """The keywords that every constructor takes. `dtype=` is there with probability `typed`."""
    chosen: dict[str, Any] = {"dtype": draw.dtype} if draw.sometimes(typed) else {}
    if not draw.sometimes(0.2):
        chosen["device"] = DEVICE
    if draw.sometimes(0.25 if draw.dtype.is_inexact else 0.08):
        chosen["requires_grad"] = not draw.sometimes(0.25)
    return chosen


def _creation(draw: Draw, *args: Any, **kwargs: Any) -> Step | Case:
    """The call; as a finished case if it has an option that would apply to an `out=` too."""
    if {"requires_grad", "memory_format"} & kwargs.keys():
        return Case.of(step(draw.spelling, *args, **kwargs))
    return call(*args, **kwargs)


def perhaps_negative(draw: Draw, shape: Shape) -> Shape:
    if shape and draw.breaks():
        return replaced(shape, draw.integer(0, len(shape) - 1), draw.varied([-1, -2]))
    return shape


def sized(draw: Draw, shape: Shape) -> Step:
    """The sizes one by one, as a tuple, as a list or by keyword."""
    shape = perhaps_negative(draw, shape)
    spelt = [call(shape), call(list(shape)), call(size=shape)]
    return draw.varied([call(*shape), *spelt] if shape else spelt)


def constant(draw: Draw) -> Step | Case:
    """For `zeros` and `ones`."""
    sizes = sized(draw, draw.shape())
    return _creation(draw, *sizes.args, **sizes.kwargs, **options(draw))


def empty(draw: Draw) -> Step | Case:
    shape, layout = shape_and_format(draw, 0.35)
    if layout and layout["memory_format"] != PRESERVE:
        return _creation(draw, shape, **layout, **options(draw))
    return constant(draw)


def full(draw: Draw) -> Step | Case:
    size = draw.varied([tuple, list])(perhaps_negative(draw, draw.shape()))
    value = draw.scalar(draw.other_dtype(), awkward=0.4)
    if draw.sometimes(0.2):
        return _creation(draw, size, fill_value=value, **options(draw, 0.6))
    return _creation(draw, size, value, **options(draw, 0.6))


def eye(draw: Draw) -> Step | Case:
    shape = draw.shape(2, 2, large=False)
    if draw.chance(0.3):
        shape = (min(max(shape), 200),)
    return _creation(draw, *perhaps_negative(draw, shape), **options(draw))


def _count(draw: Draw) -> int:
    return LARGE + draw.integer(1, 40) if draw.sometimes(0.04) else draw.one_of(_COUNTS)


def arange(draw: Draw) -> Step | Case:
    fractional = draw.sometimes(0.6 if draw.dtype.is_inexact else 0.3)
    starts: list[float] = [0, 1, -3, 10, -40, *([0.5, -1.25, 0.1, 2.0] if fractional else [])]
    if draw.dtype is dtypes.int64 and not fractional:
        starts += [2**31 - 2, 2**53 + 1, -(2**62)]
    steps: list[float] = [1, -1, 2, -3, 7, *([0.5, 0.25, -0.25, 1.5, 0.1, -0.3] * fractional)]
    form = draw.one_of({"all": 5, "no step": 2, "end": 2, "keywords": 1})
    start = 0 if form == "end" else draw.varied(starts)
    stride = 1 if form in ("end", "no step") else draw.varied(steps)
    count = _count(draw)
    short = stride * draw.varied([0.5, 0, 0.75]) if fractional else int(stride / 2)
    end = start + count * stride - (short if count else 0)
    if draw.breaks(0.08):
        start, end, stride = draw.one_of(
            [(start, end, 0), (0, count + 1, -1), (count + 1, 0, 2), (0, inf, 1), (nan, 1, 1)]
        )
        form = "all"
    if draw.dtype is dtypes.int64 and form in ("all", "keywords"):
        start, end, stride = draw.or_extreme((start, end, stride), *_FAR_RANGES)
    if form == "keywords":
        return _creation(draw, start=start, end=end, step=stride, **options(draw))
    args = {"end": (end,), "no step": (start, end), "all": (start, end, stride)}[form]
    return _creation(draw, *args, **options(draw))


def linspace(draw: Draw) -> Step | Case:
    ends: list[Any] = [0, 1, 10, 64, 100, 7]
    if draw.dtype.min < 0:
        ends += [-1, -8, -100]
    if draw.dtype.is_inexact:
        ends += [0.5, 0.1, -2.5, 1e-3, 1000.0, np.pi]
    if draw.sometimes(0.15):
        ends = [0, 1, *(end for end in special_values(draw.dtype.real) if 100 < abs(end) < inf)]
    if draw.dtype.is_complex or draw.breaks(0.03):
        ends = [1 + 2j, -0.5j, 3 - 1j] * 3 + ends
    start, end = draw.varied(ends), draw.varied(ends[1:] + ends[:1])
    steps = -1 if draw.breaks(0.04) else _count(draw)
    if draw.sometimes(0.3):
        return _creation(draw, start, end, steps=steps, **options(draw))
    return _creation(draw, start, end, steps, **options(draw))


def tensor(draw: Draw) -> Step:
    kind = draw.one_of({"python": 5, "numpy": 3, "mixed": 2, "ndarray": 3, "tensor": 3, "rows": 2})
    chosen = options(draw, 0.45)
    source = draw.other_dtype(0.5)
    if kind == "tensor":
        data = cast_source(draw, draw.shape(), source, draw.dtype)
        return call(anywhere(draw, draw.tracking(data)), **chosen)
    if kind == "ndarray":
        return call(ndarray(draw, draw.shape(), source), **chosen)
    if "dtype" in chosen and (source.is_complex or draw.dtype.is_integer):
        source = draw.dtype  # what a list's numbers don't fit is left open
    if kind == "rows":
        shape = tuple(draw.size(1) for _ in range(draw.integer(0, 2)))
        shapes = [shape] * draw.integer(1, 3)
        if draw.breaks(0.2):
            other = draw.one_of([(*shape, 1), (*shape, 2), (1, *shape), (*shape[:-1], 6)])
            shapes.insert(draw.integer(0, len(shapes)), other)
        return call([_row(draw, each, source) for each in shapes], **chosen)
    if kind == "mixed":
        among = [source] if "dtype" in chosen else dtypes.ALL
        scalars = [_scalar(draw, draw.varied(among)) for _ in range(draw.integer(2, 4))]
        return call(scalars, **chosen)
    data = nested(draw, source)
    return call(mapped(data, numpy_type(source)) if kind == "numpy" else data, **chosen)


def _row(draw: Draw, shape: Shape, dtype: DType) -> Input:
    if shape:
        return ndarray(draw, shape, dtype, backward=0)
    return replace(draw.tensor((), dtype), place="cpu")


def _scalar(draw: Draw, dtype: DType) -> Any:
    number = dtype.round(draw.scalar(dtype, awkward=0)).item()
    return numpy_type(dtype)(number) if draw.sometimes(0.4) else number


def numpy_type(dtype: DType) -> Any:
    return dtype.numpy.type if dtype.is_in_numpy else np.float32


def nested(draw: Draw, dtype: DType) -> Any:
    """Lists or tuples of Python numbers; now and then ragged."""
    shape = tuple(min(size, 130) for size in draw.shape(max_rank=3, large=False))
    data = draw.tensor(shape, dtype).values.tolist()
    if len(shape) > 1 and shape[0] > 1 and draw.breaks(0.2):
        row = draw.integer(0, shape[0] - 1)
        data[row] = draw.one_of([data[row][1:], [*data[row], *data[row][:1]] or [1], 1])
    return tuple(data) if shape and draw.sometimes(0.2) else data


def legacy(draw: Draw) -> Step:
    if draw.breaks():
        return call([1.0], dtype=draw.dtype)
    if draw.chance(0.35):
        return call(*perhaps_negative(draw, draw.shape()))
    data = nested(draw, draw.dtype)
    return call(data if isinstance(data, list | tuple) else [data])


def ndarray(
    draw: Draw, shape: Shape, dtype: DType, *, backward: float = 0.08, writable: bool = False
) -> Input:
    """An ndarray in any layout. With probability `backward`, one dim has a negative stride."""
    dtype = dtype if dtype.is_in_numpy else dtypes.float32
    array = draw.tensor(shape, dtype, writable=writable)
    array = replace(array, place="numpy", conj=False, neg=False)
    if not (shape and array.numel() and backward and draw.breaks(backward)):
        return array
    dim = draw.integer(0, len(shape) - 1)
    stride = array.strides[dim]
    offset = array.offset + (shape[dim] - 1) * stride
    return replace(array, strides=replaced(array.strides, dim, -stride), offset=offset)
