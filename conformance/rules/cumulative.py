"""Rules for running sums, products and extremes."""

from torchconform.reference.core import dtypes
from torchconform.rules.reduction import TOTAL_DTYPE
from torchconform.rules.reduction_minmax import WITH_INDICES
from torchconform.spec.operation import Operation
from torchconform.strategies import cumulative
from torchconform.strategies.core.forms import Strategy

_INPUT = "tensor([[2.0, 5.0, 1.0], [4.0, 0.0, 6.0]])"


def _total(name: str, strategy: Strategy, noun: str) -> Operation:
    return Operation(
        name,
        strategy,
        example=f"torch.{name}({_INPUT}, 1)",
        says={
            "values": f"The elements are cast to the result's dtype. Each result is the {noun} of "
            f"those up to it along dim, within the error bound of a {noun} in any order.",
            "dtype": f"{TOTAL_DTYPE} In place, it has the target's.",
        },
        rejects={"bad-dim": f"torch.{name}(counting(2), 1)"},
        out=True,
        gradient=True,
        pinned=[f"{_INPUT}.{name}_(1)"],
    )


def _record(name: str, superlative: str) -> Operation:
    return Operation(
        name,
        cumulative.record,
        example=f"torch.{name}({_INPUT}, 1)",
        says={
            "values": f"Each value is the {superlative} element up to it along dim, or NaN from "
            "the first NaN on. Its index is a place, no later than its own, that holds it.",
            "dtype": WITH_INDICES,
        },
        rejects={"bad-dim": f"torch.{name}(counting(2), 1)"},
        dtypes=dtypes.REAL,
        out=True,
        gradient=True,
    )


OPERATIONS = [
    _total("cumsum", cumulative.cumsum, "sum"),
    _total("cumprod", cumulative.cumprod, "product"),
    _record("cummax", "largest"),
    _record("cummin", "least"),
]
