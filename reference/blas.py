"""Products of vectors and matrices."""

import numpy as np

from torchconform.reference.core.accuracy import (
    accumulator,
    finite_size,
    rounds,
    sum_error,
    unspecified_where,
)
from torchconform.reference.core.dtypes import Array, DType, Number
from torchconform.reference.core.elementwise import require_one_device
from torchconform.reference.core.outcomes import Refused, require, terms, unspecified_if
from torchconform.reference.core.promotion import can_cast, scalar_dtype
from torchconform.reference.core.semantics import models
from torchconform.reference.core.shapes import broadcast_shapes, broadcasts_to
from torchconform.reference.core.tensor import Tensor, new


@models("torch.dot Tensor.dot")
def dot(input: Tensor, tensor: Tensor) -> Tensor:
    require((input.ndim, tensor.ndim) == (1, 1), "rejects-rank")
    return matmul(input, tensor)


@models("torch.mv Tensor.mv")
def mv(input: Tensor, vec: Tensor) -> Tensor:
    require((input.ndim, vec.ndim) == (2, 1), "rejects-rank")
    return matmul(input, vec)


@models("torch.mm Tensor.mm")
def mm(input: Tensor, mat2: Tensor) -> Tensor:
    require((input.ndim, mat2.ndim) == (2, 2), "rejects-rank")
    return matmul(input, mat2)


@models("torch.bmm Tensor.bmm")
def bmm(input: Tensor, mat2: Tensor) -> Tensor:
    require((input.ndim, mat2.ndim) == (3, 3), "rejects-rank")
    require(input.shape[0] == mat2.shape[0], "rejects-mismatch")
    return matmul(input, mat2)


@models("torch.matmul Tensor.matmul operator.matmul torch.linalg.matmul")
def matmul(input: Tensor, other: Tensor) -> Tensor:
    require(input.ndim and other.ndim, "rejects-rank")
    a, b = _factors(input, other)
    total = a @ b
    return new(total, input.dtype, _matmul_slack(total, a, b, input.dtype))


@models("torch.addmv Tensor.addmv Tensor.addmv_")
def addmv(
    input: Tensor, mat: Tensor, vec: Tensor, *, beta: Number = 1, alpha: Number = 1
) -> Tensor:
    require((mat.ndim, vec.ndim) == (2, 1), "rejects-rank")
    return _added(input, mat, vec, beta, alpha)


@models("torch.addmm Tensor.addmm Tensor.addmm_")
def addmm(
    input: Tensor, mat1: Tensor, mat2: Tensor, *, beta: Number = 1, alpha: Number = 1
) -> Tensor:
    require((mat1.ndim, mat2.ndim) == (2, 2), "rejects-rank")
    return _added(input, mat1, mat2, beta, alpha)


@models("torch.baddbmm Tensor.baddbmm Tensor.baddbmm_")
def baddbmm(
    input: Tensor, batch1: Tensor, batch2: Tensor, *, beta: Number = 1, alpha: Number = 1
) -> Tensor:
    require((batch1.ndim, batch2.ndim) == (3, 3), "rejects-rank")
    require(batch1.shape[0] == batch2.shape[0], "rejects-mismatch")
    return _added(input, batch1, batch2, beta, alpha)


def _added(input: Tensor, left: Tensor, right: Tensor, beta: Number, alpha: Number) -> Tensor:
    """beta * input + alpha * (left @ right)"""
    dtype, (a, b) = input.dtype, _factors(left, right)
    product = a @ b
    require(broadcasts_to(input.shape, product.shape), "rejects-mismatch")
    require_one_dtype(input, left)
    beta, alpha = _scale(beta, dtype), _scale(alpha, dtype)
    addend = input.values if beta else np.zeros_like(input.values)
    total = beta * addend + alpha * product
    return new(total, dtype, _added_slack(total, product, addend, a, b, beta, alpha, dtype))


def _factors(left: Tensor, right: Tensor) -> tuple[Array, Array]:
    require(left.shape[-1] == right.shape[-2:][0], "rejects-mismatch")
    broadcast_shapes(left.shape[:-2], right.shape[:-2])
    require_one_dtype(left, right)
    require_one_device(left, right)
    return np.ascontiguousarray(left.values), np.ascontiguousarray(right.values)


def require_one_dtype(a: Tensor, b: Tensor) -> None:
    if a.dtype is not b.dtype:
        unspecified_if(not (a.numel() and b.numel()), "mixed dtypes, with no elements to mix")
        raise Refused("rejects-mixed-dtypes")


def _scale(number: Number, dtype: DType) -> Number:
    fits = can_cast(scalar_dtype(number), dtype) and dtype.holds(number) and np.isfinite(number)
    unspecified_if(not fits, "a scale that is no finite number of the operands' dtype")
    scale: Number = new(number, accumulator(dtype)).values.item()
    return scale


def _matmul_slack(total: Array, a: Array, b: Array, dtype: DType) -> Array | None:
    if not rounds(dtype):
        return None
    return product_slack(total, finite_size(a) @ finite_size(b), a.shape[-1], dtype, a, b)


def _added_slack(
    total: Array,
    product: Array,
    addend: Array,
    a: Array,
    b: Array,
    beta: Number,
    alpha: Number,
    dtype: DType,
) -> Array | None:
    if not dtype.is_inexact:
        return None
    # Alpha may scale a factor or the sum, and whichever comes first may underflow or overflow.
    working = accumulator(dtype)
    size_a, size_b = (finite_size(factor) + working.tiny for factor in (a, b))
    unscaled = size_a @ size_b
    magnitude = abs(beta) * finite_size(addend) + abs(alpha) * (unscaled + working.tiny)
    if 0 < abs(alpha) < 1:  # what a scaled factor loses to underflow is multiplied by the other
        others = size_a @ np.ones(b.shape) + np.ones(a.shape) @ size_b
        magnitude = magnitude + working.tiny * others
    # The addend counts as one more product, of itself with 1.
    factors = np.append(a, addend), np.append(b, 1), [alpha, beta]
    slack = product_slack(total, magnitude, a.shape[-1] + 1, dtype, *map(np.asarray, factors))
    if working is not dtype:  # beta may be rounded to half precision
        slack = slack + abs(new(beta, dtype).values - beta) * finite_size(addend)
    largest = abs(alpha) * max(size_a.max(initial=0), size_b.max(initial=0))
    overflows = (unscaled > _sums_in(dtype).max) | (largest > working.max and abs(alpha) > 1)
    # BLAS need not read the factors for an alpha of 0, and a scaled one may vanish beside an inf.
    vanishes = any(((x != 0) & (abs(alpha * x) < working.tiny)).any() for x in (a, b))
    skipped = (alpha == 0 or vanishes) & ~np.isfinite(product)
    return unspecified_where(overflows | skipped, slack)


def product_slack(
    total: Array, magnitude: Array | float, count: int, dtype: DType, *factors: Array
) -> Array:
    working = _sums_in(dtype)
    if not dtype.is_complex:
        return sum_error(magnitude, count, working, *factors)
    # Each part sums twice as many terms. Which parts an infinity turns to NaN is open.
    slack = sum_error(magnitude, 2 * count + 2, working, *factors)
    return unspecified_where(~np.isfinite(total), slack)


def _sums_in(dtype: DType) -> DType:
    return dtype if terms().sums_in_half else accumulator(dtype)
