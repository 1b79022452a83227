"""Rules for fold and F.unfold."""

from torchconform.reference.core import dtypes
from torchconform.spec.operation import Operation
from torchconform.strategies import convolution_fold

_UNFOLDING = "F.unfold(counting(1, 2, 3, 3), {})"
_FOLDING = "F.fold(counting(1, 4, 4), 3, {})"


def _bad_windows(calling: str) -> dict[str, tuple[str, str]]:
    return {
        "non-positive": (
            "A kernel size, stride or dilation below 1 is refused.",
            calling.format("2, stride=0"),
        ),
        "padding": ("A negative padding is refused.", calling.format("2, padding=-1")),
        "too-small": ("An image that no window fits is refused.", calling.format("4")),
    }


OPERATIONS = [
    Operation(
        "F.unfold",
        convolution_fold.unfold,
        example=_UNFOLDING.format("2"),
        says={
            "values": "Each column is one window of the zero-padded image, channel by channel.",
            "shape": "There is a row for each channel and tap, and a column for each dilated "
            "window that fits, a stride apart.",
        },
        rejects={
            "rank": (
                "An input of under 3 or over 4 dims is refused.",
                "F.unfold(counting(2, 2), 1)",
            ),
            **_bad_windows(_UNFOLDING),
        },
        dtypes=(*dtypes.INEXACT, dtypes.bool_),
        gradient=True,
        effort=0.35,
    ),
    Operation(
        "fold",
        convolution_fold.fold,
        example=_FOLDING.format("2"),
        says={
            "values": "Each column is added to its window of an image of zeros, within the error "
            "bound of a sum in any order. What falls on the padding is dropped.",
            "shape": "The image has output_size, and a channel for each kernel's worth of rows.",
        },
        rejects={
            "rank": ("An input must have 2 or 3 dims.", "F.fold(counting(1), 1, 1)"),
            "blocks": (
                "The taps must divide the rows, and there must be a column for each window.",
                _FOLDING.format("1"),
            ),
            **_bad_windows(_FOLDING),
        },
        dtypes=(*dtypes.INEXACT, dtypes.bool_),
        gradient=True,
        effort=0.35,
    ),
]
