"""Rules for views with dims in another order."""

from torchconform.rules.views_reshape import KEPT_STRIDES, LAYOUT_IN_PLACE
from torchconform.spec.operation import VIEWS, Operation
from torchconform.strategies import views_transpose

OPERATIONS = [
    Operation(
        "permute",
        views_transpose.permute,
        example="torch.permute(counting(2, 3, 4), (2, 0, 1))",
        says={
            "values": "An element's k-th coordinate is its dims[k]-th in the input.",
            "shape": "The k-th size is the input's dims[k]-th.",
            "strides": KEPT_STRIDES,
        },
        rejects={
            "bad-dim": "counting(2, 3).permute(0, 2)",
            "repeated-dim": "counting(2, 3).permute(0, -2)",
            "mismatch": ("Too many dims or too few are refused.", "counting(2, 3).permute(0)"),
        },
        sharing=VIEWS,
        gradient=True,
    ),
    Operation(
        "transpose",
        views_transpose.transpose,
        example="torch.transpose(counting(2, 3, 4), 0, -1)",
        says={
            "values": "Each element's coordinates on dim0 and dim1 change places.",
            "shape": "The sizes of dim0 and dim1 change places.",
            "strides": KEPT_STRIDES,
            "in-place": LAYOUT_IN_PLACE,
        },
        rejects={"bad-dim": "counting(2, 3).transpose(0, 2)"},
        sharing=VIEWS,
        gradient=True,
        pinned=["counting(2, 3).transpose_(0, 1)"],
    ),
    Operation(
        "t",
        views_transpose.t,
        example="torch.t(counting(2, 3))",
        says={
            "values": "Each element's coordinates are reversed.",
            "shape": "The sizes are reversed.",
            "strides": KEPT_STRIDES,
            "in-place": LAYOUT_IN_PLACE,
        },
        rejects={"rank": ("t refuses more than two dims.", "counting(2, 2, 2).t()")},
        sharing=VIEWS,
        gradient=True,
        pinned=["counting(2, 3).t_()"],
    ),
    Operation(
        "movedim",
        views_transpose.movedim,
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
