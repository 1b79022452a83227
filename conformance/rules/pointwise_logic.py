"""Rules for operations on truth values and on bits."""

from dataclasses import replace

from torchconform.rules.pointwise_arithmetic import binary
from torchconform.spec.operation import Operation
from torchconform.strategies import pointwise_logic
from torchconform.strategies.core.forms import Strategy

_INTEGERS = "tensor([[12, -7, 0], [0, 5, 96]]), tensor([2, 0, 3])"
_TRUTH = "Zeros are false, and all other values true, NaN too."
_BOOL = "The result is bool."
_INEXACT = "A floating-point or complex operand is refused."


def _on_bits(name: str, strategy: Strategy, values: str) -> Operation:
    rejects = {"inexact": (_INEXACT, f"torch.{name}(tensor([1.0]), tensor([1]))")}
    declared = binary(name, strategy, values, rejects, gradient=False, example=_INTEGERS)
    return replace(declared, dtypes=pointwise_logic.INTEGRAL, effort=0.6)


OPERATIONS = [
    *(
        binary(
            f"logical_{name}",
            pointwise_logic.logical,
            f"Each element tells whether {meaning} true. {_TRUTH}",
            {},
            dtype=_BOOL,
            gradient=False,
            example=_INTEGERS,
            effort=0.6,
        )
        for name, meaning in (
            ("and", "both operands are"),
            ("or", "either operand is"),
            ("xor", "exactly one operand is"),
        )
    ),
    Operation(
        "logical_not",
        pointwise_logic.logical_not,
        example="torch.logical_not(tensor([0.0, 1.5, nan]))",
        says={
            "values": f"Each element tells whether the input's is false. {_TRUTH}",
            "dtype": _BOOL,
        },
        out=True,
        effort=0.4,
    ),
    *(
        _on_bits(
            f"bitwise_{name}",
            pointwise_logic.bitwise,
            f"Each bit is the {name.upper()} of the operands' bits, in two's complement.",
        )
        for name in ("and", "or", "xor")
    ),
    Operation(
        "bitwise_not",
        pointwise_logic.bitwise_not,
        example="torch.bitwise_not(tensor([0, -1, 5]))",
        says={"values": "Each bit is inverted, in two's complement; a bool is negated."},
        rejects={"inexact": (_INEXACT, "~tensor([1.0])")},
        dtypes=pointwise_logic.INTEGRAL,
        out=True,
        effort=0.4,
    ),
    _on_bits(
        "bitwise_left_shift",
        pointwise_logic.shift,
        "Each element is input * 2 ** other, wrapped. A negative count is left open.",
    ),
    _on_bits(
        "bitwise_right_shift",
        pointwise_logic.shift,
        "Each element is input / 2 ** other, rounded down. A count that is negative, or not below "
        "the dtype's width, is left open.",
    ),
]
