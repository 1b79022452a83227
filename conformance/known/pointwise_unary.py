"""Known divergences in functions of one operand."""

from types import SimpleNamespace

import numpy as np

from torchconform.reference.core import dtypes
from torchconform.reference.core.dtypes import Array
from torchconform.reference.core.tensor import Tensor, new
from torchconform.spec.divergence import Divergence
from torchconform.spec.symptoms import computes, differentiates, garbage, wrong_elements


def _exp_overflows(call: SimpleNamespace) -> Array:
    dtype = call.input.dtype
    return np.asarray(dtype.is_complex & (-1.0 * call.input.values.real > np.log(dtype.max)))


def _overflows_off_axis(call: SimpleNamespace) -> Array:
    return np.asarray(_exp_overflows(call) & (call.input.values.imag != 0))


def _by_rounded_root(call: SimpleNamespace) -> Tensor:
    dtype = call.input.dtype
    return new(dtypes.float32.round(1 / dtype.round(np.sqrt(call.input.values))), dtype)


def _is_just_off_axis(call: SimpleNamespace) -> Array:
    z, dtype = call.input.values, call.input.dtype
    return np.asarray((np.abs(z.real) <= dtype.eps) & (z.imag != 0) & (np.abs(z.imag) < dtype.tiny))


def _whole_elements_replaced(call: SimpleNamespace) -> Tensor:
    z = call.input.values
    return new(np.where(np.isfinite(z), z, 0), call.input.dtype)


DIVERGENCES = [
    Divergence(
        "rsqrt-half-rounds-root",
        "Outside its vectorised loop, a half-precision rsqrt rounds the root first. So a result "
        "may be an ulp off, depending on where its element lies.",
        rules=["rsqrt.values"],
        when=lambda call, _: call.input.dtype in (dtypes.float16, dtypes.bfloat16),
        symptoms=[computes(_by_rounded_root)],
        reproducer="counting(15, offset=17, strides=(2,), dtype=torch.bfloat16).rsqrt()",
        devices=["cpu"],
    ),
    Divergence(
        "log1p-complex-subnormal-nan",
        "log1p is NaN for a tiny complex number whose imaginary part is subnormal.",
        rules=["log1p.values"],
        when=lambda call, _: call.input.dtype.is_complex,
        symptoms=[wrong_elements(gives=np.nan, where=_is_just_off_axis)],
        reproducer="tensor([5e-324 - 5e-324j], dtype=torch.complex128).log1p()",
    ),
    Divergence(
        "nan-to-num-takes-expanded-integers",
        "On integers, which it leaves as they are, nan_to_num takes a target that is expanded.",
        rules=["nan_to_num.in-place"],
        when=lambda call, _: not call.input.dtype.is_inexact,
        symptoms=[garbage(kind="accepts-invalid")],
        reproducer="tensor([1]).expand(2).nan_to_num_()",
    ),
    Divergence(
        "nan-to-num-complex-grad",
        "Where nan_to_num replaces one part of a complex element, the other gets no gradient.",
        rules=["nan_to_num.gradient"],
        when=lambda call, _: call.input.dtype.is_complex,
        symptoms=[differentiates(_whole_elements_replaced)],
        reproducer="""
            z = tensor([complex(nan, 1)], requires_grad=True)
            z.clone().nan_to_num_().backward(tensor([1j]))
        """,
    ),
    Divergence(
        "sigmoid-complex-overflow-nan",
        "Off the real axis, a complex sigmoid is NaN instead of 0 where exp(-input) overflows.",
        rules=["sigmoid.values"],
        when=lambda call, _: _overflows_off_axis(call).any(),
        symptoms=[wrong_elements(gives=np.nan, where=_overflows_off_axis)],
        reproducer="tensor([-500 + 1j]).sigmoid()",
    ),
    Divergence(
        "sigmoid-complex-vector-nan",
        "In its vectorised loop, the complex sigmoid of a very negative real number is NaN.",
        rules=["sigmoid.values"],
        when=lambda call, _: _exp_overflows(call).any(),
        symptoms=[wrong_elements(gives=np.nan, where=_exp_overflows)],
        reproducer=f"tensor({[-500 + 0j] * 32}).sigmoid()",
        releases="<2.7",
        devices=["cpu"],
        upstream="https://github.com/pytorch/pytorch/issues/135777",
    ),
]
