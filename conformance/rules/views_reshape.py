"""Rules for views in another shape."""

from torchconform.spec.operation import VIEWS, Operation
from torchconform.strategies import views_reshape

ZERO_DIM = "A 0-dim input is refused."

_ROW_MAJOR = "The elements keep their row-major order."
_ASKED = "The result has the shape asked for. One size may be -1, and is then worked out."
_BAD_SIZE = "A size below -1, a second -1, or a -1 beside a 0 is refused."
_MISMATCH = "A shape with another number of elements is refused."
KEPT_STRIDES = "Each dim keeps its stride, and the storage offset stays."
LAYOUT_IN_PLACE = (
    "The in-place form returns its target with the new layout, and changes no element."
)


def _expansion(name: str, effort: float) -> Operation:
    return Operation(
        name,
        views_reshape.expand,
        example=f"counting(3, 1).{name}((2, -1, 4))",
        says={
            "values": "The elements repeat along new leading dims and along dims that had size 1.",
            "shape": "The result has the sizes asked for, where -1 keeps the input's.",
            "strides": "A dim that grew has stride 0. The other strides and the offset stay.",
        },
        rejects={
            "bad-size": (
                "A size below -1, or -1 for a new dim, is refused.",
                f"counting(3).{name}((-1, 3))",
            ),
            "mismatch": (
                "Fewer sizes than dims, or a change to a size other than 1, is refused.",
                f"counting(3).{name}((3, 5))",
            ),
            "too-large": (
                "Sizes whose product overflows int64 are refused.",
                f"counting(1).{name}((2**62, 4))",
            ),
        },
        sharing=VIEWS,
        gradient=True,
        effort=effort,
    )


OPERATIONS = [
    Operation(
        "view",
        views_reshape.view,
        example="counting(2, 6).view(3, -1)",
        says={
            "values": f"{_ROW_MAJOR} Given a dtype, the same bytes are read as that dtype.",
            "shape": f"{_ASKED} A dtype of another width scales the last size.",
            "dtype": "The result has the input's device, and its dtype unless another is given.",
            "strides": "The strides step through the input's own elements, from the same offset.",
        },
        rejects={
            "bad-size": (_BAD_SIZE, "counting(4).view(-1, -1)"),
            "mismatch": (_MISMATCH, "counting(4).view(3)"),
            "strides": (
                "A new dim that spans old dims whose elements are not evenly spaced is refused.",
                "counting(2, 3, strides=(1, 2)).view(6)",
            ),
            "misaligned": (
                "A dtype of another width is refused unless the last dim has stride 1, and its "
                "size, the other strides and the offset come to whole elements.",
                "counting(3).view(torch.float64)",
            ),
        },
        sharing=VIEWS,
        gradient=True,
    ),
    Operation(
        "reshape",
        views_reshape.reshape,
        example="torch.reshape(counting(2, 3, strides=(1, 2)), (-1,))",
        says={"values": _ROW_MAJOR, "shape": _ASKED},
        rejects={
            "bad-size": (_BAD_SIZE, "counting(4).reshape(-1, -1)"),
            "mismatch": (_MISMATCH, "counting(4).reshape(3)"),
        },
        sharing=("may-share", "Where no view can have the shape, the result is a copy."),
        gradient=True,
    ),
    Operation(
        "squeeze",
        views_reshape.squeeze,
        example="torch.squeeze(counting(1, 2, 1, 3))",
        says={
            "values": _ROW_MAJOR,
            "shape": "The dims of size 1 go: all of them, or those that are named. Others stay.",
            "strides": KEPT_STRIDES,
            "in-place": LAYOUT_IN_PLACE,
        },
        rejects={
            "bad-dim": "counting(1, 2).squeeze(2)",
            "repeated-dim": "counting(1, 2).squeeze((0, -2))",
        },
        sharing=VIEWS,
        gradient=True,
        pinned=["counting(1, 2).squeeze_(0)"],
    ),
    Operation(
        "unsqueeze",
        views_reshape.unsqueeze,
        example="torch.unsqueeze(counting(2, 3), -1)",
        says={
            "values": _ROW_MAJOR,
            "shape": "A dim of size 1 is put in at dim, which counts in the result's rank.",
            "strides": KEPT_STRIDES,
            "in-place": LAYOUT_IN_PLACE,
        },
        rejects={"bad-dim": "counting(2).unsqueeze(2)"},
        sharing=VIEWS,
        gradient=True,
        pinned=["counting(2).unsqueeze_(0)"],
    ),
    _expansion("expand", effort=1.0),
    _expansion("broadcast_to", effort=0.5),
    Operation(
        "contiguous",
        views_reshape.contiguous,
        example="counting(2, 3, strides=(1, 2)).contiguous()",
        says={
            "values": "The result has the input's elements.",
            "strides": "The result is laid out without gaps, in the memory format asked for.",
        },
        rejects={
            "rank": (
                "channels_last is refused unless the rank is 4, and channels_last_3d unless 5.",
                "counting(2, 3).contiguous(memory_format=torch.channels_last)",
            ),
        },
        sharing=("returns-self-or-copy", "A tensor in that format is returned; another, copied."),
        gradient=True,
    ),
    Operation(
        "flatten",
        views_reshape.flatten,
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
        views_reshape.unflatten,
        example="torch.unflatten(counting(2, 6), 1, (3, -1))",
        says={
            "values": _ROW_MAJOR,
            "shape": "sizes take the place of dim. One may be -1, and is then worked out.",
            "strides": "The new dims step through dim's elements. Other strides and offset stay.",
        },
        rejects={
            "scalar": (ZERO_DIM, "tensor(1.0).unflatten(0, (1,))"),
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
]
