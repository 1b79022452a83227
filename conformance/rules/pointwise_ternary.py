"""Rules for arithmetic on three tensors."""

from collections.abc import Sequence

from torchconform.reference.core import dtypes
from torchconform.reference.core.dtypes import DType
from torchconform.rules.pointwise_arithmetic import PROMOTED
from torchconform.spec.operation import Operation
from torchconform.strategies import pointwise_ternary
from torchconform.strategies.core.forms import Strategy

_BOUND = "within the error of three roundings (six, if complex)."
_PAIR = "counting(2), counting(2)"


def _ternary(
    name: str,
    strategy: Strategy,
    formula: str,
    complex_factor: str,
    among: Sequence[DType],
    **rejects: tuple[str, str],
) -> Operation:
    return Operation(
        name,
        strategy,
        example=f"torch.{name}(counting(2, 3), tensor([2.0, 0.5, 3.0]), tensor([[0.25], [0.75]]))",
        says={
            "values": f"Each element is {formula} {_BOUND}",
            "dtype": PROMOTED,
            "shape": "The three operands' shapes are broadcast.",
        },
        rejects={
            "mismatch": f"torch.{name}({_PAIR}, counting(3))",
            "devices": f"torch.{name}({_PAIR}, counting(2, place='cpu'))",
            "complex-factor": (
                "A factor with an imaginary part is refused for real tensors.",
                f"torch.{name}({_PAIR}, {complex_factor})",
            ),
            **rejects,
        },
        dtypes=among,
        out=True,
        gradient=True,
    )


OPERATIONS = [
    _ternary(
        "lerp", pointwise_ternary.lerp, "input + weight * (end - input),", "1j", dtypes.INEXACT
    ),
    _ternary(
        "addcmul",
        pointwise_ternary.addcmul,
        "input + value * tensor1 * tensor2: wrapped for integers, and otherwise",
        "counting(2), value=1j",
        dtypes.ALL,
    ),
    _ternary(
        "addcdiv",
        pointwise_ternary.addcdiv,
        "input + value * tensor1 / tensor2,",
        "counting(2), value=1j",
        (*dtypes.INEXACT, *dtypes.INEXACT, *dtypes.ALL),
        integers=(
            "A quotient of two integer or bool tensors is refused.",
            "torch.addcdiv(tensor([1.0]), tensor([4]), tensor([2]))",
        ),
    ),
]
