"""Rules for cutting a tensor into views."""

from torchconform.rules.views_reshape import ZERO_DIM
from torchconform.rules.views_slice import FROM_FIRST
from torchconform.spec.operation import VIEWS, Operation
from torchconform.strategies import views_split

_IN_ORDER = "The pieces follow one another along dim, and together hold every element."
_STRIDES = "A piece keeps the input's strides, and its offset is that of its first element."
_MISMATCH = "Sizes that do not add up to dim's are refused."
_SCALAR = "A 0-dim input is refused."


OPERATIONS = [
    Operation(
        "split",
        views_split.split,
        example="torch.split(counting(2, 5), 2, 1)",
        says={
            "values": _IN_ORDER,
            "shape": "The result is a tuple of pieces of the listed sizes along dim, or of one "
            "size with a shorter last piece for what is left.",
            "strides": _STRIDES,
        },
        rejects={
            "scalar": (_SCALAR, "tensor(1.0).split(1)"),
            "bad-dim": "counting(2).split(1, 1)",
            "bad-size": (
                "A negative size is refused, and so is a lone 0 for a dim that is not empty.",
                "counting(2).split(0)",
            ),
            "mismatch": (_MISMATCH, "counting(3).split([1, 1])"),
        },
        sharing=VIEWS,
        gradient=True,
    ),
    Operation(
        "split_with_sizes",
        views_split.split_with_sizes,
        example="torch.split_with_sizes(counting(2, 5), [2, 3], 1)",
        says={
            "values": _IN_ORDER,
            "shape": "The result is a tuple of pieces of the listed sizes along dim.",
            "strides": _STRIDES,
        },
        rejects={
            "scalar": (_SCALAR, "tensor(1.0).split_with_sizes([1])"),
            "bad-dim": "counting(2).split_with_sizes([2], 1)",
            "bad-size": ("A negative size is refused.", "counting(2).split_with_sizes([3, -1])"),
            "mismatch": (_MISMATCH, "counting(3).split_with_sizes([1, 1])"),
        },
        sharing=VIEWS,
        gradient=True,
        docs="generated/torch.split.html",
        effort=0.25,
    ),
    Operation(
        "chunk",
        views_split.chunk,
        example="torch.chunk(counting(2, 7), 3, 1)",
        says={
            "values": _IN_ORDER,
            "shape": "The result is a tuple of pieces of size ceil(size / chunks) along dim, but "
            "for a shorter last one. There may be fewer than were asked for.",
            "strides": _STRIDES,
        },
        rejects={
            "scalar": (_SCALAR, "tensor(1.0).chunk(1)"),
            "bad-dim": "counting(2).chunk(1, 1)",
            "bad-count": ("Fewer than one chunk is refused.", "counting(2).chunk(0)"),
        },
        sharing=VIEWS,
        gradient=True,
    ),
    Operation(
        "unbind",
        views_split.unbind,
        example="torch.unbind(counting(2, 3), 1)",
        says={
            "values": "The k-th piece is the input's k-th slice along dim.",
            "shape": "The result is a tuple of one piece for each position on dim, without dim.",
            "strides": _STRIDES,
        },
        rejects={"scalar": (_SCALAR, "tensor(1.0).unbind()"), "bad-dim": "counting(2).unbind(1)"},
        sharing=VIEWS,
        gradient=True,
    ),
    Operation(
        "tensor_split",
        views_split.tensor_split,
        example="torch.tensor_split(counting(2, 7), 3, 1)",
        says={
            "values": "The pieces are the slices along dim from each cut to the next.",
            "shape": "The result is a tuple: cut at the given indices, or into exactly the given "
            "number of sections, of which the first few are one longer than the rest.",
            "strides": FROM_FIRST,
        },
        rejects={
            "scalar": (ZERO_DIM, "tensor(1.0).tensor_split(1)"),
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
]
