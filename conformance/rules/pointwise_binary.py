"""Rules for functions of two operands, other than plain arithmetic and geometry."""

from collections.abc import Sequence
from dataclasses import replace

from torchconform.reference.core.dtypes import FLOATS, DType
from torchconform.rules.pointwise_arithmetic import PROMOTED, binary
from torchconform.rules.pointwise_unary import MOSTLY_REAL_FLOATS
from torchconform.spec.operation import Operation
from torchconform.strategies import pointwise_binary
from torchconform.strategies.core.forms import Strategy


def real_binary(
    name: str,
    strategy: Strategy,
    values: str,
    rejects: dict[str, tuple[str, str]] | None = None,
    *,
    dtype: str = f"{PROMOTED} Integers and bool give float32.",
    dtypes: Sequence[DType] = MOSTLY_REAL_FLOATS,
    effort: float = 0.4,
) -> Operation:
    """A function of two real operands with a fractional result."""
    return replace(
        binary(name, strategy, values, {}, dtype=dtype, effort=effort),
        rejects={
            "mismatch": f"torch.{name}(counting(2), counting(3))",
            "devices": f"torch.{name}(counting(2), counting(2, place='cpu'))",
            **(rejects or {}),
        },
        dtypes=dtypes,
    )


OPERATIONS = [
    replace(
        binary(
            "rsub",
            pointwise_binary.rsub,
            "Each element is other - alpha * input, as by sub.",
            {
                "bool": ("A bool operand is refused.", "torch.rsub(tensor([True]), 1)"),
                "alpha": (
                    "A float alpha is refused for integers, and a complex one for any real result.",
                    "torch.rsub(tensor([1]), tensor([2]), alpha=0.5)",
                ),
            },
            effort=0.2,
        ),
        out=False,
        docs="generated/torch.sub.html",
    ),
    real_binary(
        "copysign",
        pointwise_binary.copysign,
        "Each element has the size of input and the sign of other, that of a zero too.",
        effort=0.2,
    ),
    real_binary(
        "ldexp",
        pointwise_binary.ldexp,
        "Each element is input * 2 ** other. With an integer exponent it is correctly rounded, "
        "even where the power alone would overflow. A float exponent's power may be rounded first.",
        effort=0.5,
    ),
    real_binary(
        "logaddexp",
        pointwise_binary.logaddexp,
        "Each element is log(exp(input) + exp(other)), within the rounding error of that formula "
        "once the greater is taken out. Nothing overflows, and two equal infinities give that one.",
        dtype=PROMOTED,
        dtypes=FLOATS,
    ),
]
