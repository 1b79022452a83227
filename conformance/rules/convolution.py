"""Rules for convolution."""

from torchconform.reference.core import dtypes
from torchconform.spec.operation import Operation
from torchconform.strategies import convolution

_CONVOLVING = "F.conv2d(counting(1, 2, 3, 3), counting(2, 2, 2, 2), {})"

OPERATIONS = [
    Operation(
        "conv2d",
        convolution.conv2d,
        example=_CONVOLVING.format("counting(2)"),
        says={
            "values": "An output channel is its bias plus the cross-correlations of its kernels "
            "with the zero-padded input channels of its group, within the error bound of a sum in "
            "any order.",
            "shape": "There is a channel for each filter, and an element for each dilated window "
            "that fits, a stride apart. padding='same' keeps the input's height and width.",
        },
        rejects={
            "rank": (
                "An input must have 3 or 4 dims, and a weight 4.",
                "F.conv2d(counting(2, 2), counting(1, 1, 1, 1))",
            ),
            "devices": "F.conv2d(counting(1, 1, 2, 2), counting(1, 1, 1, 1, place='cpu'))",
            "non-positive": (
                "A stride, dilation or number of groups below 1 is refused.",
                _CONVOLVING.format("stride=0"),
            ),
            "channels": (
                "The groups must share out the filters, and the input's channels as the weight "
                "has them.",
                _CONVOLVING.format("groups=2"),
            ),
            "bias-shape": (
                "A bias that is not one number for each filter is refused.",
                _CONVOLVING.format("counting(3)"),
            ),
            "padding": (
                "A negative padding, or a name other than 'same' and 'valid', is refused.",
                _CONVOLVING.format("padding='all'"),
            ),
            "strided-same": (
                "padding='same' is refused with a stride other than 1.",
                _CONVOLVING.format("stride=2, padding='same'"),
            ),
            "too-small": (
                "A padded input that the dilated kernel does not fit is refused.",
                _CONVOLVING.format("dilation=3"),
            ),
            "mixed-dtypes": (
                "An input and a weight of different dtypes are refused.",
                "F.conv2d(counting(1, 2, 2), counting(1, 1, 1, 1, dtype=torch.float64))",
            ),
        },
        # Most of the kernels are for float32.
        dtypes=[
            each
            for other in (*dtypes.INEXACT[1:], dtypes.int64)
            for each in (dtypes.float32, other)
        ],
        gradient=True,
    ),
]
