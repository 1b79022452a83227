"""Accuracy classes, each as the `slack` that `new` and `Tensor.write` take.

Bit-exact and correctly rounded results need none.
"""

import numpy as np
from numpy.typing import ArrayLike

from torchconform.reference.core import dtypes
from torchconform.reference.core.dtypes import Array, DType

UNSPECIFIED = np.inf
EITHER_ZERO = 5e-324  # exact, but for the sign of a zero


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
