"""Rules for functions of one operand."""

from typing import Any

from torchconform.reference.core import dtypes
from torchconform.spec.operation import Operation
from torchconform.strategies import pointwise_unary
from torchconform.strategies.core.forms import Strategy

FLOATING = "The result has the input's dtype; float32 for integers and bool."
MOSTLY_FLOATS = (*dtypes.FLOATS, *dtypes.INEXACT, *dtypes.ALL)
MOSTLY_REAL_FLOATS = (*dtypes.FLOATS * 3, *dtypes.REAL)
_INPUT = "tensor([[0.25, 1.0, 2.0], [3.0, 4.0, 0.5]])"


def within(ulp: int, in_norm: int = 0) -> str:
    real = f"within {ulp} ulp (of float32, for half precision)"
    return f"{real}, or {in_norm} ulp in norm if complex." if in_norm else f"{real}."


def unary(
    name: str, strategy: Strategy, values: str, input: str = _INPUT, **more: Any
) -> Operation:
    """A differentiable function with a fractional result. `more` overrides what is usual."""
    usual: dict[str, Any] = {
        "example": f"torch.{name}({input})",
        "says": {"values": values, "dtype": FLOATING},
        "dtypes": MOSTLY_FLOATS,
        "effort": 0.4,
    }
    return Operation(name, strategy, out=True, gradient=True, **usual | more)


_CLOSE = within(2, 4)
_AT_ZERO = "It is -inf at zero and NaN below; a complex one is the principal value."
_FULLY: dict[str, Any] = {"dtypes": dtypes.ALL, "effort": 1.0}

OPERATIONS = [
    Operation(
        "square",
        pointwise_unary.any_tensor,
        example=f"torch.square({_INPUT})",
        says={
            "values": "Each element is multiplied by itself, as by mul.",
            "dtype": "The result has the input's dtype; int64 for bool.",
        },
        out=True,
        gradient=True,
    ),
    Operation(
        "abs",
        pointwise_unary.any_tensor,
        example="torch.abs(tensor([-1.5, 0.0, 2.0]))",
        says={
            "values": "Each element loses its sign; the lowest integer wraps to itself. A complex "
            "element gives its modulus, within 2 ulp.",
            "dtype": "The result has the input's dtype, or that of a complex input's parts.",
            "gradient": "The gradient is the sign of the input, and 0 at 0.",
        },
        rejects={"bool": ("A bool tensor is refused.", "torch.abs(tensor([True]))")},
        out=True,
        gradient=True,
        pinned=["tensor([-1.5, 2.0]).abs_()"],
    ),
    Operation(
        "neg",
        pointwise_unary.any_tensor,
        example=f"torch.neg({_INPUT})",
        says={"values": "Each element changes its sign, a real zero too. Integers wrap."},
        rejects={"bool": ("A bool tensor is refused.", "-tensor([True])")},
        out=True,
        gradient=True,
        effort=0.5,
    ),
    Operation(
        "sign",
        pointwise_unary.nonzero_if_smooth,
        example="torch.sign(tensor([-1.5, 0.25, 2.0]))",
        says={"values": "Each element is -1, 0 or 1, as the input's is below, at or above zero."},
        rejects={"complex": ("A complex tensor is refused.", "torch.sign(tensor([1j]))")},
        out=True,
        gradient=True,
        effort=0.5,
    ),
    unary(
        "sqrt",
        pointwise_unary.sqrt,
        "Each element's square root is correctly rounded (on the CPU, in single and double "
        "precision, rounded up or down), and NaN below zero. A complex root is the "
        "principal one, within 4 ulp in norm.",
        **_FULLY,
    ),
    unary("exp", pointwise_unary.exp, f"Each element's exponential is {_CLOSE}", **_FULLY),
    unary("sin", pointwise_unary.sin, f"Each element's sine is {_CLOSE}", **_FULLY),
    unary("cos", pointwise_unary.cos, f"Each element's cosine is {_CLOSE}", **_FULLY),
    unary(
        "log",
        pointwise_unary.log,
        f"Each element's natural logarithm is {_CLOSE} {_AT_ZERO}",
        **_FULLY,
    ),
    unary(
        "tanh",
        pointwise_unary.saturating,
        f"Each element's hyperbolic tangent is {within(2, 8)}",
        **_FULLY,
    ),
    unary(
        "sigmoid",
        pointwise_unary.saturating,
        "Each element is 1 / (1 + exp(-input)), within 6 ulp (of float32, for half "
        "precision), or 0 where the denominator overflows. If complex, it is within a "
        "bound that grows near the poles.",
        **_FULLY,
    ),
    unary(
        "reciprocal",
        pointwise_unary.nonzero_if_smooth,
        "Each element is 1 / input: correctly rounded, or within 6 ulp in norm if complex.",
        **_FULLY,
    ),
    unary(
        "rsqrt",
        pointwise_unary.logarithm,
        f"Each element is 1 / sqrt(input), {within(2, 8)} It is infinite at zero and NaN below.",
        effort=0.6,
    ),
    unary(
        "exp2",
        pointwise_unary.exp2,
        f"Each element is 2 ** input, {within(2)}",
        dtypes=MOSTLY_REAL_FLOATS,
        effort=0.2,
    ),
    unary(
        "expm1",
        pointwise_unary.exponential,
        f"Each element is exp(input) - 1, near zero too {within(2, 8)}",
    ),
    unary(
        "log1p",
        pointwise_unary.log1p,
        f"Each element is log(1 + input), near zero too {within(2, 8)} It is -inf at -1 and NaN "
        "below.",
    ),
    *(
        unary(
            f"log{base}",
            pointwise_unary.logarithm,
            f"Each element's logarithm to base {base} is {within(2, 8)} {_AT_ZERO}",
            effort=0.3,
        )
        for base in (2, 10)
    ),
    Operation(
        "nan_to_num",
        pointwise_unary.nan_to_num,
        example="torch.nan_to_num(tensor([nan, 2.0, -inf, inf]), 1.0, 5.0, -5.0)",
        says={
            "values": "NaN and the infinities become the given numbers: by default 0 and the ends "
            "of the dtype's range. That holds for each part of a complex element. The rest stays.",
            "gradient": "The gradient passes where the input is finite, and is 0 elsewhere.",
        },
        dtypes=MOSTLY_FLOATS,
        out=True,
        gradient=True,
        effort=0.4,
    ),
]
