"""Known divergences in pooling."""

from math import prod
from types import SimpleNamespace

from torchconform.judge.mismatch import Mismatch
from torchconform.reference.convolution import pair
from torchconform.reference.core import dtypes
from torchconform.reference.pooling import windows
from torchconform.spec.divergence import Divergence


def _differentiates_padding(call: SimpleNamespace, _: Mismatch) -> bool:
    """Whether a backward pass meets a window that lies wholly in the padding."""
    if not call.seeds:
        return False
    settings = (call.kernel_size, call.stride or call.kernel_size, call.padding, call.dilation)
    per_dim = zip(call.input.shape[-2:], *map(pair, settings))
    return any((windows(*each, ceil_mode=call.ceil_mode) < 0).all(1).any() for each in per_dim)


DIVERGENCES = [
    Divergence(
        "max-pool-channels-last-integers-start-at-zero",
        "With channels last, max_pool2d takes 0 for the maximum of a window of negative integers.",
        rules=["max_pool2d.values"],
        kinds=["wrong-value"],
        when=lambda call, _: (
            call.input.dtype.is_integer
            and (call.input.values < 0).any()
            and call.input.ndim == 4
            and call.input.strides[1] <= min(call.input.strides[2:])
        ),
        reproducer="F.max_pool2d(tensor([-1, -2, -3, -4], shape=(1, 2, 1, 2), "
        "strides=(4, 1, 4, 2)), 1)",
        releases="<2.5",
        devices=["cpu"],
        upstream="https://github.com/pytorch/pytorch/issues/109586",
    ),
    Divergence(
        "max-pool-channels-last-narrow-integers",
        "max_pool2d refuses a channels-last integer input whose planes have more elements than a "
        "signed integer of its width can count.",
        rules=["max_pool2d.accepts-valid"],
        kinds=["refuses-valid"],
        when=lambda call, mismatch: (
            call.input.dtype in (dtypes.uint8, dtypes.int8, dtypes.int16)
            and prod(call.input.shape[-2:]) >= 2 ** (8 * call.input.dtype.numpy.itemsize - 1)
            and "numeric_limits<integer_t>" in mismatch.message
        ),
        reproducer="F.max_pool2d(counting(1, 2, 8, 16, strides=(256, 1, 32, 2), "
        "dtype=torch.int8), 2)",
        devices=["cpu"],
    ),
    Divergence(
        "max-pool-padding-window-grad",
        "The backward pass of max_pool2d adds the gradient of a window that lies wholly in the "
        "padding to an element outside it, or past the end of the tensor.",
        rules=["max_pool2d.gradient"],
        kinds=["wrong-grad", "crash", "hang", "refuses-valid"],
        when=_differentiates_padding,
        reproducer="""
            x = counting(1, 1, 2, 1, requires_grad=True)
            y = F.max_pool2d(x, (1, 2), stride=2, padding=(0, 1), dilation=2)
            y.backward(tensor([[[[1.0]]]]))
        """,
        devices=["cpu"],
        corrupts=True,
    ),
]
