"""Rules for tensors from sizes, numbers and nested lists."""

from typing import Any

from torchconform.reference.core import dtypes
from torchconform.rules.copying import CAST, FORMAT_RANK
from torchconform.spec.operation import Operation, Sharing
from torchconform.strategies import creation
from torchconform.strategies.core.forms import Strategy

FRESH: Sharing = ("returns-new", "The result is a new tensor, in memory of its own.")
NEGATIVE_SIZE = "A negative size is refused."
INTEGER_GRAD = "requires_grad=True is refused for an integer or bool dtype."
#: What is said of a constructor unless it says otherwise.
USUAL = {
    "dtype": "The result has the given dtype and device; by default float32, on the host.",
    "shape": "The result has the given sizes.",
    "requires-grad": "The result is a leaf, and requires grad exactly if that is asked for.",
}
OVERFLOW = "A value outside the dtype is refused."
RAGGED = "Nested lists of unequal lengths or depths are refused."
READABLE = "Every element lies in the result's own storage. Their values are not specified."


def constructor(
    name: str,
    strategy: Strategy,
    arguments: str,
    says: dict[str, str],
    rejects: dict[str, tuple[str, str]],
    function: str = "",
    **options: Any,
) -> Operation:
    """The example and the refusals' witnesses are given by their arguments alone."""
    function = function or f"torch.{name}"
    refusals = {
        **rejects,
        "integer-grad": (INTEGER_GRAD, f"{arguments}, dtype=torch.int64, requires_grad=True"),
    }
    return Operation(
        name,
        strategy,
        example=f"{function}({arguments}, device=device)",
        says=USUAL | says,
        rejects={key: (why, f"{function}({args})") for key, (why, args) in refusals.items()},
        sharing=FRESH,
        **{"out": True, "effort": 0.5, **options},
    )


def _legacy(name: str) -> Operation:
    return Operation(
        name,
        creation.legacy,
        example=f"torch.{name}([[1, 2], [3, 4]])",
        says={
            "values": "A sequence is data, which is rounded to float32. Sizes leave values open.",
            "dtype": "The result is float32, on the host.",
            "shape": "Integers are sizes, a sequence gives its own shape, and nothing gives (0,).",
            "requires-grad": "The result does not require grad.",
        },
        rejects={
            "negative-size": (NEGATIVE_SIZE, f"torch.{name}(2, -1)"),
            "ragged": (RAGGED, f"torch.{name}([[1, 2], [3]])"),
            "dtype": ("dtype= is refused.", f"torch.{name}([1], dtype=torch.float64)"),
        },
        sharing=FRESH,
        dtypes=dtypes.REAL,
        docs="tensors.html#torch.Tensor",
        effort=0.3,
    )


SIZED = {"negative-size": (NEGATIVE_SIZE, "2, -1")}

OPERATIONS = [
    constructor(
        "tensor",
        creation.tensor,
        "counting(2, 3)",
        {
            "values": f"The result has the data's values, {CAST}",
            "dtype": "Without dtype=, the items' dtypes are promoted. Python's numbers count as "
            "bool, int64, float32 and complex64. Without device=, a tensor's copy stays beside "
            "it, and any other result is on the host.",
            "shape": "The result has one dim for each level of nesting.",
        },
        {"ragged": (RAGGED, "[[1, 2], [3]]")},
        out=False,
        effort=1.0,
    ),
    constructor(
        "empty",
        creation.empty,
        "2, 3",
        {"values": READABLE, "strides": "The result is dense in the given memory format."},
        {**SIZED, "format-rank": (FORMAT_RANK, "2, memory_format=torch.channels_last")},
    ),
    constructor("zeros", creation.constant, "2, 3", {"values": "Every element is 0."}, SIZED),
    constructor("ones", creation.constant, "2, 3", {"values": "Every element is 1."}, SIZED),
    constructor(
        "full",
        creation.full,
        "(2, 3), 7",
        {
            "values": "Every element is the fill value, rounded to the dtype.",
            "dtype": "The result has the given dtype and device; by default the dtype that the "
            "fill value stands for, on the host.",
        },
        {
            "negative-size": (NEGATIVE_SIZE, "(2, -1), 7"),
            "overflow": (OVERFLOW, "(2,), 300, dtype=torch.int8"),
        },
        effort=1.0,
    ),
    constructor(
        "eye",
        creation.eye,
        "2, 3",
        {
            "values": "The main diagonal holds ones, and the rest zeros.",
            "shape": "The result has n rows and m columns; by default m is n.",
        },
        SIZED,
    ),
    *map(_legacy, ("Tensor", "FloatTensor")),
    constructor(
        "arange",
        creation.arange,
        "1, 8, 2",
        {
            "values": "Element i is start + i * step: exact if the dtype holds every term, and "
            "otherwise within 2 ulp of the terms' size.",
            "dtype": "The result has the given dtype and device; by default int64 if all "
            "arguments are integers and else float32, on the host.",
            "shape": "The result is a vector of ceil((end - start) / step) elements.",
        },
        {
            "bad-step": ("A step of zero, or one that leads away from end, is refused.", "0, 3, 0"),
            "non-finite": ("A start or end that is not finite is refused.", "0, inf"),
        },
        dtypes=(*dtypes.FLOATS, dtypes.int64, dtypes.int64, *dtypes.INTEGERS),
        effort=1.0,
    ),
    constructor(
        "linspace",
        creation.linspace,
        "0, 1, 5",
        {
            "values": "The elements run evenly from start to end, both included and correctly "
            "rounded. The rest are within 2 ulp of the terms' size, and integers are truncated.",
            "dtype": "The result has the given dtype and device; by default float32, or "
            "complex64 for a complex end, on the host.",
            "shape": "The result is a vector of `steps` elements.",
        },
        {
            "negative-steps": ("A negative number of steps is refused.", "0, 1, -1"),
            "complex-to-real": (
                "A complex end is refused for a real dtype.",
                "0, 1j, 3, dtype=torch.float32",
            ),
        },
        dtypes=(*dtypes.INEXACT, *dtypes.INTEGERS),
        effort=1.0,
    ),
]
