"""Rules for copies and writes."""

from torchconform.spec.operation import Operation
from torchconform.strategies import copying

COPY_STRIDES = (
    "A copy has the strides of memory_format. By default it keeps those of an input that has no "
    "gaps or overlaps."
)
FORMAT_RANK = "channels_last is refused unless the rank is 4, and channels_last_3d unless it is 5."
CAST = (
    "correctly rounded; floats truncate to integers, where those can hold the result; whatever is "
    "not zero is True."
)

_TRACKED = "counting(2, 3, requires_grad=True)"
_SAME_VALUES = "The result has the input's values."
_SAME_STRIDES = "The result has the input's strides and offset."
_OUTSIDE_GRAPH = "The result is a leaf that requires no grad."

OPERATIONS = [
    Operation(
        "clone",
        copying.clone,
        example="torch.clone(counting(2, 3, strides=(1, 2)))",
        says={"values": _SAME_VALUES, "strides": COPY_STRIDES},
        rejects={
            "format-rank": (FORMAT_RANK, "counting(2, 3).clone(memory_format=torch.channels_last)")
        },
        gradient=True,
    ),
    Operation(
        "detach",
        copying.detach,
        example=f"{_TRACKED}.detach()",
        says={"values": _SAME_VALUES, "strides": _SAME_STRIDES, "requires-grad": _OUTSIDE_GRAPH},
        sharing=("shares-memory", "The result shares the input's memory and version counter."),
        pinned=[f"{_TRACKED}.detach().fill_(1)"],
        effort=0.5,
    ),
    Operation(
        "detach_",
        copying.detach,
        example=f"{_TRACKED}.clone().detach_()",
        says={
            "values": "The tensor keeps its values.",
            "requires-grad": "The tensor becomes a leaf that requires no grad.",
            "in-place": "The tensor itself is returned, and its version counter does not move.",
        },
        rejects={"view": ("A view is refused.", f"{_TRACKED}.unsqueeze(0).detach_()")},
        effort=0.3,
    ),
    Operation(
        "data",
        copying.detach,
        example=f"{_TRACKED}.data",
        says={"values": _SAME_VALUES, "strides": _SAME_STRIDES, "requires-grad": _OUTSIDE_GRAPH},
        sharing=("shares-memory", "The result shares the input's memory, not its version counter."),
        docs="tensors.html",
        pinned=[f"{_TRACKED}.data.fill_(1)"],
        effort=0.3,
    ),
    Operation(
        "copy_",
        copying.copy_,
        example="counting(2, 3).copy_(tensor([7.5, 8.0, 9.0], dtype=torch.float64))",
        says={"values": f"The target gets the source's values, broadcast and {CAST}"},
        rejects={
            "mismatch": (
                "A source that does not broadcast to the target's shape is refused.",
                "counting(3).copy_(counting(2, 3))",
            )
        },
        gradient=True,
        effort=1.5,
    ),
    Operation(
        "fill_",
        copying.fill_,
        example="counting(2, 3).fill_(7)",
        says={"values": "Every element becomes the value, converted to the target's dtype."},
        rejects={
            "overflow": (
                "A number that the target's dtype cannot hold is refused.",
                "counting(2, dtype=torch.int8).fill_(300)",
            ),
            "dimensioned": (
                "A tensor value that is not 0-dim is refused.",
                "counting(2).fill_(counting(1))",
            ),
        },
        gradient=True,
    ),
    Operation(
        "zero_",
        copying.zero_,
        example="counting(2, 3).zero_()",
        says={"values": "Every element becomes zero."},
        gradient=True,
        effort=0.4,
    ),
]
