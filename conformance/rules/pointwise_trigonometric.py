"""Rules for trigonometric and hyperbolic functions, and coordinates in the plane."""

from torchconform.reference.core import dtypes
from torchconform.rules.pointwise_binary import real_binary
from torchconform.rules.pointwise_unary import MOSTLY_REAL_FLOATS, unary, within
from torchconform.strategies import pointwise_trigonometric as cases
from torchconform.strategies.pointwise_unary import exponential

_RARE = 0.2  # the effort on functions that few programs call

OPERATIONS = [
    unary("tan", cases.tan, f"Each element's tangent is {within(4, 8)}", effort=_RARE),
    unary("sinh", exponential, f"Each element's hyperbolic sine is {within(3, 8)}", effort=_RARE),
    unary("cosh", exponential, f"Each element's hyperbolic cosine is {within(3, 8)}", effort=_RARE),
    *(
        unary(
            name,
            strategy,
            f"Each element's {what} is {within(2)}{outside}",
            "tensor([0.25, -0.5, 0.75])",
            dtypes=MOSTLY_REAL_FLOATS,
            effort=_RARE,
        )
        for name, strategy, what, outside in (
            ("asin", cases.within_one, "arcsine", " It is NaN beyond -1 and 1."),
            ("acos", cases.within_one, "arccosine", " It is NaN beyond -1 and 1."),
            ("atan", cases.bounded, "arctangent", ""),
        )
    ),
    real_binary(
        "atan2",
        cases.atan2,
        f"Each element is the angle of the point (other, input), from -pi to pi, {within(3)} The "
        "signs of zeros choose the quadrant.",
    ),
    real_binary(
        "hypot",
        cases.hypot,
        f"Each element is sqrt(input ** 2 + other ** 2), {within(3)} No square overflows.",
        dtypes=dtypes.FLOATS,
        effort=_RARE,
    ),
    real_binary(
        "polar",
        cases.polar,
        "Each element is abs * (cos(angle) + sin(angle) * 1j), within 3 ulp in norm, unless abs is "
        "negative.",
        {
            "mixed-dtypes": (
                "Operands of two dtypes are refused.",
                "torch.polar(counting(2), counting(2, dtype=torch.float64))",
            ),
            "non-float": (
                "An integer, bool or complex dtype is refused.",
                "torch.polar(tensor([1]), tensor([2]))",
            ),
        },
        dtype="The result is complex64 for float32, and complex128 for float64.",
        dtypes=(dtypes.float32, dtypes.float64),
        effort=0.3,
    ),
]
