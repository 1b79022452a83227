"""Rules for activation functions that work element by element."""

from typing import Any

from torchconform.reference.core import dtypes
from torchconform.spec.operation import IN_PLACE, Operation
from torchconform.strategies import activation_pointwise as cases
from torchconform.strategies.core.forms import Strategy

_INPUT = "tensor([[-3.5, -0.75, 0.25, 0.625], [1.5, 2.0, 4.0, 7.0]])"
_INTEGERS_TOO = (*dtypes.FLOATS * 4, *dtypes.INTEGERS)
_FLAT = "At a kink it is 0, which is the least in norm."
_FROM_BELOW = "At 0 it is that of the exponential branch."
_LEAST = "At 0 it is the number between the two slopes that is nearest to 0."


def _activation(
    name: str, strategy: Strategy, formula: str, kinks: str = "", arguments: str = "", **more: Any
) -> Operation:
    """`kinks` says what the gradient is at those, and `arguments` follow the example's input."""
    says, example = {"values": f"Each x becomes {formula}"}, f"F.{name}({_INPUT}{arguments}"
    if kinks:
        says["gradient"] = f"The gradient is the derivative of the documented function. {kinks}"
    usual: dict[str, Any] = {"dtypes": dtypes.FLOATS, "effort": 0.35}
    if f"F.{name}" in cases.SWITCHED:
        says["in-place"], usual["pinned"] = IN_PLACE, [f"{example}, inplace=True)"]
    return Operation(name, strategy, f"{example})", says, gradient=True, **usual | more)


OPERATIONS = [
    _activation("silu", cases.plain, "x * sigmoid(x), within 7 ulp.", effort=0.6),
    _activation("mish", cases.plain, "x * tanh(softplus(x)), within 7 ulp."),
    _activation(
        "softplus",
        cases.softplus,
        "log(1 + exp(beta * x)) / beta, within the rounding error of that formula, or stays x "
        "where beta * x is above the threshold. Nothing overflows.",
        "At the threshold it is that of the logarithm.",
        effort=0.5,
    ),
    _activation("logsigmoid", cases.plain, "log(sigmoid(x)), within 4 ulp in both tails too."),
    _activation("elu", cases.elu, "alpha * expm1(x), within 3 ulp, unless x > 0.", _FROM_BELOW),
    _activation("celu", cases.celu, "alpha * expm1(x / alpha), unless x > 0."),
    _activation("selu", cases.plain, "1.0507... * elu(x, 1.6732...), within 5 ulp.", _FROM_BELOW),
    _activation("leaky_relu", cases.leaky_relu, "negative_slope * x, unless x > 0.", _LEAST),
    _activation(
        "prelu",
        cases.prelu,
        "weight * x, unless x > 0. There is one weight, or one for each position on dim 1.",
        _LEAST,
        ", tensor([0.25, 0.5, 0.125, 0.75])",
        rejects={
            "weight-shape": (
                "A weight is refused unless it is 0-dim, or a vector of one element or of one for "
                "each channel.",
                "F.prelu(counting(2, 3), counting(2))",
            ),
            "devices": "F.prelu(counting(2, 3), counting(3, place='cpu'))",
        },
        effort=0.4,
    ),
    _activation(
        "hardtanh", cases.hardtanh, "x clamped to [min_val, max_val].", _FLAT, dtypes=_INTEGERS_TOO
    ),
    _activation("relu6", cases.relu6, "x clamped to [0, 6].", _FLAT, dtypes=_INTEGERS_TOO),
    _activation("hardsigmoid", cases.hard, "x / 6 + 1 / 2, clamped to [0, 1].", _FLAT),
    _activation(
        "hardswish",
        cases.hard,
        "0 up to -3, x from 3 on, and x * (x + 3) / 6 between them.",
        "It is 0 at -3, and 1 at 3.",
    ),
    _activation(
        "threshold",
        cases.threshold,
        "value, unless x is above the threshold.",
        "At the threshold it is 0.",
        ", 0.5, -2.0",
        dtypes=_INTEGERS_TOO,
        effort=0.2,
    ),
    _activation(
        "hardshrink",
        cases.hardshrink,
        "0 where abs(x) <= lambd. The others, NaN among them, stay.",
        "At -lambd and lambd it is 0, unless lambd is.",
    ),
    _activation(
        "softshrink",
        cases.softshrink,
        "0 where abs(x) <= lambd, and moves toward 0 by lambd elsewhere. NaN stays.",
        "At -lambd and lambd it is 0, unless lambd is.",
        rejects={
            "negative-lambda": ("A negative lambd is refused.", "F.softshrink(counting(2), -1.0)")
        },
    ),
    _activation("tanhshrink", cases.plain, "x - tanh(x), with each step rounded.", effort=0.15),
    _activation("softsign", cases.plain, "x / (1 + abs(x)), with each step rounded.", effort=0.15),
    Operation(
        "glu",
        cases.glu,
        example=f"F.glu({_INPUT})",
        says={
            "values": "The first half along dim is multiplied by the sigmoid of the second, within "
            "7 ulp.",
            "shape": "The result has the input's shape, with dim halved.",
        },
        rejects={
            "scalar": ("A 0-dim input is refused.", "F.glu(tensor(1.0))"),
            "bad-dim": "F.glu(counting(2), 1)",
            "odd-size": ("A dim of odd size is refused.", "F.glu(counting(3))"),
        },
        dtypes=dtypes.FLOATS,
        gradient=True,
        effort=0.35,
    ),
]
