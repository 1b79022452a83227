"""Rules for sums, means and norms."""

from torchconform.operation import Operation
from torchconform.reference.core import dtypes
from torchconform.strategies import reduce

_SHAPE = "The reduced dims, by default all, are dropped; with keepdim they get size 1."

OPERATIONS = [
    Operation(
        "sum",
        reduce.sum,
        example="torch.sum(counting(2, 3), 1)",
        says={
            "values": "The elements are cast to the result's dtype and added up, within the error "
            "bound of a sum in any order. Half precision is accumulated in float32.",
            "shape": _SHAPE,
            "dtype": "The result has the given dtype, or else the input's; int64 for integers and "
            "bool.",
        },
        rejects={
            "bad-dim": "torch.sum(counting(2), 1)",
            "repeated-dim": "torch.sum(counting(2, 3), (1, -1))",
        },
        out=True,
        gradient=True,
    ),
    Operation(
        "mean",
        reduce.mean,
        example="torch.mean(counting(2, 3), 1)",
        says={
            "values": "The elements are cast to the result's dtype, and their sum is divided by "
            "their count. The mean of no elements is NaN.",
            "shape": _SHAPE,
            "dtype": "The result has the given dtype, or else the input's.",
        },
        rejects={
            "bad-dim": "torch.mean(counting(2), 1)",
            "repeated-dim": "torch.mean(counting(2, 3), (1, -1))",
            "integer": (
                "A result dtype that is neither floating nor complex is refused.",
                "torch.mean(tensor([1, 2]))",
            ),
        },
        out=True,
        gradient=True,
    ),
    Operation(
        "norm",
        reduce.norm,
        example="torch.norm(counting(2, 3), 2, 1)",
        says={
            "values": "The result is sum(|x|**p)**(1/p) over the flattened dims: the largest "
            "modulus for inf, the least for -inf, and the count of nonzero elements for 0. For a "
            "single element it is the modulus, which does not overflow.",
            "shape": _SHAPE,
            "dtype": "The result has the real counterpart of the given dtype, or of the input's.",
        },
        rejects={
            "bad-dim": "torch.norm(counting(2), 2, 1)",
            "repeated-dim": "torch.norm(counting(2, 3), 2, (1, -1))",
            "integer": ("An integer or bool input is refused.", "torch.norm(tensor([1, 2]))"),
            "narrowing": (
                "A dtype that is narrower than the input's, or of another category, is refused.",
                "torch.linalg.vector_norm(counting(2), dtype=torch.float16)",
            ),
        },
        dtypes=dtypes.INEXACT,
        out=True,
        gradient=True,
        docs="generated/torch.linalg.vector_norm.html",
    ),
]
