"""Arithmetic on two operands."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from torchconform.reference.core import dtypes
from torchconform.reference.core.accuracy import (
    EITHER_ZERO,
    accumulator,
    allow_backward_roundings,
    allow_for_self_division,
    ulps,
    unspecified_where,
)
from torchconform.reference.core.dtypes import Array, Category, DType, Number
from torchconform.reference.core.elementwise import (
    Operand,
    cast,
    common_dtype,
    normwise,
    promoted,
)
from torchconform.reference.core.estimates import Estimate, computed
from torchconform.reference.core.outcomes import may_refuse_if, require, terms, unspecified_if
from torchconform.reference.core.promotion import floating, result_type, scalar_dtype
from torchconform.reference.core.semantics import models
from torchconform.reference.core.tensor import Tensor, new


@models("torch.add Tensor.add Tensor.add_ operator.add operator.iadd", elementwise=True)
def add(input: Operand, other: Operand, *, alpha: Number = 1) -> Tensor:
    return _scaled_sum(np.add, input, other, alpha)


@models(
    "torch.sub Tensor.sub Tensor.sub_ operator.sub operator.isub "
    "torch.subtract Tensor.subtract Tensor.subtract_",
    elementwise=True,
)
def sub(input: Operand, other: Operand, *, alpha: Number = 1) -> Tensor:
    require(dtypes.bool_ not in (result_type(input), result_type(other)), "rejects-bool")
    return _scaled_sum(np.subtract, input, other, alpha)


def _scaled_sum(combine: np.ufunc, input: Operand, other: Operand, alpha: Number) -> Tensor:
    dtype = common_dtype(input, other)
    require(scalar_dtype(alpha).category <= max(dtype.category, Category.INTEGER), "rejects-alpha")
    if dtype is not dtypes.bool_:
        fits = dtype.holds(alpha) and (dtype.min == 0 or dtype.holds(-alpha))
        may_refuse_if(isinstance(alpha, bool) or not fits)

    def plain(a: Array, b: Array) -> Iterator[Estimate]:
        yield Estimate(combine(a, b), EITHER_ZERO if dtype.is_complex else None)

    def scaled(a: Array, b: Array, factor: Array) -> Iterator[Estimate]:
        term = factor * b
        total = combine(a, term)
        yield Estimate(total, _scaled_sum_slack(total, term, a, b, factor, dtype))

    if alpha == 1:
        return computed(plain, dtype, input, other)
    return computed(scaled, dtype, input, other, alpha)


@models(
    "torch.mul Tensor.mul Tensor.mul_ operator.mul operator.imul "
    "torch.multiply Tensor.multiply Tensor.multiply_",
    elementwise=True,
)
def mul(input: Operand, other: Operand) -> Tensor:
    dtype = common_dtype(input, other)

    def formula(a: Array, b: Array) -> Iterator[Estimate]:
        yield Estimate(a * b, normwise(a * b, dtype, 3) if dtype.is_complex else None)

    return computed(formula, dtype, input, other)


@models(
    "torch.div Tensor.div Tensor.div_ operator.truediv operator.itruediv "
    "torch.divide Tensor.divide Tensor.divide_",
    elementwise=True,
)
def div(input: Operand, other: Operand, *, rounding_mode: str | None = None) -> Tensor:
    require(rounding_mode in (None, "trunc", "floor"), "rejects-mode")
    if rounding_mode is None:
        return true_divide(input, other)
    return floor_divide(input, other) if rounding_mode == "floor" else _trunc_divide(input, other)


@models("torch.true_divide Tensor.true_divide Tensor.true_divide_", op="div", elementwise=True)
def true_divide(input: Operand, other: Operand) -> Tensor:
    dtype = floating(common_dtype(input, other))
    by_reciprocal = not isinstance(input, Tensor) or _is_host_scalar(other)
    allow_for_self_division(input, other, dtype)

    def real(a: Array, b: Array) -> Iterator[Estimate]:
        return map(Estimate, _quotients(a, b, dtype, by_reciprocal))

    def complex_(a: Array, b: Array) -> Iterator[Estimate]:
        yield Estimate(a / b, _complex_quotient_slack(a, b, dtype))

    return computed(complex_ if dtype.is_complex else real, dtype, input, other)


def _is_host_scalar(divisor: Operand) -> bool:
    """An accelerator multiplies by the reciprocal of such a divisor."""
    return terms().device != "cpu" and (not isinstance(divisor, Tensor) or divisor.place == "cpu")


def _quotients(a: Array, b: Array, dtype: DType, by_reciprocal: bool) -> Iterator[Array]:
    yield a / b
    if by_reciprocal:
        for precision in dict.fromkeys((dtype, accumulator(dtype))):
            yield cast(a * cast(1 / b, precision), accumulator(dtype))
        if dtype is not dtypes.float64:  # the reciprocal may be taken before the divisor is rounded
            yield a / b * (1 + 1.5 * dtypes.float32.eps * terms().rounding)


def _trunc_divide(input: Operand, other: Operand) -> Tensor:
    dtype = common_dtype(input, other)
    require(not dtype.is_complex, "rejects-complex")
    if not dtype.is_inexact:
        a, b = _integer_operands(input, other)
        return new((a - np.fmod(a, b)) // b, dtype)

    def formula(a: Array, b: Array) -> Iterator[Estimate]:
        for quotient in _quotients(a, b, dtype, _is_host_scalar(other)):
            for precision in dict.fromkeys((dtype, accumulator(dtype))):
                yield Estimate(np.trunc(cast(quotient, precision)))

    return computed(formula, dtype, input, other)


@models(
    "torch.floor_divide Tensor.floor_divide Tensor.floor_divide_ "
    "operator.floordiv operator.ifloordiv",
    elementwise=True,
)
def floor_divide(input: Operand, other: Operand) -> Tensor:
    dtype = common_dtype(input, other)
    require(not dtype.is_complex, "rejects-complex")
    if not dtype.is_inexact:
        return new(np.floor_divide(*_integer_operands(input, other)), dtype)

    def formula(a: Array, b: Array) -> Iterator[Estimate]:
        floor = np.floor_divide(a, b)
        yield Estimate(floor, _floor_slack(floor, a, dtype))
        if _is_host_scalar(other):
            yield Estimate(np.where(np.isinf(cast(1 / b, accumulator(dtype))), a * np.inf, floor))

    return computed(formula, dtype, input, other)


def check_integer_divisor(divisor: Array) -> None:
    unspecified_if(terms().device != "cpu" and not divisor.all(), "an integer division by zero")
    require(divisor.all(), "rejects-zero-divisor")


def _integer_operands(input: Operand, other: Operand) -> tuple[Array, Array]:
    dtype, (a, b) = promoted(input, other)
    check_integer_divisor(b)
    may_refuse_if(((a == dtype.min) & (b == -1)).any())  # or else the quotient wraps
    return a.astype(np.int64), b.astype(np.int64)


@models("torch.pow Tensor.pow Tensor.pow_ operator.pow operator.ipow", elementwise=True)
def pow(input: Operand, exponent: Operand) -> Tensor:
    dtype = common_dtype(input, exponent)
    numbers = [each for each in (input, exponent) if not isinstance(each, Tensor)]
    if not isinstance(exponent, Tensor):
        require(dtype.is_inexact or exponent.real >= 0, "rejects-negative-power")
    may_refuse_if(not all(map(dtype.holds, numbers)))
    if not dtype.is_inexact:
        return new(_integer_power(*promoted(input, exponent)[1]), dtype)

    def real(a: Array, b: Array) -> Iterator[Estimate]:
        if any(isinstance(x, Tensor) and x.requires_grad for x in (input, exponent)):
            _allow_for_the_exponent(a, b - 1, dtype)
        yield _real_power(a, b, dtype)
        if numbers:  # a number may stay a double
            yield _real_power(
                a if isinstance(input, Tensor) else np.float64(input.real),
                b if isinstance(exponent, Tensor) else np.float64(exponent.real),
                dtype,
            )
        if not isinstance(exponent, Tensor) or _is_host_scalar(exponent):
            yield from _power_shortcuts(a, b, dtype)

    def complex_(a: Array, b: Array) -> Iterator[Estimate]:
        if np.any(b != np.round(b.real)) or isinstance(exponent, Tensor):
            exclude_branch_cut(a)
        power = np.power(a, b)
        yield Estimate(power, _complex_power_slack(power, a, b, dtype))

    return computed(complex_ if dtype.is_complex else real, dtype, input, exponent)


def exclude_branch_cut(values: Array) -> None:
    """Complex roots and powers have no derivative at 0 or on the negative real axis."""
    on_cut = (values.imag == 0) & (values.real <= 0)
    unspecified_if(not terms().rounding and on_cut.any(), "a derivative on a branch cut")


def _integer_power(base: Array, exponent: Array) -> Array:
    """A negative exponent gives the fraction, truncated."""
    base, exponent = base.astype(np.int64), exponent.astype(np.int64)
    power = np.power(base, np.where(exponent < 0, exponent % 2, exponent))
    return np.where((exponent < 0) & (np.abs(base) != 1), 0, power)


def _real_power(base: ArrayLike, exponent: ArrayLike, dtype: DType) -> Estimate:
    # NumPy takes a square root for a lone 0.5, which keeps the sign of -0 and has none for -inf.
    rootless = np.equal(exponent, 0.5) & (np.equal(base, 0) | np.isinf(base))
    power = np.power(np.where(rootless, np.abs(base), base), exponent)
    slack = ulps(power, dtype, 4 if accumulator(dtype) is dtype else 1.5)
    return Estimate(power, np.where(np.equal(base, 0) | np.equal(exponent, 0), 0.0, slack))


def _power_shortcuts(base: Array, exponent: Array, dtype: DType) -> Iterator[Estimate]:
    """A root differs from a power at -0 and -inf, and a square on the way may overflow."""
    if np.all(np.abs(exponent) == 0.5):
        yield Estimate(np.sqrt(base) ** (2 * exponent))
    elif np.all(exponent == -2):
        yield Estimate(1 / cast(base * base, dtype))


def _scaled_sum_slack(
    total: Array, term: Array, a: Array, b: Array, factor: Array, dtype: DType
) -> Array | None:
    if not dtype.is_inexact:
        return None
    if dtype.is_complex:
        return normwise(term, dtype, 3, a, b, total) + ulps(total, dtype, 1)
    overflows = np.isfinite(b) & np.isfinite(factor) & (np.abs(term) > dtype.max)
    # The product is rounded, or fused with the sum.
    return unspecified_where(overflows, ulps(term, dtype, 0.5) + ulps(total, accumulator(dtype), 1))


def _complex_quotient_slack(a: Array, b: Array, dtype: DType) -> Array:
    squared = np.abs(b) ** 2  # the textbook formula divides by this
    slack = normwise(a / b, dtype, 6, a, a * b, squared, 1 / squared)
    return slack + dtype.tiny * dtype.eps / np.minimum(squared, 1)


def _floor_slack(floor: Array, dividend: Array, dtype: DType) -> Array:
    working = accumulator(dtype)
    # Python's method rounds twice, which shows only where integers are about an ulp apart.
    slack = np.where(np.abs(floor) * working.eps < 0.25, 0.0, ulps(floor, working, 2) + 1)
    # For an infinite dividend Python gives NaN, and the formula in the docs an infinity.
    return unspecified_where(np.isinf(dividend), slack)


def _complex_power_slack(power: Array, a: Array, b: Array, dtype: DType) -> Array:
    conditioning = 1 + np.abs(b) * (1 + np.abs(np.log(a)))
    slack = normwise(power, dtype, 6 * conditioning, a, b, 1 / a, 1 / power)
    slack = unspecified_where(~(conditioning * dtype.eps < 0.01), slack)
    return np.where((a == 0) & (b == 0), EITHER_ZERO, slack)


def _allow_for_the_exponent(base: Array, lowered: Array, dtype: DType) -> None:
    """The derivative's exponent is rounded, and the base's logarithm magnifies that."""
    moved = np.abs(dtype.round(lowered) - lowered) * np.log(np.abs(base))
    allow_backward_roundings(moved / (dtype.eps / 2))
