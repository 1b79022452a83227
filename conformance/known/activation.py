"""Known divergences in activation functions."""

from math import prod
from types import SimpleNamespace

import numpy as np

from torchconform.reference.core import dtypes
from torchconform.reference.core.dtypes import Array, DType
from torchconform.reference.core.shapes import replaced
from torchconform.spec.divergence import Divergence
from torchconform.spec.symptoms import garbage, raises, wrong_elements

_LANES = (8, 16)  # of float32 in a vector, with AVX2 and with AVX-512


def _class_dim(call: SimpleNamespace) -> int:
    return int(getattr(call, "dim", 1))


def _logits_dtype(call: SimpleNamespace) -> DType:
    dtype: DType = getattr(call, "dtype", None) or call.input.dtype
    return dtype


def _shifted_sums(call: SimpleNamespace) -> Array:
    """The sums of exponentials that reach each element of the result, along a new first dim.

    A position in the second half of a vector takes the maximum of its twin in the first.
    """
    dim, logits = _class_dim(call) % call.input.ndim, _logits_dtype(call).round(call.input.values)
    rows = logits.reshape(*logits.shape[: dim + 1], -1)
    largest, places = np.fmax.reduce(rows, dim, keepdims=True), np.arange(rows.shape[-1])
    twins = (places - lanes * (places // lanes % 2) for lanes in _LANES)
    sums = np.array([np.exp(rows - largest[..., each]).sum(dim) for each in twins])
    shape = replaced(logits.shape, dim, 1) if hasattr(call, "dim") else call.expected.shape
    return sums.reshape(-1, *shape)


def _sum_is_lost(call: SimpleNamespace) -> Array:
    sums = _shifted_sums(call)
    return np.asarray(~((sums > dtypes.float32.tiny) & (sums < dtypes.float32.max / 2)).all(0))


def _error_of_subnormal_sum(call: SimpleNamespace) -> Array:
    """Each exponential is rounded to a multiple of the least float32."""
    sums, least = _shifted_sums(call), dtypes.float32.tiny * dtypes.float32.eps
    lost = call.input.shape[_class_dim(call)] * least
    error = np.where(sums > least / 2, np.log1p(lost / sums), 0).sum(0)
    weight = np.abs(call.weight.values).max() if getattr(call, "weight", None) else 1
    return np.asarray(weight * error + 2 * _logits_dtype(call).eps * (1 + np.abs(call.expected)))


def _may_get_strided_gradient(call: SimpleNamespace) -> bool:
    later = call.case.steps[call.case.steps.index(call.as_written) + 1 :]
    reordered = any(step.model.op in ("t", "transpose", "permute") for step in later)
    return reordered or not all(seed.tensor().is_contiguous() for seed in call.seeds)


DIVERGENCES = [
    Divergence(
        "log-softmax-bfloat16-other-maximum",
        "In half precision, with 16 or more positions after dim, as in a segmentation's logits, "
        "log_softmax and cross_entropy shift some positions' logits by another's maximum. Where "
        "the two lie about 88 or more apart, the result is infinite or NaN.",
        rules=["log_softmax.values", "cross_entropy.values"],
        when=lambda call, _: (
            _logits_dtype(call) in (dtypes.float16, dtypes.bfloat16)
            and prod(call.input.shape[_class_dim(call) :][1:]) >= 16
        ),
        symptoms=[
            *(wrong_elements(gives=each, where=_sum_is_lost) for each in (np.inf, -np.inf, np.nan)),
            wrong_elements(within=_error_of_subnormal_sum, where=_sum_is_lost),
        ],
        reproducer="""
            logits = torch.zeros(2, 32, dtype=torch.bfloat16, device=device)
            logits[0, 0] = 200
            logits.log_softmax(0)
        """,
        ordinary=True,
        releases="<2.9",
        devices=["cpu"],
    ),
    Divergence(
        "gelu-overlapping-gradient",
        "The backward pass of gelu raises when the elements of its gradient overlap.",
        rules=["gelu.gradient"],
        when=lambda call, _: any(seed.tensor().overlaps_itself() for seed in call.seeds),
        symptoms=[raises("memory descriptor", seldom=True)],
        reproducer="F.gelu(counting(2, 2, requires_grad=True))"
        ".backward(counting(2, 2, strides=(1, 1)))",
        devices=["cpu"],
    ),
    Divergence(
        "gelu-largest-inputs",
        "gelu gives inf above half of the largest float32, and NaN for inf.",
        rules=["gelu.values"],
        when=lambda call, _: call.approximate == "none" and call.input.dtype is not dtypes.float64,
        symptoms=[
            wrong_elements(gives=np.inf, where=lambda call: call.expected > dtypes.float32.max / 2),
            wrong_elements(gives=np.nan, where=lambda call: np.isposinf(call.expected)),
        ],
        reproducer="F.gelu(tensor([inf, 3e38]))",
        devices=["cpu"],
        cpus="AVX-512",
        upstream="https://github.com/pytorch/pytorch/issues/185770",
    ),
    Divergence(
        "gelu-bfloat16-flushes-subnormals",
        "gelu gives zero for a subnormal bfloat16 result, although set_flush_denormal is off.",
        rules=["gelu.values"],
        when=lambda call, _: call.approximate == "none" and call.input.dtype is dtypes.bfloat16,
        symptoms=[
            wrong_elements(gives=0, where=lambda call: abs(call.expected) <= dtypes.bfloat16.tiny)
        ],
        reproducer="F.gelu(tensor([1e-38, 1.0], dtype=torch.bfloat16))",
        devices=["cpu"],
        cpus="AVX-512 BF16",
    ),
    Divergence(
        "gelu-permuted-gradient",
        "The backward pass of gelu gives uninitialised memory for a gradient that is not "
        "contiguous, as when its result is transposed.",
        rules=["gelu.gradient"],
        when=lambda call, _: (
            call.approximate == "none"
            and call.input.dtype is not dtypes.float64
            and _may_get_strided_gradient(call)
        ),
        symptoms=[garbage("input.grad")],
        reproducer="F.gelu(counting(2, 2, requires_grad=True)).t().backward(counting(2, 2))",
        ordinary=True,
        releases="<2.3",
        devices=["cpu"],
        erratic=True,
    ),
]
