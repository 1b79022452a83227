"""Rules for masks."""

from torchconform.spec.operation import Operation
from torchconform.strategies import indexing_mask

_MASK_DTYPE = "A mask that is not bool (or, in older releases, uint8) is refused."
SOURCE_DTYPE = "A source of another dtype than the input's is refused."
_GROWN = "The result has the shape that input and mask broadcast to."
_INDICES = {
    "values": "The coordinates of the elements that are not zero come in row-major order.",
    "shape": "There is a row for each such element and a column for each dim.",
    "dtype": "Coordinates are int64.",
}


def value_refusals(call: str) -> dict[str, tuple[str, str]]:
    """`call` fills an int8 tensor, with `{}` for the value."""
    return {
        "dimensioned": ("A value tensor that is not 0-dim is refused.", call.format("tensor([1])")),
        "overflow": ("A value that the input's dtype cannot hold is refused.", call.format(300)),
    }


OPERATIONS = [
    Operation(
        "masked_select",
        indexing_mask.masked_select,
        example="torch.masked_select(counting(2, 3), tensor([True, False, True]))",
        says={
            "values": "Input and mask broadcast, and the chosen elements come in row-major order.",
            "shape": "The result is a vector with an element for each True of the broadcast mask.",
        },
        rejects={
            "mismatch": "torch.masked_select(counting(3), tensor([True, False]))",
            "mask-dtype": (_MASK_DTYPE, "torch.masked_select(counting(2), tensor([1, 0]))"),
        },
        out=True,
        gradient=True,
    ),
    Operation(
        "masked_fill",
        indexing_mask.masked_fill,
        example="torch.masked_fill(counting(2, 3), tensor([True, False, True]), 9.0)",
        says={
            "values": "The value, cast to the input's dtype, replaces the elements where the "
            "broadcast mask is True.",
            "shape": _GROWN,
        },
        rejects={
            "mismatch": "counting(3).masked_fill(tensor([True, False]), 1.0)",
            "mask-dtype": (_MASK_DTYPE, "counting(2).masked_fill(tensor([1, 0]), 1.0)"),
            **value_refusals("counting(1, dtype=torch.int8).masked_fill(tensor([True]), {})"),
        },
        gradient=True,
        docs="generated/torch.Tensor.masked_fill_.html",
    ),
    Operation(
        "masked_scatter",
        indexing_mask.masked_scatter,
        example="torch.masked_scatter(counting(2, 2), tensor([False, True]), tensor([7.0, 8.0]))",
        says={
            "values": "The source's first elements replace those where the broadcast mask is "
            "True, both in row-major order.",
            "shape": _GROWN,
        },
        rejects={
            "mismatch": "counting(3).masked_scatter(tensor([True, False]), counting(3))",
            "mask-dtype": (_MASK_DTYPE, "counting(2).masked_scatter(tensor([1, 0]), counting(2))"),
            "source-dtype": (
                SOURCE_DTYPE,
                "counting(1).masked_scatter(tensor([True]), tensor([1]))",
            ),
            "small-source": (
                "A source with fewer elements than the mask chooses is refused.",
                "counting(2).masked_scatter(tensor([True]), counting(1))",
            ),
        },
        gradient=True,
        docs="generated/torch.Tensor.masked_scatter_.html",
    ),
    Operation(
        "nonzero",
        indexing_mask.nonzero,
        example="torch.nonzero(tensor([[0.0, 2.0], [nan, -0.0]]))",
        says=_INDICES | {"shape": f"{_INDICES['shape']} With as_tuple, each column is a vector."},
        out=True,
        pinned=["torch.nonzero(tensor(3), as_tuple=True)"],
    ),
    Operation(
        "argwhere",
        indexing_mask.argwhere,
        example="torch.argwhere(tensor([[0.0, 2.0], [nan, -0.0]]))",
        says=_INDICES,
        effort=0.5,
    ),
    Operation(
        "where",
        indexing_mask.where,
        example="torch.where(tensor([[True], [False]]), counting(3), tensor(9.0))",
        says={
            "values": "An element comes from input where the condition holds, else from other. "
            "The condition alone gives what nonzero does with as_tuple.",
            "shape": "The condition and both branches broadcast.",
            "dtype": "The result has the branches' promoted dtype.",
        },
        rejects={
            "mismatch": "torch.where(tensor([True, False]), counting(3), counting(3))",
            "devices": "torch.where(tensor([True]), counting(1), counting(1, place='cpu'))",
            "mask-dtype": (_MASK_DTYPE, "torch.where(tensor([1]), counting(1), counting(1))"),
            "one-branch": (
                "A call with one branch of the two is refused.",
                "torch.where(tensor([True]), counting(1))",
            ),
            "overflow": (
                "A number that the result's dtype cannot hold is refused.",
                "torch.where(tensor([True]), counting(1, dtype=torch.int8), 300)",
            ),
        },
        out=True,
        gradient=True,
        pinned=["torch.where(tensor([[True, False], [True, True]]))"],
    ),
]
