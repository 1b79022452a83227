"""Rules for convolution and its transpose."""

from functools import partial

from torchconform.reference.core import dtypes
from torchconform.reference.core.windows import RANKS
from torchconform.spec.operation import Operation
from torchconform.strategies import convolution

#: Most of the kernels are for float32.
_DTYPES = [
    each for other in (*dtypes.INEXACT[1:], dtypes.int64) for each in (dtypes.float32, other)
]
_EFFORTS = {"conv2d": 1.0, "conv_transpose2d": 0.4}


def _operation(rank: int, transposed: bool) -> Operation:
    name = f"conv{'_transpose' * transposed}{rank}d"
    threes, twos, ones = (", ".join(digit * rank) for digit in "321")
    calling = f"F.{name}(counting(1, 2, {threes}), counting(2, 2, {twos}), {{}})".format
    rejects: dict[str, str | tuple[str, str]] = {
        "rank": (
            f"An input must have {rank + 1} or {rank + 2} dims, and a weight {rank + 2}.",
            f"F.{name}(counting({twos}), counting(1, 1, {ones}))",
        ),
        "devices": f"F.{name}(counting(1, 1, {twos}), counting(1, 1, {ones}, place='cpu'))",
        "non-positive": (
            "A stride, dilation or number of groups below 1 is refused.",
            calling("stride=0"),
        ),
        "channels": (
            "The groups must share out the filters, and the input's channels as the weight has "
            "them.",
            calling("groups=3"),
        ),
        "bias-shape": (
            "A bias that is not one number for each filter is refused.",
            calling("counting(3)"),
        ),
        "mixed-dtypes": (
            "An input and a weight of different dtypes are refused.",
            f"F.{name}(counting(1, {twos}), counting(1, 1, {ones}, dtype=torch.float64))",
        ),
    }
    if transposed:
        says = {
            "values": "Each input element adds its products with its group's kernels to a window "
            "of the result, which starts as the bias, within the error bound of any order.",
            "shape": "A dim has room for a dilated window for each input element, a stride apart, "
            "less the padding on both sides, plus output_padding.",
        }
        rejects |= {
            "padding": ("A negative padding or output_padding is refused.", calling("padding=-1")),
            "too-small": (
                "A padding that leaves nothing of a dim is refused.",
                calling("padding=3"),
            ),
        }
    else:
        says = {
            "values": "An output channel is its bias plus the cross-correlations of its kernels "
            "with the zero-padded input channels of its group, within the error bound of a sum in "
            "any order.",
            "shape": "There is a channel for each filter, and an element for each dilated window "
            "that fits, a stride apart. padding='same' keeps the input's sizes.",
        }
        rejects |= {
            "padding": (
                "A negative padding, or a name other than 'same' and 'valid', is refused.",
                calling("padding='all'"),
            ),
            "strided-same": (
                "padding='same' is refused with a stride other than 1.",
                calling("stride=2, padding='same'"),
            ),
            "too-small": (
                "A padded input that the dilated kernel does not fit is refused.",
                calling("dilation=3"),
            ),
        }
    return Operation(
        name,
        partial(convolution.conv_transpose if transposed else convolution.conv, rank=rank),
        example=calling("counting(2)"),
        says=says,
        rejects=rejects,
        dtypes=_DTYPES,
        gradient=True,
        effort=_EFFORTS.get(name, 0.3),
    )


OPERATIONS = [_operation(rank, transposed) for transposed in (False, True) for rank in RANKS]
