"""Rules for copying a part of a tensor, and for replacing one."""

from torchconform.spec.operation import Operation
from torchconform.strategies import indexing_slice_scatter

_MISMATCH = "A src whose shape is not that of the part is refused."

OPERATIONS = [
    Operation(
        "narrow_copy",
        indexing_slice_scatter.narrow_copy,
        example="torch.narrow_copy(counting(2, 4), 1, -3, 2)",
        says={
            "values": "The result holds length slices along dim from start, which counts from "
            "the end if negative.",
            "shape": "The size along dim is length. The other sizes are the input's.",
        },
        rejects={
            "bad-dim": "torch.narrow_copy(counting(2), 1, 0, 1)",
            "out-of-range": (
                "A negative length, or a range that leaves the dim, is refused.",
                "torch.narrow_copy(counting(3), 0, 2, 2)",
            ),
        },
        out=True,
        gradient=True,
        releases={"gradient": ">=2.13"},
        effort=0.7,
    ),
    Operation(
        "select_scatter",
        indexing_slice_scatter.select_scatter,
        example="torch.select_scatter(counting(2, 3), tensor([7.0, 8.0]), 1, -1)",
        says={"values": "The result is the input with src in the place of one slice along dim."},
        rejects={
            "bad-dim": "torch.select_scatter(counting(2), tensor(7.0), 1, 0)",
            "out-of-range": (
                "An index outside the dim is refused.",
                "torch.select_scatter(counting(2), tensor(7.0), 0, 2)",
            ),
            "mismatch": (_MISMATCH, "torch.select_scatter(counting(2, 3), counting(1), 0, 0)"),
        },
        gradient=True,
        effort=0.7,
    ),
    Operation(
        "slice_scatter",
        indexing_slice_scatter.slice_scatter,
        example="torch.slice_scatter(counting(5), tensor([7.0, 8.0]), 0, 1, None, 2)",
        says={"values": "The result is the input with src at start:end:step along dim."},
        rejects={
            "bad-dim": "torch.slice_scatter(counting(2), counting(2), 1)",
            "bad-step": (
                "A step that is not positive is refused.",
                "torch.slice_scatter(counting(2), counting(2), step=0)",
            ),
            "mismatch": (_MISMATCH, "torch.slice_scatter(counting(2), counting(1))"),
        },
        gradient=True,
    ),
    Operation(
        "as_strided_scatter",
        indexing_slice_scatter.as_strided_scatter,
        example="torch.as_strided_scatter(counting(2, 3), tensor([7.0, 8.0]), (2,), (4,), 1)",
        says={
            "values": "The result is the input with src in the place of the elements that "
            "as_strided would show with the same size, stride and offset."
        },
        rejects={
            "bad-layout": (
                "Sizes and strides of unequal number are refused, as is a negative size, stride "
                "or offset.",
                "torch.as_strided_scatter(counting(3), counting(2), (2,), (-1,), 2)",
            ),
            "out-of-range": (
                "A part that reaches beyond the input's storage is refused.",
                "torch.as_strided_scatter(counting(3), counting(2), (2,), (3,))",
            ),
            "mismatch": (
                _MISMATCH,
                "torch.as_strided_scatter(counting(3), counting(1), (2,), (1,))",
            ),
        },
        gradient=True,
    ),
]
