"""Known divergences in arithmetic."""

from collections.abc import Callable
from types import SimpleNamespace

import numpy as np

from torchconform.judge.mismatch import Mismatch
from torchconform.reference.core import dtypes
from torchconform.reference.core.accuracy import accumulator
from torchconform.reference.core.dtypes import Array, DType
from torchconform.reference.core.elementwise import promoted
from torchconform.reference.core.tensor import Tensor
from torchconform.spec.divergence import Condition, Divergence


def _mode(call: SimpleNamespace) -> str | None:
    return getattr(call, "rounding_mode", "floor" if "floor" in call.spelling else None)


def only_where(suspect: Callable[[Array, Array, DType], Array]) -> Condition:
    """Whether every wrong element comes from promoted operands that are `suspect`."""

    def condition(call: SimpleNamespace, mismatch: Mismatch) -> bool:
        dtype, (a, b) = promoted(call.input, call.other)
        if mismatch.elements is None or mismatch.elements.wrong.shape != a.shape:
            return False
        with np.errstate(all="ignore"):
            return bool(np.all(suspect(a, b, dtype) | ~mismatch.elements.wrong))

    return condition


def lowest_by_minus_one(mode: str | None = None) -> Condition:
    def condition(call: SimpleNamespace, _: Mismatch) -> bool:
        dtype, (a, b) = promoted(call.input, call.other)
        traps = dtype in (dtypes.int32, dtypes.int64) and _mode(call) == mode
        return traps and bool(np.any((a == dtype.min) & (b == -1)))

    return condition


def _second_is_not_finite(call: SimpleNamespace, mismatch: Mismatch) -> object:
    """Python turns `number + tensor` round."""
    turned = call.spelling == "operator.add" and not isinstance(call.input, Tensor)
    suspect = only_where(lambda a, b, dtype: ~np.isfinite(a if turned else b) & dtype.is_complex)
    return suspect(call, mismatch)


def _rounds_to_half(call: SimpleNamespace, mismatch: Mismatch) -> bool:
    """Whether the wrong elements are large floored quotients that are off by a few roundings."""
    found = mismatch.elements
    if _mode(call) != "floor" or found is None or np.isnan(found.actual[found.wrong]).all():
        return False

    def suspect(a: Array, b: Array, dtype: DType) -> Array:
        size, gap = np.abs(a / b), np.abs(found.actual - found.expected)
        near = gap <= 1 + 4 * dtypes.bfloat16.eps * size
        overflows = ~np.isfinite(gap) & (size > dtypes.float16.max / 2)
        half = accumulator(dtype) is not dtype
        return np.asarray(half & (size * dtype.eps > 0.2) & (near | overflows))

    return bool(only_where(suspect)(call, mismatch))


def _squared_modulus_is_out_of_range(call: SimpleNamespace, mismatch: Mismatch) -> bool:
    if isinstance(call.exponent, Tensor) or call.exponent not in (-0.5, -1, -2):
        return False
    operands = SimpleNamespace(input=call.input, other=call.exponent)

    def suspect(a: Array, b: Array, dtype: DType) -> Array:
        squared = np.abs(a) ** (-2 * b.real)
        return np.asarray(~((4 * dtype.tiny < squared) & (squared < dtype.max / 4)))

    return call.input.dtype.is_complex and bool(only_where(suspect)(operands, mismatch))


def _zero_to_the_zero(call: SimpleNamespace, mismatch: Mismatch) -> object:
    operands = SimpleNamespace(input=call.input, other=call.exponent)
    suspect = only_where(lambda a, b, dtype: (a == 0) & (b == 0) & dtype.is_complex)
    return isinstance(call.exponent, Tensor | bool) and suspect(operands, mismatch)


_OVERFLOWS = only_where(lambda a, b, dtype: np.abs(a / b) > dtype.max)

DIVERGENCES = [
    Divergence(
        "add-complex-inf-nan",
        "An infinite or NaN part of a complex second operand puts NaN in the sum's other part.",
        rules=["add.values", "sub.values"],
        kinds=["wrong-value"],
        when=_second_is_not_finite,
        reproducer="tensor([2 + 1j]) + tensor([complex(inf, 0)])",
        upstream="https://github.com/pytorch/pytorch/issues/82510",
    ),
    Divergence(
        "floor-divide-int-min-by-minus-one",
        "Floor division of the lowest int32 or int64 by -1 kills the process.",
        rules=[
            "floor_divide.accepts-valid",
            "div.accepts-valid",
            "floor_divide.rejects-zero-divisor",
            "div.rejects-zero-divisor",
        ],
        kinds=["crash"],
        when=lowest_by_minus_one("floor"),
        reproducer="tensor([-(2**63)]) // tensor([-1])",
        releases="<2.10",
        devices=["cpu"],
        upstream="https://github.com/pytorch/pytorch/issues/127804",
    ),
    Divergence(
        "trunc-divide-int-min-by-minus-one",
        "Truncating division of the lowest int32 or int64 by -1 kills the process.",
        rules=["div.accepts-valid", "div.rejects-zero-divisor"],
        kinds=["crash"],
        when=lowest_by_minus_one("trunc"),
        reproducer="tensor([-(2**63)]).div(tensor([-1]), rounding_mode='trunc')",
        devices=["cpu"],
        upstream="https://github.com/pytorch/pytorch/issues/138425",
    ),
    Divergence(
        "floor-divide-vector-overflow-nan",
        "Floor division gives NaN in its vectorised loop where the quotient overflows.",
        rules=["floor_divide.values", "div.values"],
        kinds=["wrong-value"],
        when=lambda call, mismatch: _mode(call) == "floor" and _OVERFLOWS(call, mismatch),
        reproducer="(counting(64, offset=1) * 2.0**120) // tensor([2.0**-20])",
        releases="<2.5",
        devices=["cpu"],
        upstream="https://github.com/pytorch/pytorch/issues/77742",
    ),
    Divergence(
        "number-first-refuses-out",
        "remainder and the shifts refuse out= when their first operand is a number.",
        rules=[
            "remainder.accepts-valid",
            "bitwise_left_shift.accepts-valid",
            "bitwise_right_shift.accepts-valid",
        ],
        kinds=["refuses-valid"],
        when=lambda call, _: call.out is not None and not isinstance(call.input, Tensor),
        reproducer="torch.remainder(5.0, tensor([3.0]), out=counting(1))",
    ),
    Divergence(
        "pow-grad-bool-exponent",
        "The backward pass raises when the exponent is a bool tensor.",
        rules=["pow.gradient"],
        kinds=["refuses-valid"],
        when=lambda call, _: getattr(call.exponent, "dtype", None) is dtypes.bool_,
        reproducer="tensor(2.0, requires_grad=True).pow(tensor(True)).backward()",
    ),
    Divergence(
        "sub-lowest-alpha-adds",
        "sub adds when alpha is the lowest int64, whose negation overflows.",
        rules=["sub.values"],
        kinds=["wrong-value"],
        when=lambda call, _: isinstance(call.alpha, int) and call.alpha == dtypes.int64.min,
        reproducer="tensor([0.0], dtype=torch.float64).sub(0.5, alpha=-(2**63))",
    ),
    Divergence(
        "floor-divide-vector-rounds-to-half",
        "In its vectorised loop, floor division rounds each step to half precision, so that "
        "560 // 3 is 187 in bfloat16.",
        rules=["floor_divide.values", "div.values"],
        kinds=["wrong-value"],
        when=_rounds_to_half,
        reproducer=f"""
            x = tensor({[560.0] * 64}, dtype=torch.bfloat16)
            x // tensor({[3.0] * 64}, dtype=torch.bfloat16)
        """,
        devices=["cpu"],
        upstream="https://github.com/pytorch/pytorch/issues/193754",
    ),
    Divergence(
        "pow-complex-zero-to-the-zero",
        "A complex 0 to the power of a tensor that holds 0 is NaN, though to the number 0 it is 1.",
        rules=["pow.values"],
        kinds=["wrong-value"],
        when=_zero_to_the_zero,
        reproducer="tensor([0j]) ** tensor([0j])",
        upstream="https://github.com/pytorch/pytorch/issues/54622",
    ),
    Divergence(
        "pow-twice-zero-exponent",
        "Where the exponent is 0, the derivative by base and exponent is 0, and not 1 / base.",
        rules=["pow.gradient"],
        kinds=["wrong-grad"],
        when=lambda call, _: (
            call.twice and isinstance(call.exponent, Tensor) and not call.exponent.values.all()
        ),
        reproducer="""
            x = tensor(2.0, requires_grad=True)
            n = tensor(0.0, requires_grad=True)
            backward_twice([x**n], [tensor(1.0)], [x, n], [tensor(1.0), tensor(0.0)])
        """,
    ),
    Divergence(
        "pow-second-grad-zero-base",
        "Where the base is 0, the second derivative by a positive exponent is NaN, and not 0.",
        rules=["pow.gradient"],
        kinds=["wrong-grad"],
        when=lambda call, mismatch: (
            call.twice
            and getattr(call.exponent, "requires_grad", False)
            and not np.all(getattr(call.input, "values", call.input))
            and " is nan" in mismatch.message
        ),
        reproducer="""
            n = tensor(2.0, dtype=torch.float64, requires_grad=True)
            one = tensor(1.0, dtype=torch.float64)
            backward_twice([torch.pow(0.0, n)], [one], [n], [one])
        """,
    ),
    Divergence(
        "pow-of-one-ignores-out-dtype",
        "A power of the number 1 is written to an out= of a lower category.",
        rules=["pow.out"],
        kinds=["accepts-invalid"],
        when=lambda call, _: not isinstance(call.input, Tensor) and call.input == 1,
        reproducer="torch.pow(1 + 0j, tensor(1.0), out=tensor(0.0))",
    ),
    Divergence(
        "pow-complex-reciprocal-overflows",
        "A negative power of a complex number divides by a squared modulus, which overflows or "
        "underflows although the result fits.",
        rules=["pow.values"],
        kinds=["wrong-value"],
        when=_squared_modulus_is_out_of_range,
        reproducer="tensor([1e30 + 1j], shape=(16,), strides=(0,)).contiguous() ** -1",
        releases="<2.7",
        devices=["cpu"],
    ),
    Divergence(
        "pow-grad-bool-base",
        "The backward pass trips an internal assert when the base is a Python bool.",
        rules=["pow.gradient"],
        kinds=["internal-assert"],
        when=lambda call, _: isinstance(call.input, bool),
        reproducer="torch.pow(True, tensor(0.0, requires_grad=True)).backward()",
        releases="<2.16",
    ),
    Divergence(
        "pow-grad-false-exponent",
        "The gradient of x ** False is NaN at 0, though that of x ** 0 is 0.",
        rules=["pow.gradient"],
        kinds=["wrong-grad"],
        when=lambda call, _: call.exponent is False and not call.input.values.all(),
        reproducer="torch.pow(tensor(0.0, requires_grad=True), False).backward()",
    ),
    Divergence(
        "pow-grad-false-base",
        "The gradient of False ** x is NaN at a positive x, though that of 0 ** x is 0.",
        rules=["pow.gradient"],
        kinds=["wrong-grad"],
        when=lambda call, mismatch: call.input is False and " is nan" in mismatch.message,
        reproducer="torch.pow(False, tensor(2.0, requires_grad=True)).backward()",
        releases=">=2.14",
    ),
]
