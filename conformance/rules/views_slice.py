"""Rules for views of a part of a tensor, and of its dims regrouped or moved."""

from torchconform.spec.operation import VIEWS, Operation
from torchconform.strategies import views_slice

_ROW_MAJOR = "The elements keep their row-major order."
_SCALAR = "A 0-dim input is refused."
_FROM_FIRST = "Each dim keeps its stride, and the offset is that of the first element."

OPERATIONS = [
    Operation(
        "flatten",
        views_slice.flatten,
        example="torch.flatten(counting(2, 3, 4), 1)",
        says={
            "values": _ROW_MAJOR,
            "shape": "The dims from start_dim to end_dim become one. A 0-dim input gives (1,).",
            "strides": "A view steps through the input's own elements, from the same offset.",
        },
        rejects={
            "bad-dim": "counting(2, 3).flatten(2)",
            "order": ("A start_dim after end_dim is refused.", "counting(2, 3).flatten(1, 0)"),
        },
        sharing=(
            "returns-self-view-or-copy",
            "The result is the input if no dims merge, else a view if one can have the shape, "
            "else a copy.",
        ),
        gradient=True,
        effort=0.7,
    ),
    Operation(
        "unflatten",
        views_slice.unflatten,
        example="torch.unflatten(counting(2, 6), 1, (3, -1))",
        says={
            "values": _ROW_MAJOR,
            "shape": "sizes take the place of dim. One may be -1, and is then worked out.",
            "strides": "The new dims step through dim's elements. Other strides and offset stay.",
        },
        rejects={
            "scalar": (_SCALAR, "tensor(1.0).unflatten(0, (1,))"),
            "bad-dim": "counting(4).unflatten(1, (2, 2))",
            "bad-size": (
                "A size below -1, a second -1, or a -1 beside a 0 is refused.",
                "counting(4).unflatten(0, (-1, -1))",
            ),
            "mismatch": (
                "Sizes whose product is not dim's size are refused.",
                "counting(4).unflatten(0, (2, 3))",
            ),
        },
        sharing=VIEWS,
        gradient=True,
        effort=0.6,
    ),
    Operation(
        "narrow",
        views_slice.narrow,
        example="torch.narrow(counting(2, 5), 1, -4, 3)",
        says={
            "values": "The elements are those from start on along dim. A negative start counts "
            "from the end.",
            "shape": "dim has the given length, and the other sizes stay.",
            "strides": _FROM_FIRST,
        },
        rejects={
            "scalar": (_SCALAR, "tensor(1.0).narrow(0, 0, 1)"),
            "bad-dim": "counting(2).narrow(1, 0, 1)",
            "bad-size": ("A negative length is refused.", "counting(2).narrow(0, 1, -1)"),
            "out-of-range": (
                "A stretch that does not lie within dim is refused.",
                "counting(2).narrow(0, 1, 2)",
            ),
            "bad-tensor": (
                "A tensor for start is refused unless it is a 0-dim integer.",
                "counting(2).narrow(0, tensor(True), 1)",
            ),
        },
        sharing=VIEWS,
        gradient=True,
        effort=0.7,
    ),
    Operation(
        "select",
        views_slice.select,
        example="torch.select(counting(2, 3), 1, -1)",
        says={
            "values": "The elements are those at index on dim. A negative one counts from the end.",
            "shape": "dim goes, and the other sizes stay.",
            "strides": _FROM_FIRST,
        },
        rejects={
            "scalar": (_SCALAR, "tensor(1.0).select(0, 0)"),
            "bad-dim": "counting(2).select(1, 0)",
            "out-of-range": ("An index outside dim is refused.", "counting(2).select(0, 2)"),
        },
        sharing=VIEWS,
        gradient=True,
        effort=0.6,
    ),
    Operation(
        "tensor_split",
        views_slice.tensor_split,
        example="torch.tensor_split(counting(2, 7), 3, 1)",
        says={
            "values": "The pieces are the slices along dim from each cut to the next.",
            "shape": "The result is a tuple: cut at the given indices, or into exactly the given "
            "number of sections, of which the first few are one longer than the rest.",
            "strides": _FROM_FIRST,
        },
        rejects={
            "scalar": (_SCALAR, "tensor(1.0).tensor_split(1)"),
            "bad-dim": "counting(2).tensor_split(1, 1)",
            "bad-count": ("Fewer than one section is refused.", "counting(2).tensor_split(0)"),
            "bad-tensor": (
                "A tensor of cuts is refused unless it is int64, on the host and at most 1-dim.",
                "counting(2).tensor_split(tensor([[1]], place='cpu'))",
            ),
        },
        sharing=VIEWS,
        gradient=True,
        effort=0.7,
    ),
    Operation(
        "diagonal",
        views_slice.diagonal,
        example="torch.diagonal(counting(3, 4, 2), 1)",
        says={
            "values": "The elements are those whose coordinate on dim2 is offset more than that "
            "on dim1.",
            "shape": "dim1 and dim2 go, and the diagonal's length comes last. It may be 0.",
            "strides": "The last stride is the sum of those of dim1 and dim2. The others stay.",
        },
        rejects={
            "bad-dim": "counting(2).diagonal()",
            "repeated-dim": "counting(2, 2).diagonal(0, 1, -1)",
        },
        sharing=VIEWS,
        gradient=True,
    ),
    Operation(
        "unfold",
        views_slice.unfold,
        example="counting(2, 7).unfold(1, 3, 2)",
        says={
            "values": "The k-th window holds the elements from k * step on along dimension.",
            "shape": "dimension counts the whole windows, and their size comes last.",
            "strides": "dimension's stride is multiplied by step, and its old one comes last.",
        },
        rejects={
            "bad-dim": "counting(2).unfold(1, 1, 1)",
            "bad-size": (
                "A size that is negative, or more than dimension has, is refused.",
                "counting(2).unfold(0, 3, 1)",
            ),
            "bad-step": ("A step below 1 is refused.", "counting(2).unfold(0, 1, 0)"),
        },
        sharing=VIEWS,
        gradient=True,
    ),
    Operation(
        "as_strided",
        views_slice.as_strided,
        example="torch.as_strided(counting(3, 3), (2, 2), (1, 2), 1)",
        says={
            "values": "Each element is the storage's at the offset plus its coordinates times "
            "the strides.",
            "shape": "The result has the given sizes.",
            "strides": "The strides are as given. So is the offset, or else it is the input's.",
        },
        rejects={
            "mismatch": (
                "Sizes and strides of different lengths are refused.",
                "counting(4).as_strided((2, 2), (1,))",
            ),
            "bad-size": ("A negative size is refused.", "counting(4).as_strided((-1,), (1,))"),
            "outside-storage": (
                "A view with an element outside the storage is refused.",
                "counting(4).as_strided((2,), (2,), 2)",
            ),
        },
        sharing=VIEWS,
        gradient=True,
    ),
    Operation(
        "movedim",
        views_slice.movedim,
        example="torch.movedim(counting(2, 3, 4), (0, 1), (-1, 0))",
        says={
            "values": "Each element's coordinates move with their dims.",
            "shape": "Each dim of source goes to its destination, and the rest keep their order.",
            "strides": "Each dim keeps its stride, and the storage offset stays.",
        },
        rejects={
            "bad-dim": "counting(2, 3).movedim(0, 2)",
            "repeated-dim": "counting(2, 3).movedim((0, 1), (0, -2))",
            "mismatch": (
                "Unequal numbers of sources and destinations are refused.",
                "counting(2, 3).movedim((0, 1), (0,))",
            ),
        },
        sharing=VIEWS,
        gradient=True,
        effort=0.7,
    ),
]
