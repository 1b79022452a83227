"""Arithmetic on three tensors."""

from collections.abc import Iterator
from functools import reduce

import numpy as np

from torchconform.reference.core.accuracy import (
    allow_for_self_division,
    finite_size,
    forward_error,
    unspecified_where,
)
from torchconform.reference.core.dtypes import Array, DType, Number
from torchconform.reference.core.elementwise import Operand, common_dtype, normwise
from torchconform.reference.core.estimates import Estimate, computed
from torchconform.reference.core.outcomes import may_refuse_if, require, terms, unspecified_if
from torchconform.reference.core.promotion import result_type
from torchconform.reference.core.semantics import models
from torchconform.reference.core.tensor import Tensor


@models("torch.lerp Tensor.lerp Tensor.lerp_", elementwise=True)
def lerp(input: Tensor, end: Tensor, weight: Operand) -> Tensor:
    tensors = [each for each in (input, end, weight) if isinstance(each, Tensor)]
    dtype = _dtype_of(*tensors)
    may_refuse_if(any(tensor.dtype is not dtype for tensor in tensors))  # no promotion is promised
    if not isinstance(weight, Tensor):
        _check_factor(weight, dtype)
    unspecified_if(not dtype.is_inexact, "an interpolation between integers")

    def formula(a: Array, b: Array, w: Array) -> Iterator[Estimate]:
        yield Estimate(a + w * (b - a), _lerp_slack(a, b, w, dtype))

    return computed(formula, dtype, input, end, weight)


@models("torch.addcmul Tensor.addcmul Tensor.addcmul_", elementwise=True)
def addcmul(input: Tensor, tensor1: Tensor, tensor2: Tensor, *, value: Number = 1) -> Tensor:
    dtype = _dtype_of(input, tensor1, tensor2)
    _check_factor(value, dtype)

    def formula(a: Array, b: Array, c: Array, factor: Array) -> Iterator[Estimate]:
        term = factor * b * c
        slack = _scaled_error(a, term, dtype, _size(factor), _size(b), _size(c))
        yield Estimate(a + term, slack if dtype.is_inexact else None)

    return computed(formula, dtype, input, tensor1, tensor2, value)


@models("torch.addcdiv Tensor.addcdiv Tensor.addcdiv_", elementwise=True)
def addcdiv(input: Tensor, tensor1: Tensor, tensor2: Tensor, *, value: Number = 1) -> Tensor:
    require(result_type(tensor1, tensor2).is_inexact, "rejects-integers")
    dtype = _dtype_of(input, tensor1, tensor2)
    _check_factor(value, dtype)
    allow_for_self_division(tensor1, tensor2, dtype, abs(value))

    def formula(a: Array, b: Array, c: Array, factor: Array) -> Iterator[Estimate]:
        term = factor * b / c
        yield Estimate(a + term, _addcdiv_slack(a, term, factor, b, c, dtype))

    return computed(formula, dtype, input, tensor1, tensor2, value)


def _dtype_of(*tensors: Tensor) -> DType:
    may_refuse_if(len({tensor.place for tensor in tensors}) > 1)  # even a 0-dim host tensor
    return common_dtype(*tensors)


def _check_factor(number: Number, dtype: DType) -> None:
    require(dtype.is_complex or number.imag == 0, "rejects-complex-factor")
    may_refuse_if(not dtype.holds(number))
    fractional = not dtype.is_inexact and not isinstance(number, int)
    unspecified_if(fractional, "a factor of integers that is no integer")


def _lerp_slack(a: Array, b: Array, w: Array, dtype: DType) -> Array:
    span = finite_size(a) + finite_size(b)
    # A real weight near 0 keeps to the start; complex kernels may start from either end.
    magnitude = (span if dtype.is_complex else finite_size(a)) + finite_size(w) * span
    # From which end it is computed decides between an infinity and NaN.
    infinite = np.isinf(a) | np.isinf(b) | np.isinf(w)
    overflows = span * (1 + finite_size(w)) > dtype.max / 2
    return unspecified_where(infinite | overflows, _error(magnitude, dtype, a, b, w))


def _addcdiv_slack(a: Array, term: Array, factor: Array, b: Array, c: Array, dtype: DType) -> Array:
    slack = _scaled_error(a, term, dtype, _size(factor), _size(b), 1 / _size(c))
    if dtype.is_complex:  # the textbook formula divides by the divisor's squared modulus
        squared, scale = np.abs(c) ** 2, np.maximum(np.abs(factor), 1)
        slack = slack + normwise(term, dtype, 3, scale * b * c, squared, 1 / squared)
        slack = slack + scale * dtype.tiny * dtype.eps / np.minimum(squared, 1)
    return slack


def _size(factor: Array) -> Array:
    """What a factor does to the size of a product; zeros, infinities and NaN round nothing."""
    return np.where(np.isfinite(factor) & (factor != 0), np.abs(factor), 1.0)


def _scaled_error(base: Array, term: Array, dtype: DType, x: Array, y: Array, z: Array) -> Array:
    """The slack of `base + term`, where factors of these sizes make the term in any order."""
    if not (dtype.is_inexact and terms().rounding):
        return np.zeros(np.shape(term))
    partial = (x, y, z, x * y, x * z, y * z, x * y * z)
    largest, least = reduce(np.maximum, partial), reduce(np.minimum, partial)
    # What a partial product loses by underflow, the other factors magnify.
    magnitude = finite_size(base) + finite_size(term) + dtype.tiny * largest
    undecided = (largest > dtype.max / 2) | ((least < dtype.tiny) & ~np.isfinite(term))
    return unspecified_where(undecided | np.isinf(magnitude), _error(magnitude, dtype, base, term))


def _error(magnitude: Array, dtype: DType, *involved: Array) -> Array:
    """Three roundings of terms of this magnitude; a complex product costs more."""
    if not dtype.is_complex:
        return forward_error(magnitude, 3, dtype)
    return normwise(magnitude, dtype, 0, *involved) + forward_error(magnitude, 6, dtype)
