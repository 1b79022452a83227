"""Rules for variance and standard deviation."""

from torchconform.reference.core import dtypes
from torchconform.rules.reduction import REDUCED, dim_refusals
from torchconform.spec.operation import Operation
from torchconform.strategies import reduction_variance


def _spread(name: str, formula: str) -> Operation:
    return Operation(
        name,
        reduction_variance.spread,
        example=f"torch.{name}(tensor([[1.0, 5.0, 2.0], [4.0, 3.0, 6.0]]), 1)",
        says={
            "values": f"The result is {formula}, and stays accurate where the mean is large. The "
            "correction is 1 by default, and 0 if not unbiased.",
            "shape": REDUCED,
            "dtype": "The result has the real counterpart of the input's dtype.",
        },
        rejects={
            **dim_refusals(name),
            "integer": ("An integer or bool input is refused.", f"torch.{name}(tensor([1, 2]))"),
        },
        dtypes=dtypes.INEXACT,
        out=True,
        gradient=True,
    )


OPERATIONS = [
    _spread("var", "sum(|x - mean|**2) / max(0, count - correction)"),
    _spread("std", "the square root of sum(|x - mean|**2) / max(0, count - correction)"),
]
