"""Rules for rounding and for remainders."""

from torchconform.reference.core import dtypes
from torchconform.rules.pointwise_arithmetic import binary, whole_refusals
from torchconform.spec.operation import Operation
from torchconform.strategies import pointwise_rounding

_NOT_WHOLE = "tensor([[5.5, -7.25, 1.0], [-3.0, 0.5, 10.0]]), tensor([2.0, 0.75, -3.0])"

OPERATIONS = [
    *(
        Operation(
            name,
            strategy,
            example=f"torch.{name}(tensor([-1.75, -0.25, 0.625, 2.25]))",
            says={"values": f"{values} Integers stay as they are, and a zero keeps the sign."},
            rejects={"complex": ("A complex tensor is refused.", f"torch.{name}(tensor([1j]))")},
            dtypes=(*dtypes.FLOATS, *dtypes.ALL),
            out=True,
            gradient=True,
            effort=effort,
        )
        for name, strategy, effort, values in (
            (
                "floor",
                pointwise_rounding.to_whole,
                0.6,
                "Each element is rounded down to a whole number.",
            ),
            (
                "ceil",
                pointwise_rounding.to_whole,
                0.6,
                "Each element is rounded up to a whole number.",
            ),
            (
                "trunc",
                pointwise_rounding.to_whole,
                0.25,
                "Each element is rounded toward zero, to a whole number.",
            ),
            (
                "round",
                pointwise_rounding.round,
                1.0,
                "Each element is rounded to the nearest whole number, and a tie to the even one. "
                "With decimals, it is scaled by that power of ten first and scaled back after.",
            ),
        )
    ),
    binary(
        "remainder",
        pointwise_rounding.remainder,
        "Each element is input % other as in Python, with the divisor's sign, correctly rounded. "
        "A float divisor of zero gives NaN.",
        whole_refusals("remainder"),
        example=_NOT_WHOLE,
    ),
    binary(
        "fmod",
        pointwise_rounding.fmod,
        "Each element is exactly what truncating division leaves over, with the dividend's sign. "
        "A float divisor of zero gives NaN.",
        whole_refusals("fmod"),
        example=_NOT_WHOLE,
    ),
]
