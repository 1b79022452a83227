"""Rules for counting elements."""

from torchconform.reference.core import dtypes
from torchconform.spec.operation import Operation
from torchconform.strategies import counting


def _unique(name: str, listed: str, effort: float) -> Operation:
    return Operation(
        name,
        counting.unique,
        example=f"torch.{name}(tensor([3.0, 3.0, 1.0, 3.0]), return_inverse=True, "
        "return_counts=True)",
        says={
            "values": f"{listed} With a dim, whole slices are compared. The inverse gives the "
            "place of each in that list, and the counts how many have that place.",
            "shape": "The list is a vector, or has the input's other sizes beside dim. The inverse "
            "has the input's shape, or with a dim that one size.",
            "dtype": "The list has the input's dtype, and the inverse and the counts int64.",
        },
        rejects={"bad-dim": f"torch.{name}(counting(2), dim=1)"},
        dtypes=dtypes.REAL,
        effort=effort,
    )


OPERATIONS = [
    Operation(
        "histc",
        counting.histc,
        example="torch.histc(tensor([1.0, 2.0, 1.0, 5.0]), 4, 0, 4)",
        says={
            "values": "Each of the equal bins from min to max counts the elements from its left "
            "edge on, and the last has max too. NaN and elements outside are ignored. If both ends "
            "are 0, they are the least and the largest element.",
            "shape": "The result is a vector with an element for each bin.",
        },
        rejects={
            "bins": ("Fewer bins than one are refused.", "torch.histc(counting(2), 0)"),
            "range": ("A min above max is refused.", "torch.histc(counting(2), 2, 2, 1)"),
        },
        dtypes=dtypes.FLOATS,
        out=True,
        effort=0.6,
    ),
    Operation(
        "bincount",
        counting.bincount,
        example="torch.bincount(tensor([2, 0, 2]), tensor([0.5, 1.0, 2.0]))",
        says={
            "values": "Element n counts the times that n occurs, or adds up their weights within "
            "the error of a sum in any order.",
            "shape": "The result is a vector that reaches the largest number, and has at least "
            "minlength elements.",
            "dtype": "Counts are int64. Sums are float32 for such weights, and float64 for others.",
        },
        rejects={
            "rank": ("An input that is no vector is refused.", "torch.bincount(tensor([[1]]))"),
            "index-dtype": ("An input of floats is refused.", "torch.bincount(counting(2))"),
            "negative": (
                "A negative number or minlength is refused.",
                "torch.bincount(tensor([1]), minlength=-1)",
            ),
            "mismatch": (
                "Weights of another shape than the input's are refused.",
                "torch.bincount(tensor([1]), counting(2))",
            ),
        },
        dtypes=dtypes.INTEGERS,
        effort=0.5,
    ),
    _unique(
        "unique",
        "Each value is listed once, in ascending order if sorted. NaN ranks highest, and equals "
        "nothing.",
        effort=0.7,
    ),
    _unique("unique_consecutive", "The first of each run of equal elements is listed.", effort=0.4),
]
