"""Rules for tensors that take their dtype and device, and perhaps their shape, from another."""

from typing import Any

from torchconform.rules.copying import CAST, COPY_STRIDES, FORMAT_RANK
from torchconform.rules.creation import (
    NEGATIVE_SIZE,
    OVERFLOW,
    RAGGED,
    READABLE,
    SIZED,
    constructor,
)
from torchconform.spec.operation import Operation
from torchconform.strategies import creation_like
from torchconform.strategies.core.forms import Strategy

LENT = {"dtype": "The result has the given dtype and device; by default the input's."}
LIKE = {**LENT, "shape": "The result has the input's shape.", "strides": COPY_STRIDES}
_FILLED = "Every element is the fill value, rounded to the dtype."


def _like(name: str, strategy: Strategy, values: str, fill: str = "", **rejects: Any) -> Operation:
    rejects["format-rank"] = (FORMAT_RANK, f"counting(2){fill}, memory_format=torch.channels_last")
    says = {"values": values, **LIKE}
    return constructor(
        name, strategy, f"counting(2, 3){fill}", says, rejects, out=False, effort=0.3
    )


def _new(
    name: str,
    strategy: Strategy,
    arguments: str,
    says: dict[str, str],
    rejects: dict[str, tuple[str, str]] = SIZED,
    effort: float = 0.25,
) -> Operation:
    method = f"counting(1, dtype=torch.float64).{name}"
    return constructor(
        name, strategy, arguments, LENT | says, rejects, method, out=False, effort=effort
    )


OPERATIONS = [
    _like("empty_like", creation_like.like, READABLE),
    _like("zeros_like", creation_like.like, "Every element is 0."),
    _like("ones_like", creation_like.like, "Every element is 1."),
    _like(
        "full_like",
        creation_like.full_like,
        _FILLED,
        ", 7",
        overflow=(OVERFLOW, "counting(2), 300, dtype=torch.int8"),
    ),
    _new("new_empty", creation_like.new_sized, "2, 3", {"values": READABLE}),
    _new(
        "new_empty_strided",
        creation_like.new_empty_strided,
        "(2, 3), (1, 4)",
        {"values": READABLE, "strides": "The result has the given strides."},
        {
            "negative-size": (NEGATIVE_SIZE, "(2, -1), (1, 1)"),
            "mismatch": ("Sizes and strides of unequal lengths are refused.", "(2, 3), (1,)"),
        },
        effort=0.15,
    ),
    _new("new_zeros", creation_like.new_sized, "2, 3", {"values": "Every element is 0."}),
    _new("new_ones", creation_like.new_ones, "2, 3", {"values": "Every element is 1."}, effort=0.5),
    _new(
        "new_full",
        creation_like.new_full,
        "(2, 3), 7",
        {"values": _FILLED},
        {
            "negative-size": (NEGATIVE_SIZE, "(2, -1), 7"),
            "overflow": (OVERFLOW, "(2,), 300, dtype=torch.int8"),
        },
    ),
    _new(
        "new_tensor",
        creation_like.new_tensor,
        "[[1, 2], [3, 4]]",
        {
            "values": f"The result has the data's values, {CAST}",
            "shape": "The result has one dim for each level of nesting.",
        },
        {"ragged": (RAGGED, "[[1, 2], [3]]")},
    ),
]
