"""What losses share: their weights, and their reduction to a sum or a mean."""

from collections.abc import Callable
from functools import partial, reduce
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from torchconform.reference.core import dtypes
from torchconform.reference.core.accuracy import (
    EITHER_ZERO,
    accumulator,
    allow_in_gradient,
    finite_size,
    forward_error,
    stepwise_sum_error,
    ulps,
    unspecified_where,
)
from torchconform.reference.core.dtypes import Array, DType
from torchconform.reference.core.outcomes import require, terms, unspecified_if
from torchconform.reference.core.tensor import Breach, Promise, Tensor, new

INEXACT = 1 / 3  # stands for terms that no dtype holds exactly


class Bound(NamedTuple):
    slack: Array  # of each loss
    #: For an operand, the size of the terms that may cancel in each loss's derivative by it.
    cancelling: dict[Tensor, Array]


def reduction_of(size_average: bool | None, reduce: bool | None, reduction: str) -> str:
    if size_average is not None or reduce is not None:  # deprecated, and they take precedence
        return "none" if reduce is False else "sum" if size_average is False else "mean"
    require(reduction in ("none", "sum", "mean"), "rejects-reduction")
    return reduction


def reduced(
    losses: Array,
    slack: Array,
    counts: Array,
    reduction: str,
    dtype: DType,
    working: DType | None = None,
) -> Tensor:
    """Each loss is within its `slack`. A mean is over `counts`.

    Sums are taken in `working`, by default float32 or better.
    """
    working = working or accumulator(dtype)
    if reduction == "none":
        return new(losses, dtype, slack)
    if not terms().rounding:
        return new(losses.sum() / (counts.sum() if reduction == "mean" else 1), dtype)
    total, error = losses.sum(), _total_slack(losses, slack, dtype, working)
    if reduction == "sum":
        return new(total, dtype, error)
    if not (counts.any() or losses.any() or np.isinf(error)):
        return new(np.nan, dtype)
    mean = total / counts.sum()
    error = _mean_slack(mean, error, counts, dtype, working)
    if working is dtypes.float16 and np.isinf(error):
        return new(mean, dtype, error, promise=_no_overflow(losses, slack, counts.sum(), dtype))
    return new(mean, dtype, error)


def pointwise(
    losses: Array,
    bound: Callable[[], Bound],
    weight: Tensor | None,
    reduction: str,
    dtype: DType,
    count: int | None = None,
) -> Tensor:
    """One loss for each element, weighted and reduced. A mean is over `count`, or over them all.

    `bound` is about the losses before they are weighted, and is asked for only where it is needed.
    """
    unspecified_if(weight and weight.dtype is not dtype, "weights of another dtype")
    scale = weight.values if weight else np.ones(())
    weighted, counts = np.asarray(losses * scale), np.ones(losses.size if count is None else count)
    if not terms().rounding:
        return reduced(weighted, np.zeros(()), counts, reduction, dtype)
    slack, cancelling = bound()
    share = finite_size(scale) / (max(counts.size, 1) if reduction == "mean" else 1)
    for tensor, size in cancelling.items():
        allow_in_gradient(tensor, partial(np.multiply, share * size), dtype, losses.shape)
    if weight:
        allow_in_gradient(weight, partial(np.multiply, slack / dtype.eps), dtype, losses.shape)
        slack = _weighted_slack(losses, slack, scale, dtype)
    return reduced(weighted, np.broadcast_to(slack, weighted.shape), counts, reduction, dtype)


def stepwise_error(size: Array, roundings: float, dtype: DType, *steps: ArrayLike) -> Array:
    """Of a short formula whose terms have this size. None where `dtype` holds each of its steps."""
    narrow = dtypes.float32 if dtype is dtypes.float64 else dtype  # the model rounds in float64
    exact = reduce(np.logical_and, (narrow.round(each) == each for each in steps))
    return np.where(exact, EITHER_ZERO, forward_error(size, roundings, dtype))


def _weighted_slack(losses: Array, slack: Array, weight: Array, dtype: DType) -> Array:
    products, inherited = losses * weight, np.where(slack > EITHER_ZERO, slack, 0)
    error = inherited * finite_size(weight) + stepwise_error(abs(products), 1, dtype, products)
    # A loss may overflow before it is scaled down, or be rounded to 0 before an infinite weight.
    lost = np.isinf(weight) & (np.abs(losses) <= inherited)
    return unspecified_where(np.isinf(slack) | lost, error)


def _total_slack(losses: Array, slack: Array, dtype: DType, working: DType) -> Array:
    size, inherited = finite_size(losses).sum(), np.nansum(slack)
    if (slack <= EITHER_ZERO).all():
        error = stepwise_sum_error(size, losses.size, working, losses)
    else:
        error = inherited + stepwise_sum_error(size + inherited, losses.size, working, INEXACT)
    if working is not dtype:  # each thread's part may be stored in the result's dtype
        error = error + dtype.eps / 2 * size
    return unspecified_where(np.isinf(size), error)


def _mean_slack(mean: float, of_total: Array, counts: Array, dtype: DType, working: DType) -> Array:
    doubt = stepwise_sum_error(np.abs(counts).sum(), counts.size, working, counts)
    error = (of_total + finite_size(mean) * doubt) / np.maximum(abs(counts.sum()) - doubt, 0)
    return unspecified_where(np.isinf(doubt), error + ulps(mean, dtype, 1))


def _no_overflow(losses: Array, slack: Array, count: float, dtype: DType) -> Promise | None:
    """Half-precision sums may be coarse, but float32 is at hand for those that would overflow.

    A sum of losses that overflows makes a mean infinite, and a count that does makes it 0.
    """
    total, size = losses.sum(), finite_size(losses).sum()
    if not ((np.abs(losses) + slack <= dtype.max).all() and size < count * dtype.max / 2):
        return None
    mean = total / count
    sizeable = abs(total) == size and abs(mean) > dtype.eps  # nothing cancels or underflows

    def promise(actual: Array) -> Breach | None:
        if np.isfinite(actual) and (actual != 0 or not sizeable):
            return None
        message = f"{{}} is {actual}, as if a sum overflowed, and should be about {mean:.4g}"
        return Breach(message, f"0 {'<' if sizeable else '<='} abs({{}}.item()) < math.inf")

    return promise
