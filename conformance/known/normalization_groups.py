"""Known divergences in group_norm."""

from types import SimpleNamespace

import numpy as np

from torchconform.reference.core.accuracy import accumulator
from torchconform.reference.core.moments import Groups, moments_of, normalised
from torchconform.reference.core.shapes import channels_last_order
from torchconform.reference.core.tensor import Tensor
from torchconform.spec.divergence import Divergence
from torchconform.spec.symptoms import CRASH, computes, raises, wrong_elements


def _looks_channels_last(tensor: Tensor) -> bool:
    """As torch guesses it from the strides, which may have gaps."""
    if tensor.ndim not in (4, 5) or not tensor.numel() or not tensor.strides[1]:
        return False
    least = 0
    for dim in reversed(channels_last_order(tensor.ndim)):
        if tensor.strides[dim] < least or (dim == 0 and least == tensor.strides[1]):
            return False
        least = tensor.strides[dim] * tensor.shape[dim]
    return True


def _with_naive_variance(call: SimpleNamespace) -> Tensor:
    """The mean of the squares less the square of the mean."""
    x, channels = call.input, call.input.shape[1]
    groups = Groups(tuple(range(2, x.ndim)), channels // call.num_groups)
    stored = (call.weight or call.bias or x).dtype
    moments = moments_of(x, groups, stored)
    cancelled = (groups.size(x.shape) + 4) * accumulator(x.dtype).eps * 1.5 * moments.mean**2
    moments = moments._replace(variance_error=moments.variance_error + cancelled)
    shape = (channels, *[1] * (x.ndim - 2))
    return normalised(x, moments, call.weight, call.bias, shape, call.eps, stored)


DIVERGENCES = [
    Divergence(
        "group-norm-channels-last-naive-variance",
        "With channels last, group_norm takes the variance as E[x²] - E[x]², which loses its "
        "digits where the mean is large beside the deviation.",
        rules=["group_norm.values"],
        when=lambda call, _: _looks_channels_last(call.input),
        symptoms=[computes(_with_naive_variance)],
        reproducer="""
            x = tensor([997.2, 996.7, 993.0, 1000.2, 993.1, 996.2, 998.7, 997.0])
            F.group_norm(x.view(1, 2, 2, 2).permute(0, 3, 1, 2), 1)
        """,
        ordinary=True,
        devices=["cpu"],
    ),
    Divergence(
        "group-norm-channels-last-backward-crashes",
        "The backward pass of group_norm crashes if the input has channels last and does not "
        "require grad, as when the layers before it are frozen.",
        rules=["group_norm.gradient"],
        when=lambda call, _: (
            _looks_channels_last(call.input)
            and not call.input.requires_grad
            and any(each and each.requires_grad for each in (call.weight, call.bias))
        ),
        symptoms=[CRASH],
        reproducer="""
            weight = ones(2, requires_grad=True)
            y = F.group_norm(counting(2, 2, 2, 2).permute(0, 3, 1, 2), 1, weight)
            y.backward(counting(2, 2, 2, 2))
        """,
        ordinary=True,
        devices=["cpu"],
        releases="<2.16",
    ),
    Divergence(
        "group-norm-backward-bias-without-weight",
        "The backward pass of group_norm raises if there is a bias and no weight.",
        rules=["group_norm.gradient"],
        when=lambda call, _: call.bias and not call.weight,
        symptoms=[raises("tensor does not have a device")],
        reproducer="""
            bias = counting(2, requires_grad=True)
            F.group_norm(counting(2, 2), 1, bias=bias).backward(counting(2, 2))
        """,
        ordinary=True,
        releases="<2.16",
    ),
    Divergence(
        "group-norm-empty-weight-grad-nan",
        "Where a spatial dim is empty, group_norm gives its weight a gradient of NaN.",
        rules=["group_norm.gradient"],
        when=lambda call, _: 0 in call.input.shape[2:],
        symptoms=[wrong_elements("weight.grad", gives=np.nan)],
        reproducer="""
            weight = ones(2, requires_grad=True)
            F.group_norm(zeros(2, 2, 0), 1, weight).backward(zeros(2, 2, 0))
        """,
        devices=["cpu"],
        releases="<2.16",
    ),
]
