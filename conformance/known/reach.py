"""Known divergences that belong to other families' files."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from torchconform.reference.core import dtypes
from torchconform.reference.core.accuracy import ulps, unspecified_where
from torchconform.reference.core.promotion import promote_types
from torchconform.reference.core.tensor import new
from torchconform.spec.divergence import Divergence
from torchconform.spec.symptoms import Symptom, asserts, computes, modelled, raises, wrong_elements

_REDUCTIONS = (
    *("sum", "mean", "prod", "cumsum", "cumprod", "logsumexp"),
    *("var", "std", "norm", "any", "all"),
)


def _in_dtype_of_out(call: SimpleNamespace) -> Any:
    dtype, op = call.out.dtype, call.as_written.model.op
    if op in ("cat", "stack"):
        return modelled(call, tensors=[new(x.values, dtype) for x in call.tensors])
    if op not in ("var", "std") or not call.input.dtype.is_complex:
        return modelled(call, input=new(call.input.values, dtype))
    # The variances of the two parts are rounded each, and then added.
    values, power = call.input.values, 2 if op == "std" else 1
    parts = dtype.real.round(values.real) + 1j * dtype.real.round(values.imag)
    spread = modelled(call, input=new(parts, promote_types(dtype, dtypes.complex64)))
    variance = spread.values**power
    doubt = ulps(variance, dtype, 2)
    error = spread.values - np.maximum(variance - doubt, 0) ** (1 / power)
    slack = error + (0 if spread.slack is None else spread.slack)
    is_lost = (variance + doubt > dtype.max) | (dtype.is_complex & ~np.isfinite(variance))
    return new(spread.values, dtype, unspecified_where(is_lost, slack))


def _in_half_through_float32(call: SimpleNamespace) -> Any:
    """That cast may round twice, as any to half precision."""
    if call.out.dtype in (dtypes.float16, dtypes.bfloat16) and hasattr(call, "input"):
        call.input = new(call.input.values, dtypes.float32)
    return _in_dtype_of_out(call)


def _stays_if_negated(name: str) -> Symptom:
    return wrong_elements(
        name,
        gives=lambda call: getattr(call, name).values,
        where=lambda call: getattr(call, name).neg,
    )


DIVERGENCES = [
    Divergence(
        "out-dtype-casts-input",
        "With an out= of another dtype, reductions, cat and stack cast their input to it, not "
        "their result. A narrower one loses digits early, and in uint8 any and all take 256 and "
        "0.5 for false.",
        rules=[f"{op}.values" for op in (*_REDUCTIONS, "cat", "stack")],
        when=lambda call, _: call.out is not None,
        symptoms=[computes(_in_dtype_of_out), computes(_in_half_through_float32)],
        reproducer="""
            x = tensor([1e8 + 1, -1e8], dtype=torch.float64)
            torch.sum(x, 0, out=counting())
        """,
    ),
    Divergence(
        "mse-loss-mixed-dtypes-backward",
        "mse_loss takes an input and a target of two float dtypes, such as a float64 target from "
        "NumPy, and then its backward pass raises.",
        rules=["mse_loss.gradient"],
        when=lambda call, _: call.input.dtype is not call.target.dtype,
        symptoms=[raises(r"Found dtype \w+ but expected \w+")],
        reproducer="""
            x = counting(2, requires_grad=True)
            F.mse_loss(x, counting(2, dtype=torch.float64)).backward()
        """,
        ordinary=True,
        releases="<2.13",
        upstream="https://github.com/pytorch/pytorch/issues/94086",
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
]
