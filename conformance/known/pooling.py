"""Known divergences in pooling."""

from math import prod
from types import SimpleNamespace
from typing import Any

import numpy as np

from torchconform.known.convolution import looks_channels_last
from torchconform.reference.convolution import pair
from torchconform.reference.core import dtypes
from torchconform.reference.core.dtypes import Array
from torchconform.reference.core.tensor import new
from torchconform.reference.pooling import windows
from torchconform.spec.divergence import Divergence
from torchconform.spec.symptoms import (
    CRASH,
    HANG,
    computes,
    differentiates,
    garbage,
    modelled,
    raises,
)


def _runs_channels_last(call: SimpleNamespace) -> bool:
    return call.input.ndim == 4 and looks_channels_last(call.input)


def _starts(call: SimpleNamespace) -> tuple[Array, Array]:
    """Each window's first place that is not before the image, and whether it is all padding."""
    settings = (call.kernel_size, call.stride or call.kernel_size, call.padding, call.dilation)
    firsts, outside = [], []
    for size, kernel, stride, padding, dilation in zip(call.input.shape[-2:], *map(pair, settings)):
        places = windows(size, kernel, stride, padding, dilation, ceil_mode=call.ceil_mode)
        start = stride * np.arange(len(places)) - padding
        firsts.append(np.where(start < 0, start % dilation, start))
        outside.append((places < 0).all(1))
    return np.add.outer(firsts[0] * call.input.shape[-1], firsts[1]), np.logical_or.outer(*outside)


def _cells(call: SimpleNamespace) -> tuple[Array, Array]:
    """Where the backward pass has each element, and each window's start, in its gradient.

    A start may lie in the next row, in the next plane, or beyond the tensor.
    """
    (starts, _), (*outer, height, width) = _starts(call), call.input.shape
    cells = np.arange(call.input.numel()).reshape(*outer, height * width)
    if any(seed.ndim == 4 and looks_channels_last(seed.tensor()) for seed in call.seeds):
        cells = cells.reshape(outer[0], height * width, outer[1]).swapaxes(1, 2)
        starts = starts * outer[1]
    return cells.reshape(call.input.shape), cells[..., :1, None] + starts


def _with_padding_as_its_start(call: SimpleNamespace) -> Any:
    (cells, starts), (_, is_padding) = _cells(call), _starts(call)
    memory = np.zeros(cells.size + 1)
    memory[cells] = call.input.values
    result = modelled(call)
    right, *indices = result if call.return_indices else [result]
    values = new(np.where(is_padding, memory.take(starts, mode="clip"), right.values), right.dtype)
    return (values, *indices) if indices else values


def _overruns(call: SimpleNamespace) -> bool:
    cells, starts = _cells(call)
    return bool((starts >= cells.size).any())


def _without_negatives(call: SimpleNamespace) -> Any:
    return modelled(call, input=new(np.maximum(call.input.values, 0), call.input.dtype))


DIVERGENCES = [
    Divergence(
        "max-pool-channels-last-integers-start-at-zero",
        "With channels last, max_pool2d takes 0 for the maximum of a window of negative integers.",
        rules=["max_pool2d.values"],
        when=lambda call, _: call.input.dtype.is_integer and _runs_channels_last(call),
        symptoms=[computes(_without_negatives)],
        reproducer="F.max_pool2d(tensor([[[[-1, -2], [-3, -4]]]]).permute(0, 3, 1, 2), 1)",
        ordinary=True,
        releases="<2.5",
        devices=["cpu"],
        upstream="https://github.com/pytorch/pytorch/issues/109586",
    ),
    Divergence(
        "max-pool-channels-last-narrow-integers",
        "max_pool2d refuses a channels-last integer input whose planes have more elements than a "
        "signed integer of its width can count, as any uint8 image of 12 by 12 has.",
        rules=["max_pool2d.accepts-valid"],
        when=lambda call, _: (
            call.input.dtype in (dtypes.uint8, dtypes.int8, dtypes.int16)
            and prod(call.input.shape[-2:]) >= 2 ** (8 * call.input.dtype.numpy.itemsize - 1)
            and _runs_channels_last(call)
        ),
        symptoms=[raises("numeric_limits<integer_t>")],
        reproducer="""
            images = torch.ones(1, 12, 12, 3, dtype=torch.uint8, device=device)
            F.max_pool2d(images.permute(0, 3, 1, 2), 2)
        """,
        ordinary=True,
        devices=["cpu"],
    ),
    Divergence(
        "max-pool-padding-window-grad",
        "The backward pass of max_pool2d adds the gradient of a window that lies wholly in the "
        "padding to an element outside it. If that is past the end of the tensor, the gradient "
        "may be garbage, or the process crashes or hangs.",
        rules=["max_pool2d.gradient"],
        when=lambda call, _: call.seeds and _starts(call)[1].any(),
        symptoms=[
            differentiates(_with_padding_as_its_start),
            garbage("input.grad", where=_overruns),
            CRASH,
            HANG,
        ],
        reproducer="""
            x = counting(1, 1, 2, 1, requires_grad=True)
            y = F.max_pool2d(x, (1, 2), stride=2, padding=(0, 1), dilation=2)
            y.backward(tensor([[[[1.0]]]]))
        """,
        devices=["cpu"],
        corrupts=True,
    ),
]
