"""Rules for looking values up among others."""

from torchconform.spec.operation import Operation
from torchconform.strategies import searching

_PLACES = {
    "dtype": "The result is int64, or int32 with out_int32.",
    "shape": "The result has the shape of the values, and is 0-dim for a number.",
}

OPERATIONS = [
    Operation(
        "searchsorted",
        searching.searchsorted,
        example="torch.searchsorted(tensor([1.0, 3.0, 3.0, 7.0]), tensor([3.0, 8.0, 2.0]))",
        says={
            "values": "Each index is the first place, or on the right side the last, at which the "
            "value keeps its lane sorted, NaN being the largest. A sorter gives the lanes' order.",
            **_PLACES,
        },
        rejects={
            "rank": ("A 0-dim sequence is refused.", "torch.searchsorted(tensor(1.0), 1.0)"),
            "mismatch": (
                "Unless the sequence is a vector, values that differ from it in any size but the "
                "last are refused.",
                "torch.searchsorted(counting(2, 2), counting(3, 2))",
            ),
            "side": (
                "An unknown side is refused, and so is 'left' with right=True.",
                "torch.searchsorted(counting(2), 1.0, side='left', right=True)",
            ),
            "sorter": (
                "A sorter is refused unless it has integers, in the sequence's shape.",
                "torch.searchsorted(counting(2), 1.0, sorter=tensor([0]))",
            ),
            "out-of-range": (
                "A sorter with an index outside its lane is refused.",
                "torch.searchsorted(counting(2), 1.0, sorter=tensor([0, 2]))",
            ),
        },
        dtypes=searching.NUMBERS,
        out=True,
        effort=0.7,
    ),
    Operation(
        "bucketize",
        searching.bucketize,
        example="torch.bucketize(tensor([3.0, 8.0, 2.0]), tensor([1.0, 3.0, 7.0]))",
        says={
            "values": "Each index counts the boundaries below the value, and with right=True one "
            "that equals it. NaN is above them all.",
            **_PLACES,
        },
        rejects={
            "rank": (
                "Boundaries that are no vector are refused.",
                "torch.bucketize(counting(2), counting(1, 2))",
            ),
        },
        dtypes=searching.NUMBERS,
        out=True,
        effort=0.4,
    ),
    Operation(
        "isin",
        searching.isin,
        example="torch.isin(tensor([[1, 2], [3, 4]]), tensor([2, 3]))",
        says={
            "values": "Each result says whether the element equals a test element, or with invert "
            "whether it equals none. NaN equals nothing.",
            "dtype": "The result is bool.",
            "shape": "The result has the shape of the elements, and is 0-dim for a number.",
        },
        dtypes=searching.NUMBERS,
        out=True,
        effort=0.8,
    ),
]
