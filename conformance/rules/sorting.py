"""Rules for sorting."""

from torchconform.reference.core import dtypes
from torchconform.rules.reduction_minmax import WITH_INDICES
from torchconform.spec.operation import Operation
from torchconform.strategies import sorting

OPERATIONS = [
    Operation(
        "topk",
        sorting.topk,
        example="torch.topk(tensor([[1.0, 5.0, 2.0], [4.0, 3.0, 6.0]]), 2)",
        says={
            "values": "The values are the k largest, or least, along dim, NaN being the largest; "
            "in order if sorted. The indices are distinct and select the values.",
            "shape": "Both results have the input's shape, with size k along dim.",
            "dtype": WITH_INDICES,
        },
        rejects={
            "bad-dim": "torch.topk(counting(2), 1, 1)",
            "bad-k": ("A k below 0 or above dim's size is refused.", "torch.topk(counting(2), 3)"),
        },
        dtypes=dtypes.REAL,
        out=True,
        gradient=True,
    ),
    Operation(
        "sort",
        sorting.sort,
        example="torch.sort(tensor([[1.0, 5.0, 2.0], [4.0, 3.0, 6.0]]))",
        says={
            "values": "The values ascend, or descend, along dim, NaN being the largest. The "
            "indices are distinct and select the values; if stable, ties keep their order.",
            "dtype": WITH_INDICES,
        },
        rejects={"bad-dim": "torch.sort(counting(2), 1)"},
        dtypes=dtypes.REAL,
        out=True,
        gradient=True,
    ),
    Operation(
        "argsort",
        sorting.sort,
        example="torch.argsort(tensor([[1.0, 5.0, 2.0], [4.0, 3.0, 6.0]]))",
        says={
            "values": "The indices are distinct and put each lane in ascending, or descending, "
            "order, NaN being the largest; if stable, ties keep their order.",
            "dtype": "The result is int64.",
        },
        rejects={"bad-dim": "torch.argsort(counting(2), 1)"},
        dtypes=dtypes.REAL,
    ),
]
