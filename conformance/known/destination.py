"""Known divergences of an out= in another dtype than the result's."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from torchconform.reference.core import dtypes
from torchconform.reference.core.accuracy import accumulator, ulps, unspecified_where
from torchconform.reference.core.promotion import promote_types
from torchconform.reference.core.tensor import new
from torchconform.spec.divergence import Divergence
from torchconform.spec.symptoms import computes, modelled, only_if

_REDUCTIONS = (
    *("sum", "mean", "prod", "cumsum", "cumprod", "logsumexp"),
    *("var", "std", "norm", "linalg.vector_norm", "any", "all"),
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


def _through_float32(call: SimpleNamespace) -> Any:
    """The cast from double to half precision may be one that rounds twice."""
    single = dtypes.complex64 if call.input.dtype.is_complex else dtypes.float32
    return _in_dtype_of_out(
        SimpleNamespace(**vars(call) | {"input": new(call.input.values, single)})
    )


def _reduces_into_half(call: SimpleNamespace) -> bool:
    return hasattr(call, "input") and accumulator(call.out.dtype) is not call.out.dtype


DIVERGENCES = [
    Divergence(
        "out-dtype-casts-input",
        "With an out= of another dtype, reductions, cat and stack cast their input to it, not "
        "their result. A narrower one loses digits early, and in uint8 any and all take 256 and "
        "0.5 for false.",
        rules=[f"{op}.values" for op in (*_REDUCTIONS, "cat", "stack")],
        when=lambda call, _: call.out and call.out.dtype is not modelled(call).dtype,
        symptoms=[
            computes(_in_dtype_of_out),
            only_if(_reduces_into_half, computes(_through_float32)),
        ],
        reproducer="""
            x = tensor([1e8 + 1, -1e8], dtype=torch.float64)
            torch.sum(x, 0, out=counting())
        """,
        upstream="https://github.com/pytorch/pytorch/issues/117215",
    ),
]
