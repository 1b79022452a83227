"""Rules for sums, products, means and tests of truth."""

from torchconform.reference.core import dtypes
from torchconform.spec.operation import Operation
from torchconform.strategies import reduction

REDUCED = "The reduced dims, by default all, are dropped; with keepdim they get size 1."
TOTAL_DTYPE = "The result has the given dtype, or else the input's; int64 for integers and bool."


def dim_refusals(name: str) -> dict[str, str]:
    return {
        "bad-dim": f"torch.{name}(counting(2), 1)",
        "repeated-dim": f"torch.{name}(counting(2, 3), (1, -1))",
    }


def _truth(name: str, quantifier: str) -> Operation:
    return Operation(
        name,
        reduction.truth,
        example=f"torch.{name}(tensor([[0.0, 0.0], [0.0, 2.0], [nan, 1.0]]), 1)",
        says={
            "values": f"The result tells whether {quantifier} element is nonzero, as NaN and a "
            "purely imaginary number are.",
            "shape": REDUCED,
            "dtype": "The result is bool, but uint8 for uint8.",
        },
        rejects=dim_refusals(name),
        out=True,
        effort=0.7,
    )


OPERATIONS = [
    Operation(
        "sum",
        reduction.sum,
        example="torch.sum(counting(2, 3), 1)",
        says={
            "values": "The elements are cast to the result's dtype and added up, within the error "
            "bound of a sum in any order. Half precision is accumulated in float32.",
            "shape": REDUCED,
            "dtype": TOTAL_DTYPE,
        },
        rejects=dim_refusals("sum"),
        out=True,
        gradient=True,
    ),
    Operation(
        "mean",
        reduction.mean,
        example="torch.mean(counting(2, 3), 1)",
        says={
            "values": "The elements are cast to the result's dtype, and their sum is divided by "
            "their count. The mean of no elements is NaN.",
            "shape": REDUCED,
            "dtype": "The result has the given dtype, or else the input's.",
        },
        rejects={
            **dim_refusals("mean"),
            "integer": (
                "A result dtype that is neither floating nor complex is refused.",
                "torch.mean(tensor([1, 2]))",
            ),
        },
        out=True,
        gradient=True,
    ),
    Operation(
        "prod",
        reduction.prod,
        example="torch.prod(tensor([[1.0, 2.0, 3.0], [4.0, 0.0, 5.0]]), 1)",
        says={
            "values": "The elements are cast to the result's dtype and multiplied, within the "
            "error bound of a product in any order. The product of no elements is 1.",
            "shape": REDUCED,
            "dtype": TOTAL_DTYPE,
        },
        rejects={"bad-dim": "torch.prod(counting(2), 1)"},
        out=True,
        gradient=True,
    ),
    Operation(
        "logsumexp",
        reduction.logsumexp,
        example="torch.logsumexp(counting(2, 3), 1)",
        says={
            "values": "The result is log(sum(exp(x))), and stays accurate where exp(x) would "
            "overflow or underflow. Of no elements it is -inf.",
            "shape": "The reduced dims are dropped; with keepdim they get size 1.",
            "dtype": "The result has the input's dtype; float32 for integers and bool.",
        },
        rejects=dim_refusals("logsumexp"),
        dtypes=dtypes.FLOATS + dtypes.ALL,
        out=True,
        gradient=True,
    ),
    _truth("any", "some"),
    _truth("all", "every"),
]
