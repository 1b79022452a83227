"""Known divergences in convolution."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from torchconform.judge.mismatch import Mismatch
from torchconform.reference.convolution import pair
from torchconform.reference.core import dtypes
from torchconform.reference.core.outcomes import held
from torchconform.reference.core.shapes import (
    channels_last_order,
    dense_strides,
    replaced,
    same_strides,
)
from torchconform.reference.core.tensor import Tensor, new
from torchconform.reference.views_reshape import unsqueeze
from torchconform.spec.divergence import Divergence
from torchconform.spec.symptoms import (
    CRASH,
    HANG,
    computes,
    differentiates,
    garbage,
    modelled,
    raises,
    wrong_elements,
)

_WIDEST_BLOCK = 16  # of channels in oneDNN: 8 with AVX2, 16 with AVX-512


def _batched(images: Tensor) -> Tensor:
    return unsqueeze(images, 0) if images.ndim == 3 else images


def looks_channels_last(tensor: Tensor) -> bool:
    """Whether the strides grow from the channels through columns and rows to the batch."""
    tensor = _batched(tensor)
    if tensor.ndim != 4 or not tensor.strides[1]:
        return False
    reach = 0
    for dim in (1, 3, 2):
        if tensor.strides[dim] < reach:
            return False
        reach = tensor.strides[dim] * tensor.shape[dim]
    return tensor.strides[0] >= reach > tensor.strides[1]


def _has_channels_last(call: SimpleNamespace) -> bool:
    return any(map(looks_channels_last, (call.input, call.weight)))


def _runs_channels_last(call: SimpleNamespace) -> bool:
    """Whether the call may reach oneDNN's float32 kernels for that layout."""
    # A complex convolution is made of real ones, on sums that are laid out anew.
    return call.input.dtype is dtypes.complex64 or (
        call.input.dtype is dtypes.float32 and _has_channels_last(call)
    )


def _is_bfloat16_channels_last(call: SimpleNamespace) -> bool:
    return call.input.dtype is dtypes.bfloat16 and _has_channels_last(call)


def _misreads_grouped_weight(call: SimpleNamespace, _: Mismatch) -> bool:
    weight = call.weight
    return (
        _runs_channels_last(call)
        and call.groups > 1
        and 1 in weight.shape[2:]
        and weight.strides[1] < max(weight.strides[2:])
    )


def _with_weight_as_contiguous(call: SimpleNamespace) -> Any:
    """The weight's own gradient is right."""
    weight, dtype = held(call.weight.values), call.weight.dtype
    error = np.moveaxis(weight, 1, -1).reshape(weight.shape) - weight
    if not dtype.is_complex:
        return modelled(call, weight=new(call.weight.values + error, dtype))
    # Only the third of the real convolutions, that of the sums of the parts, has a dense weight.
    sums = (new(each.real + each.imag, dtypes.float64) for each in (call.input.values, error))
    right, extra = modelled(call), modelled(call, **dict(zip(("input", "weight"), sums)), bias=None)
    slack = None if right.slack is None else right.slack + right.slack.max(initial=0)
    return new(right.values + 1j * extra.values, dtype, slack)


def _misreads_grouped_input(call: SimpleNamespace, _: Mismatch) -> bool:
    images = _batched(call.input)
    usual = dense_strides(images.shape, channels_last_order(4))
    return (
        call.groups > 1
        and looks_channels_last(call.weight)
        and same_strides(images.shape, images.strides, usual)
        and not looks_channels_last(images)
    )


def _with_groups_as_channels_last(call: SimpleNamespace) -> Tensor:
    """Each group's contiguous copy of the input is misread, for the weight's gradient alone."""
    images, dtype = held(call.input.values.copy()), call.input.dtype
    misread = np.moveaxis(images.reshape(-1, *images.shape[-2:], call.weight.shape[1]), -1, 1)
    error = new(misread.reshape(images.shape) - images, dtype)
    return new(modelled(call).values + modelled(call, input=error, bias=None).values, dtype)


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


def _has_odd_bfloat16_channels(call: SimpleNamespace) -> bool:
    return call.input.dtype is dtypes.bfloat16 and call.weight.shape[1] % 2 == 1


def _outer_channel_is_not_finite(call: SimpleNamespace) -> bool:
    depth = call.weight.shape[1]
    edges = (0, depth - 1) if _has_channels_last(call) else (depth - 1,)
    return not all(np.isfinite(call.input.values[..., edge::depth, :, :]).all() for edge in edges)


def _strides_over_one_column(call: SimpleNamespace, _: Mismatch) -> bool:
    return (
        (_is_bfloat16_channels_last(call) or (_runs_channels_last(call) and call.groups == 1))
        and call.weight.shape[1] == 1
        and pair(call.stride)[1] > 1
        and modelled(call).shape[-1] == 1
    )


def _with_taps_merged(call: SimpleNamespace) -> Any:
    """At a dilation of 0, a kernel spans one pixel."""
    shape = [size if step else 1 for size, step in zip(call.weight.shape[2:], pair(call.dilation))]
    weight = new(np.zeros((*call.weight.shape[:2], *shape)), call.weight.dtype)
    return modelled(call, weight=weight, dilation=[step or 1 for step in pair(call.dilation)])


def _without_channels(call: SimpleNamespace) -> Tensor:
    shape = modelled(call).shape
    return new(np.zeros(replaced(shape, len(shape) - 3, 0)), call.input.dtype)


DIVERGENCES = [
    Divergence(
        "conv-one-channel-one-column",
        "A convolution of one channel (in bfloat16, one to a group), laid out last, gives garbage "
        "where the result is one column wide and the stride along the columns is above 1.",
        rules=["conv2d.values"],
        when=_strides_over_one_column,
        symptoms=[garbage()],
        reproducer="""
            x = counting(2, 4, 4, 1).permute(0, 3, 1, 2)
            F.conv2d(x, counting(2, 1, 3, 3), stride=(1, 2))
        """,
        ordinary=True,
        releases=">=2.2,<2.16",
        devices=["cpu"],
        cpus="AVX-512",
    ),
    Divergence(
        "conv-bfloat16-odd-channels-spread-nan",
        "In bfloat16, with an odd number of input channels, an infinity or NaN in the last one "
        "(with channels last, the first) gives NaN in the windows that cover the pixel before.",
        rules=["conv2d.values"],
        when=lambda call, _: (
            _has_odd_bfloat16_channels(call) and _outer_channel_is_not_finite(call)
        ),
        symptoms=[wrong_elements(gives=np.nan)],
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
        when=lambda call, _: (
            _has_odd_bfloat16_channels(call)
            and (call.groups > 1 or call.weight.shape[1] == 1)
            and np.isinf(call.weight.values[:, -1]).any()
        ),
        symptoms=[wrong_elements(gives=np.nan, where=lambda call: np.isinf(call.expected))],
        reproducer="""
            weight = tensor([inf, 1.0, 1.0, 1.0], dtype=torch.bfloat16).view(4, 1, 1, 1)
            F.conv2d(torch.ones(2, 2, 4, 4, dtype=torch.bfloat16, device=device), weight, groups=2)
        """,
        devices=["cpu"],
        cpus="AVX-512",
    ),
    Divergence(
        "conv-1x1-strided-channels-last-weight-grad",
        "Training a strided 1x1 convolution of fewer than 16 channels with channels last, as in a "
        "small ResNet's shortcut, writes past a workspace: the weight's gradient is garbage, or "
        "the process crashes or hangs.",
        rules=["conv2d.gradient"],
        when=_overruns_workspace,
        symptoms=[garbage("weight.grad"), CRASH, HANG],
        reproducer="""
            x = ones(2, 64, 64, 5).permute(0, 3, 1, 2)
            y = F.conv2d(x, counting(16, 5, 1, 1, requires_grad=True), stride=2)
            y.sum().backward()
        """,
        ordinary=True,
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
        when=lambda call, _: (
            _is_bfloat16_channels_last(call)
            and call.weight.requires_grad
            and call.input.shape[-1] < pair(call.stride)[1]
        ),
        symptoms=[garbage("weight.grad")],
        reproducer="""
            x = counting(4, 6, 1, 2, dtype=torch.bfloat16).permute(0, 3, 1, 2)
            w = counting(2, 2, 1, 4, dtype=torch.bfloat16, requires_grad=True)
            y = F.conv2d(x, w, stride=(1, 2), padding=(0, 2))
            y.backward(counting(4, 2, 6, 1, dtype=torch.bfloat16))
        """,
        ordinary=True,
        devices=["cpu"],
        cpus="AVX-512",
        erratic=True,
    ),
    Divergence(
        "conv-grouped-channels-last-unit-stride",
        "A grouped convolution with channels last reads its weight in the wrong order if a kernel "
        "dim of size 1 has an unusual stride, as `w.transpose(1, 2).unsqueeze(3)` gives it.",
        rules=["conv2d.values", "conv2d.gradient"],
        when=_misreads_grouped_weight,
        symptoms=[computes(_with_weight_as_contiguous)],
        reproducer="""
            x = counting(2, 4, 4, 4).permute(0, 3, 1, 2)
            F.conv2d(x, counting(4, 3, 2).transpose(1, 2).unsqueeze(3), groups=2)
        """,
        ordinary=True,
        devices=["cpu"],
    ),
    Divergence(
        "conv-grouped-input-unit-stride-weight-grad",
        "With channels last, a grouped convolution of `img.permute(2, 0, 1).unsqueeze(0)` pairs "
        "the wrong pixels for its weight's gradient. So it does for other unusual strides on a "
        "dim of size 1.",
        rules=["conv2d.gradient"],
        when=_misreads_grouped_input,
        symptoms=[differentiates(_with_groups_as_channels_last)],
        reproducer="""
            x = counting(2, 2, 4, dtype=torch.float64).permute(2, 0, 1).unsqueeze(0)
            w = counting(2, 2, 2, 2, dtype=torch.float64, requires_grad=True).permute(0, 3, 1, 2)
            F.conv2d(x, w, groups=2).backward(counting(1, 2, 1, 1, dtype=torch.float64))
        """,
        ordinary=True,
        devices=["cpu"],
    ),
    Divergence(
        "conv-empty-batch-takes-zero-dilation",
        "conv2d takes a dilation of 0 when the batch is empty.",
        rules=["conv2d.rejects-non-positive"],
        when=lambda call, _: not call.input.numel() and 0 in pair(call.dilation),
        symptoms=[computes(_with_taps_merged)],
        reproducer="F.conv2d(counting(0, 1, 2, 2), counting(1, 1, 2, 2), dilation=0)",
    ),
    Divergence(
        "conv-channels-last-only-padding",
        "With channels last, conv2d crashes if every window lies in the padding beside the image.",
        rules=["conv2d.accepts-valid", "conv2d.gradient"],
        when=_reads_only_padding,
        symptoms=[CRASH],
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
        when=lambda call, _: not call.input.shape[-3],
        symptoms=[computes(_without_channels)],
        reproducer="F.conv2d(counting(1, 0, 3, 3), counting(2, 0, 1, 1), counting(2))",
    ),
    Divergence(
        "conv-channels-last-weight-grad-unit-stride",
        "With channels last, the backward pass of conv2d raises if a dim of size 1 in the weight "
        "has an unusual stride, as in one filter made by `w.permute(2, 0, 1).unsqueeze(0)`.",
        rules=["conv2d.gradient"],
        when=lambda call, _: 1 in call.weight.shape,
        symptoms=[raises("grad_weight must be contiguous", seldom=True)],
        reproducer="""
            x = counting(1, 3, 3, 2, dtype=torch.float64).permute(0, 3, 1, 2)
            w = counting(3, 3, 2, dtype=torch.float64, requires_grad=True)
            F.conv2d(x, w.permute(2, 0, 1).unsqueeze(0)).sum().backward()
        """,
        ordinary=True,
        devices=["cpu"],
    ),
]
