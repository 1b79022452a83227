"""Known divergences in normalisation."""

from math import prod
from types import SimpleNamespace
from typing import Any

import numpy as np

from torchconform.reference.core import dtypes
from torchconform.reference.core.accuracy import (
    accumulator,
)
from torchconform.reference.core.case import Input
from torchconform.reference.core.dtypes import Array
from torchconform.reference.core.outcomes import held
from torchconform.reference.core.shapes import (
    channels_last_order,
    dense_strides,
    same_strides,
)
from torchconform.reference.core.tensor import Tensor, new
from torchconform.spec.divergence import Divergence
from torchconform.spec.symptoms import (
    Symptom,
    asserts,
    differentiates,
    garbage,
    modelled,
    raises,
    wrong_elements,
)


def _channels_last_strides(tensor: Tensor | Input) -> tuple[int, ...]:
    return dense_strides(tensor.shape, channels_last_order(tensor.ndim))


def has_channels_last(tensor: Tensor | Input) -> bool:
    return same_strides(tensor.shape, tensor.strides, _channels_last_strides(tensor))


def _hides_channels_last(tensor: Tensor | Input) -> bool:
    """Whether it has channels last, but for the stride of a dim of size 1."""
    return (
        tensor.ndim > 3
        and min(tensor.shape[1], prod(tensor.shape[2:])) > 1
        and has_channels_last(tensor)
        and tensor.strides != _channels_last_strides(tensor)
    )


def _is_misread(call: SimpleNamespace, parameter: Tensor | None) -> bool:
    """The kernel for half precision copies the parameters first."""
    is_strided = parameter is not None and not parameter.is_contiguous()
    is_full = accumulator(call.input.dtype) is call.input.dtype
    return is_strided and is_full and has_channels_last(call.input)


def _reads_freed(call: SimpleNamespace, *statistics: Tensor | None) -> bool:
    return not call.training and any(_is_misread(call, each) for each in statistics)


def _reads_past_weight(call: SimpleNamespace) -> bool:
    weight = call.weight
    return _is_misread(call, weight) and weight.offset + weight.numel() > len(weight.cells)


def _as_backward_reads(call: SimpleNamespace) -> Any:
    """It takes the weight for contiguous, and the gradient to be laid out as the input is."""
    weight, shape, layout = call.weight, call.input.shape, held(call.input.strides)
    if held(_is_misread(call, weight)):
        read = weight.cells.take(weight.offset + np.arange(weight.numel()), mode="clip")
        weight = new(weight.values + held(read - weight.values), weight.dtype)
    result = modelled(call, weight=weight)
    given = next((seed.strides for seed in call.seeds if seed.shape == shape), dense_strides(shape))
    laid_out = new(result.values, result.dtype, strides=layout)
    return new(laid_out.as_strided(shape, given).values, result.dtype)


def _is_lone(call: SimpleNamespace) -> bool:
    """Whether each element is normalised by itself."""
    if hasattr(call, "num_groups"):
        return bool(prod(call.input.shape[1:]) == call.num_groups)
    return prod(call.normalized_shape) == 1


def _rounding_of_scaled(call: SimpleNamespace) -> Array:
    """Of the input times its inverse deviation, from which the mean times that is taken."""
    seeds = np.abs(call.seeds[0].values) * (
        np.abs(call.seeds[-1].values).max() if call.twice else 1
    )
    sizes = seeds * np.abs(call.input.values) / np.sqrt(call.eps)
    columns = sizes.reshape(-1, call.weight.numel()).sum(0).reshape(call.weight.shape)
    return np.asarray(columns * (2 + sizes.size / columns.size) * accumulator(call.input.dtype).eps)


def _with_constant_bias(call: SimpleNamespace) -> Any:
    return modelled(call, bias=new(held(call.bias.values.copy()), call.bias.dtype))


def _squares_overflow(call: SimpleNamespace) -> Array:
    """For each channel, or each sample's channel, lined up with the input."""
    values, others = call.input.values, tuple(range(2, call.input.ndim))
    others = (0, *others) if hasattr(call, "training") else others
    squares = np.square(values - values.mean(others, keepdims=True)).sum(others, keepdims=True)
    return np.asarray(squares > dtypes.float16.max * 0.99)


def _bias_alone(call: SimpleNamespace) -> Array:
    bias = call.bias.values if call.bias else np.zeros(1)
    return dtypes.float16.round(bias).reshape(-1, *[1] * (call.input.ndim - 2))


def _stays_if_negated(name: str) -> Symptom:
    return wrong_elements(
        name,
        gives=lambda call: getattr(call, name).values,
        where=lambda call: getattr(call, name).neg,
    )


DIVERGENCES = [
    Divergence(
        "layer-norm-mixed-bias-without-weight",
        "The backward pass of layer_norm or group_norm raises for a half-precision input with a "
        "float32 bias and no weight.",
        rules=["layer_norm.gradient", "group_norm.gradient"],
        when=lambda call, _: (
            call.bias and not call.weight and call.bias.dtype is not call.input.dtype
        ),
        symptoms=[raises("expected scalar type (BFloat16|Half|Float) but found|mixed dtype")],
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
        when=lambda call, _: call.twice and call.bias and not call.weight,
        symptoms=[
            raises("Expected a proper Tensor but got None"),
            differentiates(_with_constant_bias),
        ],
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
        "With two dims or channels last, the backward pass of batch_norm reads a sliced or "
        "expanded weight as if it were contiguous, even beyond its storage, and such a running "
        "statistic from freed memory.",
        rules=["batch_norm.gradient"],
        when=lambda call, _: (
            _is_misread(call, call.weight)
            or _reads_freed(call, call.running_mean, call.running_var)
        ),
        symptoms=[
            differentiates(_as_backward_reads),
            garbage(
                "weight.grad",
                where=lambda call: _reads_freed(call, call.running_mean, call.running_var),
            ),
            garbage(
                "input.grad",
                where=lambda call: _reads_past_weight(call) or _reads_freed(call, call.running_var),
            ),
        ],
        reproducer="""
            x = counting(2, 2, requires_grad=True)
            weight = counting(2, 2)[:, 0]
            F.batch_norm(x, counting(2), tensor([1.0, 1.0]), weight).backward(counting(2, 2))
        """,
        ordinary=True,
        devices=["cpu"],
    ),
    Divergence(
        "batch-norm-backward-unit-strides",
        "batch_norm of `img.permute(2, 0, 1).unsqueeze(0)` has wrong gradients. Its backward pass "
        "pairs the wrong elements whenever the input or the gradient has channels last, but for "
        "the stride of a dim of size 1.",
        rules=["batch_norm.gradient"],
        when=lambda call, _: any(map(_hides_channels_last, (call.input, *call.seeds))),
        symptoms=[differentiates(_as_backward_reads)],
        reproducer="""
            img = counting(2, 2, 2, requires_grad=True)
            y = F.batch_norm(img.permute(2, 0, 1).unsqueeze(0), None, None, training=True)
            y.backward(tensor([[[[1.0, 0.0], [0.0, 0.0]], [[0.0, 2.0], [0.0, 0.0]]]]))
        """,
        ordinary=True,
        devices=["cpu"],
    ),
    Divergence(
        "batch-norm-float16-sums-overflow",
        "In float16, batch_norm and instance_norm keep a channel's sum of squares in that dtype, "
        "where images overflow it. The result is then the bias alone, and the running variance "
        "infinite.",
        rules=[
            f"{op}.{aspect}"
            for op in ("batch_norm", "instance_norm")
            for aspect in ("values", "running-statistics", "gradient")
        ],
        when=lambda call, _: (
            (getattr(call, "training", None) or getattr(call, "use_input_stats", None))
            and call.input.dtype is dtypes.float16
            and _squares_overflow(call).any()
        ),
        symptoms=[
            wrong_elements(gives=_bias_alone, where=_squares_overflow),
            wrong_elements("running_var", gives=np.inf),
            wrong_elements("running_var", gives=np.nan, where=lambda call: call.momentum == 0),
            wrong_elements("input.grad", gives=0, where=_squares_overflow),
        ],
        reproducer="F.batch_norm(counting(128, 1, dtype=torch.float16), None, None, training=True)",
        ordinary=True,
        releases=">=2.2,<2.7",
        devices=["cpu"],
    ),
    Divergence(
        "batch-norm-mixed-parameters-assert",
        "With an input that is not contiguous, batch_norm trips an internal assert where its bias "
        "or a running statistic has another dtype than its other parameters.",
        rules=["batch_norm.accepts-valid"],
        when=lambda call, _: any(
            each and each.dtype is not call.input.dtype
            for each in (call.weight, call.bias, call.running_mean, call.running_var)
        ),
        symptoms=[asserts("needs_dynamic_casting", seldom=True)],
        reproducer="""
            x = counting(2, 2, strides=(4, 2))
            bias = counting(2, dtype=torch.float64)
            F.batch_norm(x, None, None, counting(2), bias, training=True)
        """,
        devices=["cpu"],
    ),
    Divergence(
        "batch-norm-negative-bit-statistics",
        "batch_norm leaves a running statistic as it was if that has the negative bit.",
        rules=["batch_norm.running-statistics"],
        when=lambda call, _: call.training,
        symptoms=[_stays_if_negated("running_mean"), _stays_if_negated("running_var")],
        reproducer="""
            mean = counting(2, neg=True)
            F.batch_norm(counting(2, 2), mean, counting(2), training=True)
        """,
    ),
    Divergence(
        "norm-one-element-weight-grad",
        "Where each element is normalised by itself, the result of layer_norm or group_norm does "
        "not depend on the weight. Yet the weight gets a gradient, which grows with the input.",
        rules=["layer_norm.gradient", "group_norm.gradient"],
        when=lambda call, _: call.weight and _is_lone(call),
        symptoms=[wrong_elements("weight.grad", within=_rounding_of_scaled)],
        reproducer="""
            weight = tensor([1.5], requires_grad=True)
            F.layer_norm(tensor([[23170.6], [-2897.3]]), (1,), weight).backward(ones(2, 1))
        """,
        devices=["cpu"],
        cpus="those with a fused multiply-add",
        upstream="https://github.com/pytorch/pytorch/issues/188372",
    ),
]
