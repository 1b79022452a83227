"""Cases for copies and writes."""

from dataclasses import replace
from typing import Any

from torchconform.reference.core import dtypes
from torchconform.reference.core.case import Case, Input, Step, call, step
from torchconform.reference.core.dtypes import DType
from torchconform.reference.core.fills import special_values
from torchconform.reference.core.formats import CHANNELS_LAST, CONTIGUOUS, PRESERVE
from torchconform.reference.core.shapes import Shape, dense_strides
from torchconform.strategies.core.draw import Draw


def anywhere(draw: Draw, tensor: Input, on_host: float = 0.15) -> Input:
    """The tensor on the device under test, or on the host."""
    return replace(tensor, place="cpu") if draw.sometimes(on_host) else tensor


def shape_and_format(draw: Draw, probability: float) -> tuple[Shape, dict[str, Any]]:
    """A shape, and with this probability a `memory_format=` for it."""
    if not draw.chance(probability):
        return draw.shape(), {}
    if draw.breaks(0.08):
        return draw.shape(), {"memory_format": draw.one_of(list(CHANNELS_LAST.values()))}
    shape = draw.shape(min_rank=4, least=draw.one_of([2, 0])) if draw.chance(0.6) else draw.shape()
    formats = {CONTIGUOUS: 2, PRESERVE: 1}
    if len(shape) in CHANNELS_LAST:
        formats[CHANNELS_LAST[len(shape)]] = 4
    return shape, {"memory_format": draw.one_of(formats)}


def cast_source(draw: Draw, shape: Shape, dtype: DType, target: DType) -> Input:
    """A tensor to cast to `target`, often with values that this makes hard."""
    if draw.smooth or dtype is target or not draw.sometimes(0.5):
        tensor = draw.tensor(shape, dtype)
    else:
        patterns = ("near-ties",) if target.eps > dtype.eps else ("uniform", "bits")
        tensor = draw.tensor(
            shape, dtype, values=("float8-ties",) if target.is_float8 else patterns
        )
        if tensor.numel() and draw.sometimes(0.5):
            edges = [x for x in special_values(target.real) if dtype.holds(x)]
            tensor = draw.placing(tensor, edges)
    lazily_negated = dtype in (dtypes.float32, dtypes.float64) and draw.sometimes(0.3)
    return replace(tensor, neg=True) if lazily_negated else tensor


def cast_partner(draw: Draw, probability: float) -> DType:
    """With this probability, any dtype. Casts between floats have fast paths, so they get more."""
    if draw.dtype.is_shell and draw.sometimes(probability):
        return draw.varied(draw.varied({dtypes.FLOATS: 5, dtypes.ALL: 3, dtypes.SHELL: 1}))
    if draw.dtype.is_floating_point and draw.sometimes(0.5):
        return draw.varied((dtypes.float32, *dtypes.FLOATS))
    return draw.other_dtype(probability, dtypes.INEXACT if draw.smooth else dtypes.ALL)


def clone(draw: Draw) -> Step:
    shape, options = shape_and_format(draw, 0.45)
    return call(anywhere(draw, draw.tensor(shape)), **options)


def detach(draw: Draw) -> Case:
    """Also `data` and `detach_`. A write to either side shows whose version counter moves."""
    writes = draw.chance(0.4)
    source: Input | Step = draw.tracking(draw.tensor(draw.shape(), writable=writes), 0.6)
    if draw.chance(0.35):
        source = step("Tensor.clone", source)
    if draw.chance(0.15):
        source = step("Tensor.unsqueeze", source, 0)
    detached = step(draw.spelling, source)
    if not writes:
        return Case.of(detached)
    if draw.chance():
        return Case.of(step("Tensor.fill_", detached, 1))
    return Case.of(detached, replace(step("Tensor.fill_", source, 1), no_grad=True))


def copy_(draw: Draw) -> Step | Case:
    shape = draw.shape()
    target = anywhere(draw, draw.tensor(shape))
    if not draw.smooth and draw.sometimes(0.04):
        return call(target, target)
    if not draw.smooth and draw.chance(0.08):
        return _copy_within(draw)
    source_shape = (2, *shape) if draw.breaks(0.02) else draw.broadcastable(shape)
    source = anywhere(draw, cast_source(draw, source_shape, cast_partner(draw, 0.6), target.dtype))
    if draw.sometimes(0.35):  # the fast paths need both sides contiguous
        target, source = _contiguous(target), _contiguous(source)
    flag = draw.sometimes(0.5)
    if draw.sometimes(0.1):
        return _writing(draw, target, source, flag)
    return _writing(draw, target, source, **({"non_blocking": flag} if draw.sometimes(0.1) else {}))


def _contiguous(tensor: Input) -> Input:
    size = max(tensor.size, tensor.offset + tensor.numel())
    return replace(tensor, strides=dense_strides(tensor.shape), size=size)


def _copy_within(draw: Draw) -> Case:
    """From one slice of a tensor to another, or to the same."""
    whole = draw.tensor(draw.shape(min_rank=1, least=2), writable=True)
    leading = (slice(None),) * draw.integer(0, whole.ndim - 1)
    target, source = (
        step("operator.getitem", whole, (*leading, draw.one_of(k))) for k in ([0, 1], [1, 0])
    )
    return Case.of(step("Tensor.copy_", target, source))


def fill_(draw: Draw) -> Step | Case:
    target = draw.tensor(draw.shape())
    dtype = cast_partner(draw, 0.35)
    if not draw.chance(0.6 if draw.smooth else 0.3):
        value = draw.scalar(dtype, awkward=0.45)
    else:
        shape = draw.one_of([(1,), (2,), (1, 1), (0,)]) if draw.breaks(0.1) else ()
        value = anywhere(draw, cast_source(draw, shape, dtype, target.dtype))
    if draw.sometimes(0.15):
        return _writing(draw, target, value=value)
    return _writing(draw, target, value)


def zero_(draw: Draw) -> Step | Case:
    return _writing(draw, draw.tensor(draw.shape()))


def _writing(draw: Draw, target: Input, *args: Any, **kwargs: Any) -> Step | Case:
    """The write; now and then to a leaf that requires grad, which only `no_grad` allows."""
    if draw.smooth or not draw.sometimes(0.12):
        return call(target, *args, **kwargs)
    write = Step(draw.spelling, (target, *args), kwargs, no_grad=draw.sometimes(0.5))
    return Case.of(write).with_inputs(lambda tensor: draw.tracking(tensor, 0.6))
