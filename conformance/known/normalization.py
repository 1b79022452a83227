"""Known divergences in normalisation."""

from math import prod
from types import SimpleNamespace

import numpy as np

from torchconform.reference.core import dtypes
from torchconform.reference.core.case import Input
from torchconform.reference.core.shapes import channels_last_order, dense_strides, same_strides
from torchconform.reference.core.tensor import Tensor
from torchconform.spec.divergence import Divergence


def _channels_last_strides(tensor: Tensor | Input) -> tuple[int, ...]:
    return dense_strides(tensor.shape, channels_last_order(tensor.ndim))


def _has_channels_last(tensor: Tensor | Input) -> bool:
    return same_strides(tensor.shape, tensor.strides, _channels_last_strides(tensor))


def _reads_strided_parameter(call: SimpleNamespace) -> bool:
    used = [call.weight] if call.training else [call.weight, call.running_mean, call.running_var]
    return _has_channels_last(call.input) and any(t and not t.is_contiguous() for t in used)


def _hides_channels_last(tensor: Tensor | Input) -> bool:
    """Whether it has channels last, but for the stride of a dim of size 1."""
    return (
        tensor.ndim > 3
        and min(tensor.shape[1], prod(tensor.shape[2:])) > 1
        and _has_channels_last(tensor)
        and tensor.strides != _channels_last_strides(tensor)
    )


def _sums_overflow(input: Tensor) -> bool:
    channels = input.values.swapaxes(0, 1).reshape(input.shape[1], -1)
    with np.errstate(all="ignore"):
        sums = np.maximum(np.abs(channels).mean(1), channels.var(1)) * channels.shape[1]
    return bool((sums > input.dtype.max / 2).any())


DIVERGENCES = [
    Divergence(
        "layer-norm-mixed-bias-without-weight",
        "The backward pass of layer_norm raises for a half-precision input with a float32 bias "
        "and no weight.",
        rules=["layer_norm.gradient"],
        kinds=["refuses-valid"],
        when=lambda call, _: (
            call.bias and not call.weight and call.bias.dtype is not call.input.dtype
        ),
        reproducer="""
            x = counting(2, dtype=torch.bfloat16)
            bias = counting(2, requires_grad=True)
            F.layer_norm(x, (2,), bias=bias).backward(x)
        """,
        devices=["cpu"],
    ),
    Divergence(
        "norm-twice-bias-without-weight",
        "With a bias and no weight, the second derivative of layer_norm or batch_norm raises, or "
        "leaves out the bias's term.",
        rules=["layer_norm.gradient", "batch_norm.gradient"],
        kinds=["refuses-valid", "wrong-grad"],
        when=lambda call, _: call.twice and call.bias and not call.weight,
        reproducer="""
            x = counting(2, requires_grad=True)
            bias = counting(2, requires_grad=True)
            seed = counting(2, requires_grad=True)
            y = F.layer_norm(x, (2,), bias=bias)
            backward_twice([y], [seed], [x, bias], [counting(2), counting(2)])
        """,
    ),
    Divergence(
        "batch-norm-backward-strided-parameters",
        "With two dims or channels last, the backward pass of batch_norm reads a strided weight "
        "or running statistic from the wrong places.",
        rules=["batch_norm.gradient"],
        kinds=["wrong-grad"],
        when=lambda call, _: _reads_strided_parameter(call),
        reproducer="""
            x = counting(2, 2, requires_grad=True)
            weight = counting(2, strides=(2,))
            F.batch_norm(x, counting(2), tensor([1.0, 1.0]), weight).backward(counting(2, 2))
        """,
        devices=["cpu"],
    ),
    Divergence(
        "batch-norm-backward-unit-strides",
        "The backward pass of batch_norm pairs the wrong elements of the input and the gradient "
        "when one of them has channels last, but an odd stride on a dim of size 1.",
        rules=["batch_norm.gradient"],
        kinds=["wrong-grad"],
        when=lambda call, _: any(map(_hides_channels_last, (call.input, *call.seeds))),
        reproducer="""
            x = counting(1, 2, 1, 2, strides=(4, 1, 1, 2), requires_grad=True)
            F.batch_norm(x, counting(2), tensor([1.0, 1.0])).backward(counting(1, 2, 1, 2))
        """,
        devices=["cpu"],
    ),
    Divergence(
        "batch-norm-float16-sums-overflow",
        "In float16, batch_norm keeps a channel's sums in float16, where they overflow although "
        "the mean and the deviation fit.",
        rules=["batch_norm.values", "batch_norm.running-statistics", "batch_norm.gradient"],
        kinds=["wrong-value", "wrong-grad"],
        when=lambda call, _: (
            call.training and call.input.dtype is dtypes.float16 and _sums_overflow(call.input)
        ),
        reproducer="""
            x = tensor([[300.0], [-300.0]], dtype=torch.float16)
            F.batch_norm(x, None, None, training=True)
        """,
        releases=">=2.2,<2.7",
        devices=["cpu"],
    ),
]
