"""Rules for views of a part of a tensor."""

from torchconform.rules.views_reshape import ZERO_DIM
from torchconform.spec.operation import VIEWS, Operation
from torchconform.strategies import views_slice

FROM_FIRST = "Each dim keeps its stride, and the offset is that of the first element."

OPERATIONS = [
    Operation(
        "narrow",
        views_slice.narrow,
        example="torch.narrow(counting(2, 5), 1, -4, 3)",
        says={
            "values": "The elements are those from start on along dim. A negative start counts "
            "from the end.",
            "shape": "dim has the given length, and the other sizes stay.",
            "strides": FROM_FIRST,
        },
        rejects={
            "scalar": (ZERO_DIM, "tensor(1.0).narrow(0, 0, 1)"),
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
            "strides": FROM_FIRST,
        },
        rejects={
            "scalar": (ZERO_DIM, "tensor(1.0).select(0, 0)"),
            "bad-dim": "counting(2).select(1, 0)",
            "out-of-range": ("An index outside dim is refused.", "counting(2).select(0, 2)"),
        },
        sharing=VIEWS,
        gradient=True,
        effort=0.6,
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
]
