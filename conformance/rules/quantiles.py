"""Rules for elements that are chosen by their rank, or by how often they occur."""

from torchconform.reference.core import dtypes
from torchconform.rules.reduction_minmax import WITH_INDICES
from torchconform.spec.operation import Operation
from torchconform.strategies import quantiles

_INPUT = "tensor([[1.0, 5.0, 2.0, 7.0], [4.0, 3.0, 6.0, 0.0]])"
_ONE_OF_EACH_LANE = {
    "shape": "Dim, by default the last, is dropped; with keepdim it gets size 1.",
    "dtype": WITH_INDICES,
    "gradient": "The gradient goes to elements that could have been chosen, and to no other.",
}

OPERATIONS = [
    Operation(
        "kthvalue",
        quantiles.kthvalue,
        example=f"torch.kthvalue({_INPUT}, 2)",
        says={
            "values": "The value is the k-th least along dim, NaN being the largest, with an index "
            "where it occurs.",
            **_ONE_OF_EACH_LANE,
        },
        rejects={
            "bad-dim": "torch.kthvalue(counting(2), 1, 1)",
            "bad-k": (
                "A k below 1 or above dim's size is refused.",
                "torch.kthvalue(counting(2), 3)",
            ),
        },
        dtypes=(*dtypes.FLOATS, *dtypes.INTEGERS),
        out=True,
        gradient=True,
        effort=0.5,
    ),
    Operation(
        "mode",
        quantiles.mode,
        example="torch.mode(tensor([[1.0, 5.0, 1.0], [4.0, 3.0, 3.0]]))",
        says={
            "values": "No value occurs more often along dim than the result, and its index is a "
            "place where it does.",
            **_ONE_OF_EACH_LANE,
        },
        rejects={
            "bad-dim": "torch.mode(counting(2), 1)",
            "empty": ("A dim of size 0 is refused.", "torch.mode(counting(0))"),
        },
        dtypes=dtypes.REAL,
        out=True,
        gradient=True,
        effort=0.5,
    ),
    Operation(
        "quantile",
        quantiles.quantile,
        example=f"torch.quantile({_INPUT}, 0.25, 1)",
        says={
            "values": "The result lies at q times the last index of the sorted lane, and between "
            "two elements as interpolation says. It is NaN if the lane has one.",
            "shape": "Dim, by default every dim, is dropped; with keepdim it gets size 1. A vector "
            "q adds a first dim.",
        },
        rejects={
            "bad-dim": "torch.quantile(counting(2), 0.5, 1)",
            "out-of-range": ("A q outside [0, 1] is refused.", "torch.quantile(counting(2), 1.5)"),
            "rank": (
                "A q of two or more dims is refused.",
                "torch.quantile(counting(2), tensor([[0.5]]))",
            ),
            "interpolation": (
                "An unknown interpolation is refused.",
                "torch.quantile(counting(2), 0.5, interpolation='cubic')",
            ),
        },
        dtypes=(dtypes.float32, dtypes.float64),
        out=True,
        gradient=True,
        effort=0.6,
    ),
]
