"""Known divergences in sums, means and norms."""

from types import SimpleNamespace

import numpy as np

from torchconform.divergence import Divergence
from torchconform.judge.mismatch import Mismatch
from torchconform.reference.core import dtypes
from torchconform.reference.core.accuracy import finite_size
from torchconform.reference.core.dtypes import Array
from torchconform.reference.core.shapes import wrap_dims
from torchconform.reference.reduce import lanes_of
from torchconform.strategies.core.draw import LARGE

_HALF = (dtypes.float16, dtypes.bfloat16)


def _lanes(call: SimpleNamespace, values: Array) -> Array:
    return lanes_of(values, getattr(call, "axis", None) if call.dim is None else call.dim, False)


def _wrong_only_where(lanes: Array, mismatch: Mismatch) -> bool:
    """Whether each wrong element was reduced from a lane that has a true element."""
    if mismatch.elements is None:
        return False
    return bool(lanes.any(-1).ravel()[mismatch.elements.wrong.ravel()].all())


def _cast_rounds(call: SimpleNamespace, mismatch: Mismatch) -> bool:
    values = call.input.values
    return call.dtype in _HALF and _wrong_only_where(
        _lanes(call, call.dtype.round(values) != values), mismatch
    )


def _cast_rounds_twice(call: SimpleNamespace, mismatch: Mismatch) -> bool:
    if call.dtype not in _HALF:
        return False
    values = np.nan_to_num(call.input.values)
    differs = call.dtype.round(dtypes.float32.round(values)) != call.dtype.round(values)
    return _wrong_only_where(_lanes(call, differs), mismatch)


def _imaginary_to_bool(call: SimpleNamespace, mismatch: Mismatch) -> bool:
    values = call.input.values
    imaginary = (values.real == 0) & (values.imag != 0)
    return call.dtype is dtypes.bool_ and _wrong_only_where(_lanes(call, imaginary), mismatch)


def _half_over_several_dims(call: SimpleNamespace, _: Mismatch) -> bool:
    dims = call.axis if call.dim is None else call.dim
    reduced = wrap_dims(() if dims is None else dims, call.input.ndim) or range(call.input.ndim)
    long = [dim for dim, size in enumerate(call.input.shape) if size > 1 and dim in reduced]
    return (call.dtype or call.input.dtype) in _HALF and len(long) > 1


def _half_between_threads(call: SimpleNamespace, mismatch: Mismatch) -> bool:
    """Whether the error is no more than the rounding of each thread's share can cause."""
    dtype, elements = call.dtype or call.input.dtype, mismatch.elements
    if dtype not in _HALF or call.input.numel() < LARGE or not elements or elements.wrong.size > 1:
        return False
    magnitude = finite_size(call.input.values).sum()
    error = abs(elements.actual - elements.expected).item()
    return bool(
        error <= 2 * dtype.eps * magnitude or (magnitude > dtype.max and not error < np.inf)
    )


def _takes_powers(call: SimpleNamespace) -> bool:
    return _order(call) not in (0, 1, np.inf, -np.inf)


def _order(call: SimpleNamespace) -> object:
    return call.ord if hasattr(call, "ord") else call.p


DIVERGENCES = [
    Divergence(
        "sum-grad-real-to-complex",
        "The backward pass raises when a real tensor was summed or averaged in a complex dtype.",
        rules="sum.gradient mean.gradient",
        kinds="refuses-valid",
        when=lambda call, _: call.dtype in dtypes.COMPLEX and not call.input.dtype.is_complex,
        reproducer="""
            x = counting(2, requires_grad=True)
            x.sum(dtype=torch.complex64).backward(tensor(1j))
        """,
    ),
    Divergence(
        "mean-half-skips-cast",
        "mean with a half-precision dtype averages the input without casting it first.",
        rules="mean.values",
        kinds="wrong-value",
        when=_cast_rounds,
        reproducer="tensor([2049.0, -2048.0]).mean(dtype=torch.float16)",
        releases=">=2.3",
        devices="cpu",
    ),
    Divergence(
        "sum-cast-rounds-twice",
        "Wide elements are cast to half precision through float32, which can make a false tie.",
        rules="sum.values mean.values",
        kinds="wrong-value",
        when=_cast_rounds_twice,
        reproducer="tensor([2**30 + 2**22 + 1]).sum(dtype=torch.bfloat16)",
    ),
    Divergence(
        "sum-complex-to-bool-drops-imag",
        "sum with dtype=torch.bool takes a purely imaginary number for False.",
        rules="sum.values",
        kinds="wrong-value",
        when=_imaginary_to_bool,
        reproducer="tensor([2j]).sum(dtype=torch.bool)",
        releases="<2.5",
        upstream="https://github.com/pytorch/pytorch/pull/121803",
    ),
    Divergence(
        "sum-bfloat16-permuted",
        "A half-precision sum over dims that are no single run of memory rounds its partial sums "
        "to half precision.",
        rules="sum.values",
        kinds="wrong-value",
        when=_half_over_several_dims,
        reproducer="counting(2, 1024, 2, strides=(1, 9, 3), dtype=torch.bfloat16).sum((1, 2))",
        releases="<2.3",
        devices="cpu",
        upstream="https://github.com/pytorch/pytorch/pull/108559",
    ),
    Divergence(
        "sum-half-between-threads",
        "A long half-precision sum rounds each thread's share to half precision.",
        rules="sum.values",
        kinds="wrong-value",
        when=_half_between_threads,
        reproducer="""
            signs = tensor([1.0, -1.0], dtype=torch.float16, shape=(2, 70000), strides=(1, 0))
            signs.contiguous().sum()
        """,
        devices="cpu",
    ),
    Divergence(
        "norm-single-element-overflow",
        "The norm of a single element is taken through its power, which overflows or is rounded.",
        rules="norm.values",
        kinds="wrong-value",
        when=lambda call, _: _lanes(call, call.input.values).shape[-1] == 1 and _takes_powers(call),
        reproducer="torch.linalg.vector_norm(tensor([[-1000.0]]), 20, dim=1)",
        releases="<2.5",
        upstream="https://github.com/pytorch/pytorch/pull/122143",
    ),
    Divergence(
        "norm-scalar-overflow",
        "The norm of a 0-dim tensor is taken through its power, which overflows or is rounded.",
        rules="norm.values",
        kinds="wrong-value",
        when=lambda call, _: not call.input.ndim and _takes_powers(call),
        reproducer="torch.linalg.vector_norm(tensor(1e20), dim=0)",
    ),
    Divergence(
        "norm-inf-widened-complex-grad",
        "The gradient of an inf-norm is NaN when complex64 is widened by dtype=.",
        rules="norm.gradient",
        kinds="wrong-grad",
        when=lambda call, _: (
            (call.input.dtype, call.dtype) == dtypes.COMPLEX and _order(call) in (np.inf, -np.inf)
        ),
        reproducer="""
            x = tensor(2.125 + 0.875j, requires_grad=True)
            torch.norm(x, inf, 0, dtype=torch.complex128).backward(tensor(1.0, dtype=torch.float64))
        """,
    ),
    Divergence(
        "sum-exact-dtype-assert",
        "sum trips an internal assert when a tensor that requires grad is summed as integers.",
        rules="sum.accepts-valid",
        kinds="internal-assert",
        when=lambda call, _: call.input.requires_grad and call.dtype and not call.dtype.is_inexact,
        reproducer="counting(2, requires_grad=True).sum((0,), dtype=torch.bool)",
        releases="<2.9",
    ),
]
