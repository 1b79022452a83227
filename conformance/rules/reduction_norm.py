"""Rules for vector norms."""

from torchconform.reference.core import dtypes
from torchconform.rules.reduction import REDUCED
from torchconform.spec.operation import Operation
from torchconform.strategies import reduction_norm


def _norm(name: str, effort: float) -> Operation:
    return Operation(
        name,
        reduction_norm.norm,
        example=f"torch.{name}(counting(2, 3), 2, 1)",
        says={
            "values": "The result is sum(|x|**p)**(1/p) over the flattened dims: the largest "
            "modulus for inf, the least for -inf, and the count of nonzero elements for 0. Over "
            "dims of size 1 it is the modulus, which does not overflow.",
            "shape": REDUCED,
            "dtype": "The result has the real counterpart of the given dtype, or of the input's.",
        },
        rejects={
            "bad-dim": f"torch.{name}(counting(2), 2, 1)",
            "repeated-dim": f"torch.{name}(counting(2, 3), 2, (1, -1))",
            "integer": ("An integer or bool input is refused.", f"torch.{name}(tensor([1, 2]))"),
            "narrowing": (
                "A dtype that is narrower than the input's, or of another category, is refused.",
                f"torch.{name}(counting(2), dtype=torch.float16)",
            ),
        },
        dtypes=dtypes.INEXACT,
        out=True,
        gradient=True,
        docs="generated/torch.linalg.vector_norm.html",
        effort=effort,
    )


OPERATIONS = [_norm("norm", 0.7), _norm("linalg.vector_norm", 0.5)]
