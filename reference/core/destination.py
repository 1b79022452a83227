"""What holds for every write: in-place spellings and `out=`."""

from collections.abc import Sequence

import numpy as np

from torchconform.reference.core.accuracy import accumulator, finite_size, ulps, unspecified_where
from torchconform.reference.core.dtypes import Array, DType, float32
from torchconform.reference.core.outcomes import may_refuse_if, require, unspecified_if
from torchconform.reference.core.promotion import can_cast
from torchconform.reference.core.shapes import dense_strides
from torchconform.reference.core.tensor import Tensor


def check_overlap(target: Tensor, sources: Sequence[Tensor], rule: str, elementwise: bool) -> None:
    """Torch refuses some overlaps and misses others, and documents neither as safe."""
    expanded = any(size > 1 and not stride for size, stride in zip(target.shape, target.strides))
    may_refuse_if(expanded)
    onto_itself = any(source.storage is target.storage for source in sources)  # may be a no-op
    require(onto_itself or not (elementwise and expanded and target.numel()), rule)
    unspecified_if(target.overlaps_itself(), "a write to elements that share memory")
    for source in sources:
        if source.storage is target.storage:
            aligned = elementwise and np.array_equal(source.positions, target.positions)
            may_refuse_if(not (aligned and source.strides == target.strides))
            shared = np.isin(source.positions, target.positions).any()
            bits_agree = (source.conj, source.neg) == (target.conj, target.neg)
            unspecified_if(shared and not (aligned and bits_agree), "a source that is overwritten")


def deliver(result: Tensor, target: Tensor, rule: str, elementwise: bool) -> Tensor:
    """Write a pure function's result to the tensor that the caller named.

    By the note on out=, that is the same as copying it there. Which operations take another
    dtype is not listed.
    """
    if elementwise:
        require(can_cast(result.dtype, target.dtype), rule)
    elif result.dtype is not target.dtype:
        is_safe = rule == "out" and can_cast(result.dtype, target.dtype) and not result.promise
        unspecified_if(not is_safe, "a destination of another dtype")
    may_refuse_if(rule == "out" and result.dtype is not target.dtype)
    if rule == "out" and target.shape != result.shape:
        unspecified_if(target.numel(), "resizing an out= that has elements is deprecated")
        _resize(target, result)
    require(target.shape == result.shape, rule)
    values, slack = result.values, result.slack
    if result.dtype is not target.dtype:
        values, slack = _converted(result, target.dtype)
    target.promise, target.promise_aspect = result.promise, result.promise_aspect
    return target.write(values, slack)


def _converted(result: Tensor, dtype: DType) -> tuple[Array, Array | None]:
    """The values and slack of a result on its way to a destination of another dtype."""
    values, slack = result.values, result.slack
    if slack is not None and result.dtype.is_inexact:
        slack = slack + ulps(finite_size(values), result.dtype, 1)  # it may be rounded to both
        slack = unspecified_where(np.abs(values) + slack > result.dtype.max, slack)
    if accumulator(dtype) is not dtype and result.dtype.numpy.itemsize >= 4:
        # Half precision may be reached through float32. The rules of casts judge that.
        rounded = (float32.round(values) != values) | (slack is not None and slack > 0)
        return values, (0 if slack is None else slack) + rounded * ulps(values, float32, 0.5)
    return values if result.dtype.is_inexact else dtype.round(values), slack


def _resize(target: Tensor, like: Tensor) -> None:
    cells = np.zeros(like.numel(), target.dtype.wide)
    target.storage.cells, target.storage.slack = cells, None
    target.shape, target.strides, target.offset = like.shape, dense_strides(like.shape), 0
    target.strides_promised = False
