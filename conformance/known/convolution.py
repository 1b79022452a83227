"""Known divergences in convolution."""

from types import SimpleNamespace

import numpy as np

from torchconform.judge.mismatch import Mismatch
from torchconform.reference.convolution import pair
from torchconform.reference.core import dtypes
from torchconform.reference.core.shapes import channels_last_order, dense_strides, same_strides
from torchconform.reference.core.tensor import Tensor
from torchconform.reference.views_reshape import unsqueeze
from torchconform.spec.divergence import Divergence

_WIDEST_BLOCK = 16  # of channels in oneDNN: 8 with AVX2, 16 with AVX-512


def _looks_channels_last(tensor: Tensor) -> bool:
    """Whether the strides grow from the channels through columns and rows to the batch."""
    tensor = unsqueeze(tensor, 0) if tensor.ndim == 3 else tensor  # as an image without a batch is
    if tensor.ndim != 4 or not tensor.strides[1]:
        return False
    reach = 0
    for dim in (1, 3, 2):
        if tensor.strides[dim] < reach:
            return False
        reach = tensor.strides[dim] * tensor.shape[dim]
    return tensor.strides[0] >= reach > tensor.strides[1]


def _has_channels_last(call: SimpleNamespace) -> bool:
    return any(map(_looks_channels_last, (call.input, call.weight)))


def _runs_channels_last(call: SimpleNamespace) -> bool:
    """Whether the call may reach oneDNN's float32 kernels for that layout."""
    # A complex convolution is made of real ones, on sums that are laid out anew.
    return call.input.dtype is dtypes.complex64 or (
        call.input.dtype is dtypes.float32 and _has_channels_last(call)
    )


def _is_bfloat16_channels_last(call: SimpleNamespace) -> bool:
    return call.input.dtype is dtypes.bfloat16 and _has_channels_last(call)


def _misreads_grouped_weight(call: SimpleNamespace, _: Mismatch) -> bool:
    shape, strides = call.weight.shape, call.weight.strides
    usual = dense_strides(shape, channels_last_order(4))
    unusual = same_strides(shape, strides, usual) and strides != usual
    if call.input.dtype is dtypes.complex64:  # the sum of its parts is dense, in the same order
        unusual |= strides[1] == 1 and 1 in shape[2:]
    return (
        _runs_channels_last(call)
        and call.groups > 1
        and unusual
        and not call.weight.is_contiguous()
    )


def _misreads_grouped_input(call: SimpleNamespace, _: Mismatch) -> bool:
    shape, strides = call.input.shape, call.input.strides
    return (
        call.groups > 1
        and len(shape) == 4
        and call.weight.requires_grad
        and _looks_channels_last(call.weight)
        and same_strides(shape, strides, dense_strides(shape, channels_last_order(4)))
        and not _looks_channels_last(call.input)
    )


def _overruns_workspace(call: SimpleNamespace, _: Mismatch) -> bool:
    return (
        (_runs_channels_last(call) or _is_bfloat16_channels_last(call))
        and call.weight.shape[2:] == (1, 1)
        and call.weight.shape[1] < _WIDEST_BLOCK
        and call.groups == 1
        and max(pair(call.stride)) > 1
        and (isinstance(call.padding, str) or not any(pair(call.padding)))
        and any(t is not None and t.requires_grad for t in (call.weight, call.bias))
    )


def _reads_only_padding(call: SimpleNamespace, _: Mismatch) -> bool:
    channels_last = _runs_channels_last(call) or _is_bfloat16_channels_last(call)
    if isinstance(call.padding, str) or not channels_last:
        return False
    width, taps = call.input.shape[-1], call.weight.shape[-1]
    stride, padding, dilation = (pair(x)[1] for x in (call.stride, call.padding, call.dilation))
    starts = range(-padding, width + padding - dilation * (taps - 1), stride)
    return not any(0 <= start + dilation * k < width for start in starts for k in range(taps))


def _spreads_outer_channel(call: SimpleNamespace, mismatch: Mismatch) -> bool:
    found, depth = mismatch.elements, call.weight.shape[1]
    if call.input.dtype is not dtypes.bfloat16 or not depth % 2 or found is None:
        return False
    edges = (0, depth - 1) if _has_channels_last(call) else (depth - 1,)
    finite = all(np.isfinite(call.input.values[..., edge::depth, :, :]).all() for edge in edges)
    return bool(not finite and np.isnan(found.actual)[found.wrong].all())


def _loses_infinite_weight(call: SimpleNamespace, mismatch: Mismatch) -> bool:
    found, depth = mismatch.elements, call.weight.shape[1]
    if call.input.dtype is not dtypes.bfloat16 or not depth % 2 or found is None:
        return False
    return bool(
        (call.groups > 1 or depth == 1)
        and np.isinf(call.weight.values[:, -1]).any()
        and (np.isinf(found.expected) & np.isnan(found.actual))[found.wrong].all()
    )


def _strides_over_one_column(call: SimpleNamespace, mismatch: Mismatch) -> bool:
    return (
        (_is_bfloat16_channels_last(call) or (_runs_channels_last(call) and call.groups == 1))
        and call.weight.shape[1] == 1
        and pair(call.stride)[1] > 1
        and mismatch.elements is not None
        and mismatch.elements.actual.shape[-1] == 1
    )


DIVERGENCES = [
    Divergence(
        "conv-one-channel-one-column",
        "A convolution of one channel (in bfloat16, one to a group), laid out last, is wrong where "
        "the result is one column wide and the stride along the columns is above 1.",
        rules=["conv2d.values"],
        kinds=["wrong-value"],
        when=_strides_over_one_column,
        reproducer="""
            x = counting(2, 1, 4, 4, strides=(16, 1, 4, 1))
            F.conv2d(x, counting(2, 1, 3, 3), stride=(1, 2))
        """,
        releases=">=2.2,<2.16",
        devices=["cpu"],
        cpus="AVX-512",
    ),
    Divergence(
        "conv-bfloat16-odd-channels-spread-nan",
        "In bfloat16, with an odd number of input channels, an infinity or NaN in the last one "
        "(with channels last, the first) gives NaN in the windows that cover the pixel before.",
        rules=["conv2d.values"],
        kinds=["wrong-value"],
        when=_spreads_outer_channel,
        reproducer="""
            x = torch.ones(2, 1, 3, 5, dtype=torch.bfloat16, device=device)
            x[0, 0, 0, 1] = inf
            F.conv2d(x, torch.ones(2, 1, 2, 1, dtype=torch.bfloat16, device=device))
        """,
        devices=["cpu"],
        cpus="AVX-512",
    ),
    Divergence(
        "conv-bfloat16-grouped-loses-infinity",
        "In bfloat16, with one channel or with groups of an odd number of them, an infinite weight "
        "for the last one can give NaN.",
        rules=["conv2d.values"],
        kinds=["wrong-value"],
        when=_loses_infinite_weight,
        reproducer="""
            weight = tensor([inf, 1.0, 1.0, 1.0], dtype=torch.bfloat16).view(4, 1, 1, 1)
            F.conv2d(torch.ones(2, 2, 4, 4, dtype=torch.bfloat16, device=device), weight, groups=2)
        """,
        devices=["cpu"],
        cpus="AVX-512",
    ),
    Divergence(
        "conv-1x1-strided-channels-last-weight-grad",
        "The weight gradient of a strided 1x1 convolution of a few channels, laid out last, writes "
        "past its workspace: it is wrong, or the process crashes or hangs.",
        rules=["conv2d.gradient"],
        kinds=["wrong-grad", "crash", "hang", "refuses-valid"],
        when=_overruns_workspace,
        reproducer="""
            x = counting(2, 5, 64, 64, strides=(20480, 1, 320, 5))
            y = F.conv2d(x, counting(16, 5, 1, 1, requires_grad=True), stride=2)
            y.backward(tensor([1.0], shape=(2, 16, 32, 32), strides=(0, 0, 0, 0)))
        """,
        devices=["cpu"],
        upstream="https://github.com/uxlfoundation/oneDNN/issues/6035",
        corrupts=True,
        erratic=True,
    ),
    Divergence(
        "conv-bfloat16-narrow-image-weight-grad",
        "In bfloat16, with channels last, the weight gradient takes in uninitialised memory if the "
        "image is narrower than the stride.",
        rules=["conv2d.gradient"],
        kinds=["wrong-grad"],
        when=lambda call, _: (
            _is_bfloat16_channels_last(call)
            and call.weight.requires_grad
            and call.input.shape[-1] < pair(call.stride)[1]
        ),
        reproducer="""
            x = counting(4, 2, 6, 1, strides=(12, 1, 2, 2), dtype=torch.bfloat16)
            w = counting(2, 2, 1, 4, dtype=torch.bfloat16, requires_grad=True)
            y = F.conv2d(x, w, stride=(1, 2), padding=(0, 2))
            y.backward(counting(4, 2, 6, 1, dtype=torch.bfloat16))
        """,
        devices=["cpu"],
        cpus="AVX-512",
        erratic=True,
    ),
    Divergence(
        "conv-grouped-channels-last-unit-stride",
        "A grouped convolution with channels last reads its weight in the wrong order if a kernel "
        "dim of size 1 has an unusual stride.",
        rules=["conv2d.values", "conv2d.gradient"],
        kinds=["wrong-value", "wrong-grad"],
        when=_misreads_grouped_weight,
        reproducer="""
            x = counting(2, 4, 4, 4, strides=(64, 1, 16, 4))
            F.conv2d(x, counting(4, 2, 1, 3, strides=(6, 1, 24, 2)), groups=2)
        """,
        devices=["cpu"],
    ),
    Divergence(
        "conv-grouped-input-unit-stride-weight-grad",
        "The weight gradient of a grouped convolution with channels last is wrong if a dim of size "
        "1 in the input has an unusual stride.",
        rules=["conv2d.gradient"],
        kinds=["wrong-grad"],
        when=_misreads_grouped_input,
        reproducer="""
            x = counting(1, 4, 2, 2, strides=(4, 1, 8, 4), dtype=torch.float64)
            w = counting(2, 2, 2, 2, strides=(8, 1, 4, 2), dtype=torch.float64, requires_grad=True)
            F.conv2d(x, w, groups=2).backward(counting(1, 2, 1, 1, dtype=torch.float64))
        """,
        devices=["cpu"],
    ),
    Divergence(
        "conv-empty-batch-takes-zero-dilation",
        "conv2d takes a dilation of 0 when the batch is empty.",
        rules=["conv2d.rejects-non-positive"],
        kinds=["accepts-invalid"],
        when=lambda call, _: not call.input.numel() and 0 in pair(call.dilation),
        reproducer="F.conv2d(counting(0, 1, 2, 2), counting(1, 1, 2, 2), dilation=0)",
    ),
    Divergence(
        "conv-channels-last-only-padding",
        "With channels last, conv2d crashes if every window lies in the padding beside the image.",
        rules=["conv2d.accepts-valid", "conv2d.gradient"],
        kinds=["crash"],
        when=_reads_only_padding,
        reproducer="""
            x = counting(2, 9, 2, 1, strides=(18, 1, 9, 9))
            F.conv2d(x, counting(2, 9, 1, 1), stride=(1, 2), padding=(0, 1))
            x = counting(2, 2, 4, 2, strides=(16, 1, 4, 2))
            F.conv2d(x, counting(2, 2, 3, 1), counting(2), (1, 3), (0, 1), (1, 3))
        """,
        releases=">=2.2,<2.16",
        devices=["cpu"],
    ),
    Divergence(
        "conv-no-input-channels-gives-none",
        "Without input channels, conv2d gives no output channels, instead of each filter's bias.",
        rules=["conv2d.shape"],
        kinds=["wrong-shape"],
        when=lambda call, _: not call.input.shape[-3],
        reproducer="F.conv2d(counting(1, 0, 3, 3), counting(2, 0, 1, 1), counting(2))",
    ),
    Divergence(
        "conv-channels-last-weight-grad-unit-stride",
        "With channels last, the backward pass of conv2d raises if a dim of size 1 in the weight "
        "has an unusual stride.",
        rules=["conv2d.gradient"],
        kinds=["refuses-valid"],
        when=lambda call, mismatch: (
            1 in call.weight.shape and "grad_weight must be contiguous" in mismatch.message
        ),
        reproducer="""
            x = counting(1, 2, 3, 3, strides=(18, 1, 6, 2), dtype=torch.float64)
            w = counting(1, 2, 3, 3, strides=(6, 1, 6, 2), dtype=torch.float64, requires_grad=True)
            F.conv2d(x, w).backward(tensor([[[[1.0]]]], dtype=torch.float64))
        """,
        devices=["cpu"],
    ),
]
