"""The linear layer."""

import numpy as np

from torchconform.reference.blas import product_slack, require_one_dtype
from torchconform.reference.core import dtypes
from torchconform.reference.core.accuracy import (
    accumulator,
    finite_size,
    rounds,
    ulps,
    unspecified_where,
)
from torchconform.reference.core.dtypes import Array, DType
from torchconform.reference.core.elementwise import require_one_device
from torchconform.reference.core.outcomes import (
    Refused,
    may_refuse_if,
    require,
    unspecified_if,
)
from torchconform.reference.core.semantics import models
from torchconform.reference.core.tensor import Tensor, new


@models("F.linear")
def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    unspecified_if(weight.ndim > 2, "a batch of weights")
    require(input.ndim and weight.ndim, "rejects-rank")
    require(input.shape[-1] == weight.shape[-1], "rejects-mismatch")
    require_one_dtype(input, weight)
    require_one_device(input, weight)
    if bias is not None and bias.shape not in ((), weight.shape[:-1]):
        may_fit = bias.ndim > 1 or bias.numel() == 1 or weight.ndim == 1
        unspecified_if(may_fit, "a bias that may broadcast")
        raise Refused("rejects-mismatch")
    may_refuse_if(input.dtype is dtypes.bool_ and not weight.numel())  # bool has no kernel
    dtype, addend = input.dtype, bias_values(bias, input.dtype)
    x, w = np.ascontiguousarray(input.values), np.ascontiguousarray(weight.values).T
    product = x @ w
    return new(product + addend, dtype, _slack(product, x, w, addend, dtype))


def bias_values(bias: Tensor | None, dtype: DType) -> Array:
    if bias is None:
        return np.zeros((), dtype.wide)
    unspecified_if(bias.dtype is not dtype, "a bias of another dtype")
    return bias.values


def _slack(product: Array, x: Array, w: Array, bias: Array, dtype: DType) -> Array | None:
    if not rounds(dtype):
        return None
    return affine_slack(product, finite_size(x) @ finite_size(w), len(w), dtype, x, w, bias)


def affine_slack(
    product: Array, magnitude: Array, count: int, dtype: DType, x: Array, w: Array, bias: Array
) -> Array:
    """The slack of a bias plus a `product`: sums of `count` terms, each from `x` and from `w`."""
    # The bias counts as one more product, of itself with 1.
    factors = np.append(x, bias), np.append(w, 1)
    slack = product_slack(product + bias, magnitude + finite_size(bias), count + 1, dtype, *factors)
    if accumulator(dtype) is dtype or not bias.any():
        return slack
    # The product may be stored in half precision before the bias is added.
    largest = finite_size(product) + slack
    return unspecified_where(largest > dtype.max, slack + ulps(largest, dtype, 0.5))
