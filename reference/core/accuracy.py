"""Accuracy classes, each as the `slack` that `new` and `Tensor.write` take.

Bit-exact and correctly rounded results need none.
"""

from collections.abc import Callable
from math import prod

import numpy as np
from numpy.typing import ArrayLike

from torchconform.reference.core import dtypes
from torchconform.reference.core.dtypes import Array, DType
from torchconform.reference.core.outcomes import terms
from torchconform.reference.core.shapes import Shape
from torchconform.reference.core.tensor import Tensor

UNSPECIFIED = np.inf
EITHER_ZERO = 5e-324  # exact, but for the sign of a zero
SHORT_SUM = 6  # the roundings to half precision that a sum may have on its way


def rounds(dtype: DType) -> bool:
    """Whether a slack is worth working out: integers and the float64 model have none."""
    return dtype.is_inexact and terms().rounding


def unspecified_where(condition: ArrayLike, slack: ArrayLike = 0.0) -> Array:
    return np.where(condition, UNSPECIFIED, slack)


def ulps(values: ArrayLike, dtype: DType, count: float) -> Array:
    """`count` units in the last place of each value (of its modulus, if complex)."""
    size = np.abs(values)
    size = np.maximum(np.where(np.isfinite(size), size, 0.0), dtype.tiny)
    return np.maximum(count * dtype.eps * np.ldexp(0.5, np.frexp(size)[1]), EITHER_ZERO)


def accumulator(dtype: DType) -> DType:
    """The dtype that torch computes in: float32 for half precision."""
    return dtypes.float32 if dtype in (dtypes.float16, dtypes.bfloat16) else dtype


def forward_error(magnitude: ArrayLike, roundings: ArrayLike, dtype: DType) -> Array:
    """The worst error, in any order, of a sum whose terms' absolute values add up to `magnitude`.

    `roundings` is how many times one term can be rounded in `dtype`. The bound is doubled, since
    the float64 model rounds too. Where a partial sum may overflow, nothing is promised.
    """
    finite = np.where(np.isfinite(magnitude), magnitude, 0.0)
    bound = np.multiply(roundings, dtype.eps) * (finite + dtype.tiny)
    return unspecified_where(finite + bound > dtype.max, np.maximum(bound, EITHER_ZERO))


def finite_size(values: ArrayLike) -> Array:
    """Absolute values in which NaN and the infinities count as 0: no rounding touches those."""
    array = np.asarray(values) + 0.0
    if not np.isfinite(array).all():
        array = np.nan_to_num(array, posinf=0.0, neginf=0.0)
    return np.asarray(np.abs(array))


def sum_error(magnitude: ArrayLike, count: ArrayLike, dtype: DType, *factors: ArrayLike) -> Array:
    """The slack of sums of `count` terms that are accumulated in `dtype`, in any order.

    A term is the product of one value from each of `factors` (one array, for a plain sum), and
    `magnitude` adds up the terms' `finite_size`. Where `dtype` holds every partial sum exactly,
    only the sign of a zero is free, so one term lost among thousands shows.
    """
    if not rounds(dtype):
        return np.zeros(np.shape(magnitude))
    grain = prod(map(_grain, factors))
    exact = np.less(magnitude, min(2 * grain / dtype.eps, dtype.max)) & (grain >= dtype.tiny)
    bound = forward_error(magnitude, np.add(count, len(factors) - 1), dtype)
    return unspecified_where(np.isinf(magnitude), np.where(exact, EITHER_ZERO, bound))


def stepwise_sum_error(
    magnitude: ArrayLike, count: ArrayLike, dtype: DType, *factors: ArrayLike, depth: float = 0
) -> Array:
    """As `sum_error`, for a kernel that keeps its partial sums in a result of `dtype`.

    In half precision that will do for a short sum, or a tree of this `depth`. A longer one must be
    as good as if it were accumulated in float32.
    """
    stepwise, inner = sum_error(magnitude, count, dtype, *factors), accumulator(dtype)
    if inner is dtype or not rounds(dtype):
        return stepwise
    most = np.inf if terms().sums_in_half else SHORT_SUM + depth
    roundings = np.minimum(np.add(count, len(factors) - 1), most)
    stored = np.minimum(roundings * dtype.eps / 2, 1) * (finite_size(magnitude) + dtype.tiny)
    bound = forward_error(magnitude, count, inner) + stored
    overflows = np.isinf(magnitude) | (np.add(magnitude, bound) > dtype.max)
    return unspecified_where(overflows, np.minimum(stepwise, bound))


def allow_in_gradient(
    tensor: Tensor | None,
    size: ArrayLike | Callable[[Array], Array],
    dtype: DType,
    seeds: Shape | None = None,
) -> None:
    """Allow for a derivative whose formula rounds terms of this size, which may then cancel.

    `size` is for each unit of the largest gradient that flows in. Or it is a function of all their
    sizes, in the shape `seeds` or else the tensor's, and is summed where the tensor is broadcast.
    Differences of the float64 model see no finer than about 1e-8 of those terms.
    """
    if tensor is None or not (tensor.requires_grad and terms().rounding):
        return
    shape = tensor.shape

    @np.errstate(all="ignore")
    def slack(sizes: Array) -> Array:
        if callable(size):
            found = summed_to(size(np.resize(sizes, shape if seeds is None else seeds)), shape)
        else:
            found = np.multiply(size, sizes.max(initial=0))
        return np.asarray(np.nan_to_num(np.abs(found), posinf=1e200) * max(dtype.eps, 1e-8))

    tensor.gradient_slack += (slack,)


def summed_to(values: Array, shape: Shape) -> Array:
    """Undoes a broadcast, as a backward pass does."""
    values = np.broadcast_to(values, np.broadcast_shapes(np.shape(values), shape))
    values = values.sum(tuple(range(values.ndim - len(shape))))
    return np.asarray(values.sum(tuple(d for d, n in enumerate(shape) if n == 1), keepdims=True))


def allow_backward_roundings(counts: ArrayLike) -> None:
    """For a derivative whose formula rounds each term so much more often than the usual one."""
    now = terms()
    if now.rounding:
        now.backward_roundings = max(now.backward_roundings, finite_size(counts).max(initial=0))


def allow_for_self_division(top: object, bottom: object, dtype: DType, factor: float = 1) -> None:
    """The two derivatives of `x / x` cancel, and each is as large as `1 / x`."""
    tracked = [each for each in (top, bottom) if isinstance(each, Tensor) and each.requires_grad]
    if len(tracked) == 2 and np.array_equal(tracked[0].values, tracked[1].values):
        for tensor in tracked:
            allow_in_gradient(tensor, 2 * factor / np.abs(tensor.values), dtype)


def _grain(values: ArrayLike) -> float:
    """The largest power of two that every finite value is a multiple of."""
    array = np.asarray(values).ravel("K")
    parts = array.astype(np.result_type(array, np.float64), copy=False).view(np.float64)
    fraction, exponent = np.frexp(parts[np.isfinite(parts) & (parts != 0)])
    digits = np.ldexp(fraction, 53).astype(np.int64)
    lowest_bits = np.ldexp((digits & -digits).astype(np.float64), exponent - 53)
    return float(lowest_bits.min(initial=np.inf))
