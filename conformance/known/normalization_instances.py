"""Known divergences in instance_norm."""

from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import numpy as np

from torchconform.known.normalization import has_channels_last
from torchconform.reference.core.accuracy import ulps, unspecified_where
from torchconform.reference.core.case import Input
from torchconform.reference.core.dtypes import Array
from torchconform.reference.core.tensor import new
from torchconform.spec.divergence import Divergence
from torchconform.spec.symptoms import (
    Symptom,
    computes,
    differentiates,
    garbage,
    modelled,
    raises,
    wrong_elements,
    wrong_state,
)

_RUNNING = ("running_mean", "running_var")


def _folds_to_channels_last(seed: Input) -> bool:
    """instance_norm views the batch as the channels of one image."""
    if seed.ndim < 4 or 1 not in seed.shape[:2]:
        return False
    long = int(seed.shape[0] == 1)
    strides = (0, seed.strides[long], *seed.strides[2:])
    shape = (1, seed.shape[long], *seed.shape[2:])
    return has_channels_last(replace(seed, shape=shape, strides=strides))


def _as_one_sample_reads(call: SimpleNamespace) -> Any:
    """instance_norm makes its input contiguous, and the gradient keeps its layout."""
    result = modelled(call)
    return new(result.as_strided(result.shape, call.seeds[0].strides).values, result.dtype)


def _with_half_statistics(call: SimpleNamespace) -> Any:
    """They are cast to the input's dtype, and in training cast back."""
    dtype, own = call.input.dtype, {name: getattr(call, name) for name in _RUNNING}
    copies = {name: new(dtype.round(each.values), dtype) for name, each in own.items()}
    result = modelled(call, **copies)
    for name, copy in copies.items():
        if call.use_input_stats and copy.slack is not None:
            overflows = np.abs(copy.values) + copy.slack > dtype.max
            slack = unspecified_where(overflows, copy.slack + ulps(copy.values, dtype, 1))
            own[name].write(copy.values, slack).side_effect = copy.side_effect
    return result


def _averaged(name: str) -> list[Symptom]:
    """A statistic becomes the mean of one copy for each sample."""

    def total(call: SimpleNamespace) -> Array:
        return np.asarray(np.abs(getattr(call, name).cells) * call.input.shape[0])

    def is_lost(call: SimpleNamespace) -> Array:
        return np.asarray((total(call) > getattr(call, name).dtype.max) | (not call.input.shape[0]))

    def rounding(call: SimpleNamespace) -> Array:
        return ulps(total(call), getattr(call, name).dtype, 1)

    return [
        wrong_state("wrong-version", "should not have moved", name),
        wrong_elements(name, within=rounding, kind="input-changed"),
        garbage(name, where=is_lost, kind="input-changed"),
    ]


DIVERGENCES = [
    Divergence(
        "instance-norm-refuses-empty-batch",
        "instance_norm raises for a batch of no samples if it has a weight or running statistics.",
        rules=["instance_norm.accepts-valid"],
        when=lambda call, _: (
            not call.input.shape[0] and any((call.weight, call.bias, call.running_mean))
        ),
        symptoms=[raises("index 0 out of range", seldom=True)],
        reproducer="F.instance_norm(zeros(0, 2, 3), weight=ones(2))",
    ),
    Divergence(
        "instance-norm-backward-one-sample-channels-last",
        "For one sample, or one channel, the backward pass of instance_norm pairs the wrong "
        "elements if the gradient that flows in has channels last, or samples last.",
        rules=["instance_norm.gradient"],
        when=lambda call, _: _folds_to_channels_last(call.seeds[0]),
        symptoms=[differentiates(_as_one_sample_reads)],
        reproducer="""
            seed = tensor([1.0, 0, 0, 2, 0, 0, 0, 0], shape=(1, 2, 2, 2), strides=(8, 1, 4, 2))
            F.instance_norm(counting(1, 2, 2, 2, requires_grad=True)).backward(seed)
        """,
        ordinary=True,
        devices=["cpu"],
    ),
    Divergence(
        "instance-norm-rounds-statistics-to-half",
        "Without a weight, instance_norm rounds float32 running statistics to the half precision "
        "of its input, both when it reads and when it updates them.",
        rules=[f"instance_norm.{each}" for each in ("values", "running-statistics", "gradient")],
        when=lambda call, _: (
            call.running_mean
            and not call.weight
            and call.running_mean.dtype is not call.input.dtype
        ),
        symptoms=[computes(_with_half_statistics)],
        reproducer="""
            x = counting(1, 1, 2, dtype=torch.bfloat16)
            F.instance_norm(x, tensor([1.003]), tensor([1.0]), use_input_stats=False)
        """,
        ordinary=True,
        releases=">=2.10",
    ),
    Divergence(
        "instance-norm-evaluation-writes-statistics",
        "Even in evaluation, instance_norm overwrites each running statistic with the mean of one "
        "copy for each sample. That rounds them, moves their version counters, and raises if they "
        "are expanded.",
        rules=["instance_norm.keeps-inputs", "instance_norm.accepts-valid"],
        when=lambda call, _: not call.use_input_stats,
        symptoms=[
            *_averaged("running_mean"),
            *_averaged("running_var"),
            raises("more than one element of the written-to tensor", seldom=True),
        ],
        reproducer="F.instance_norm(counting(3, 1, 2), ones(1), ones(1), use_input_stats=False)",
        ordinary=True,
        releases="<2.11",
    ),
]
