"""Rules for pooling."""

from collections.abc import Mapping, Sequence
from functools import partial

from torchconform.reference.core import dtypes
from torchconform.reference.core.dtypes import DType
from torchconform.reference.core.windows import RANKS
from torchconform.spec.operation import Operation
from torchconform.strategies import pooling

_MAXIMA = {
    "values": "Each element is the largest of its window, or NaN if that holds one. The padding "
    "is -inf. An index is the place of such an element in the flattened channel.",
    "dtype": "The maxima have the input's dtype, and the indices are int64.",
}
_SLIDING = (
    "There is one element for each window that fits, a stride apart (by default the kernel's "
    "size). ceil_mode adds a partial one, unless it starts in the padding."
)
_ADAPTIVE = (
    "The pooled dims have output_size, where None keeps a size. Each is cut into so many equal "
    "parts, and a window has the elements that its part touches."
)
#: Each with the arguments of its witness.
_BAD_WINDOWS = {
    "non-positive": ("A kernel size, stride or dilation below 1 is refused.", "0"),
    "padding": (
        "A padding that is negative, or over half of the kernel's size, is refused.",
        "2, padding=2",
    ),
    "too-small": ("An input that no window fits is refused.", "5"),
}
_BAD_DIVISOR = {"divisor": ("A divisor_override of 0 is refused.", "2, divisor_override=0")}
_BAD_SIZE = {
    "output-size": ("A negative size, or sizes for another number of dims, are refused.", "-1")
}
_EFFORTS = {"max_pool2d": 1.0, "avg_pool2d": 1.0, "adaptive_avg_pool2d": 0.5}


def _pool(
    kind: str,
    rank: int,
    says: Mapping[str, str],
    rejects: Mapping[str, tuple[str, str]],
    among: Sequence[DType],
) -> Operation:
    name, sizes = f"{kind}{rank}d", ", ".join("4" * rank)
    calling = f"F.{name}(counting(1, 1, {sizes}), {{}})".format
    ranks = f"An input must have {rank + 1} or {rank + 2} dims."
    return Operation(
        name,
        partial(getattr(pooling, kind), rank=rank),
        example=calling("2, return_indices=True" if "max" in kind else "2"),
        says={"shape": _ADAPTIVE if "adaptive" in kind else _SLIDING, **says},
        rejects={
            "rank": (ranks, f"F.{name}(counting({sizes}), 2)"),
            **{reason: (text, calling(wrong)) for reason, (text, wrong) in rejects.items()},
        },
        dtypes=among,
        gradient=True,
        effort=_EFFORTS.get(name, 0.35),
    )


def _pools(rank: int) -> list[Operation]:
    average = (
        f"Each element is its window's sum, in float32 or better, over "
        f"{'divisor_override or else ' * (rank > 1)}the window's size. The padding is zeros, which "
        "count unless count_include_pad is false."
    )
    mean = "Each element is the mean of its window, summed in float32 or better."
    bad_averages = _BAD_WINDOWS | (_BAD_DIVISOR if rank > 1 else {})
    return [
        _pool("max_pool", rank, _MAXIMA, _BAD_WINDOWS, dtypes.REAL),
        _pool(
            "avg_pool", rank, {"values": average}, bad_averages, (*dtypes.FLOATS * 2, dtypes.int64)
        ),
        _pool("adaptive_max_pool", rank, _MAXIMA, _BAD_SIZE, dtypes.FLOATS),
        _pool("adaptive_avg_pool", rank, {"values": mean}, _BAD_SIZE, dtypes.FLOATS),
    ]


OPERATIONS = [operation for rank in RANKS for operation in _pools(rank)]
