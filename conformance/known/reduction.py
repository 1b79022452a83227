"""Known divergences in sums, products, means and tests of truth."""

from types import SimpleNamespace

import numpy as np

from torchconform.judge.mismatch import Mismatch
from torchconform.reference.core import dtypes
from torchconform.reference.core.accuracy import finite_size, sum_error
from torchconform.reference.core.dtypes import Array
from torchconform.reference.core.shapes import wrap_dims
from torchconform.reference.cumulative import running
from torchconform.reference.reduction import lanes_of
from torchconform.spec.divergence import Divergence
from torchconform.strategies.core.draw import LARGE

_HALF = (dtypes.float16, dtypes.bfloat16)


def lanes_for(call: SimpleNamespace, values: Array) -> Array:
    return lanes_of(values, getattr(call, "axis", None) if call.dim is None else call.dim, False)


def _wrong_only_where(call: SimpleNamespace, suspect: Array, mismatch: Mismatch) -> bool:
    """Whether a suspect element of the input went into each wrong element of the result."""
    if mismatch.elements is None:
        return False
    if mismatch.op in ("cumsum", "cumprod"):
        reached = running(np.logical_or, np.asarray(suspect), call.dim)
    else:
        reached = np.asarray(lanes_for(call, suspect).any(-1))
    return bool(reached.ravel()[mismatch.elements.wrong.ravel()].all())


def _cast_rounds(call: SimpleNamespace, mismatch: Mismatch) -> bool:
    values = call.input.values
    return call.dtype in _HALF and _wrong_only_where(
        call, call.dtype.round(values) != values, mismatch
    )


def _drops_imaginary(call: SimpleNamespace, mismatch: Mismatch) -> bool:
    values = call.input.values
    return _wrong_only_where(call, (values.real == 0) & (values.imag != 0), mismatch)


def _misses_false(call: SimpleNamespace, mismatch: Mismatch) -> bool:
    return (
        call.dtype is dtypes.bool_
        and call.input.numel() >= 128  # four vectors of bytes
        and _wrong_only_where(call, call.input.values == 0, mismatch)
    )


def _in_several_runs(call: SimpleNamespace) -> bool:
    """Whether the elements of a lane may lie in more than one run of memory."""
    dims = getattr(call, "axis", None) if call.dim is None else call.dim
    reduced = wrap_dims(() if dims is None else dims, call.input.ndim) or range(call.input.ndim)
    long = np.flatnonzero([dim in reduced for dim, n in enumerate(call.input.shape) if n > 1])
    return len(long) > 1 and not (call.input.is_contiguous() and (np.diff(long) == 1).all())


def _half_partial_sums(call: SimpleNamespace, mismatch: Mismatch) -> bool:
    """Whether each error is one that rounding the partial sums to half precision can cause."""
    dtype, elements = call.dtype or call.input.dtype, mismatch.elements
    if dtype not in _HALF or elements is None or not _in_several_runs(call):
        return False
    addends = lanes_for(call, dtype.round(call.input.values))
    magnitude = finite_size(addends).sum(-1)
    with np.errstate(all="ignore"):
        bound = sum_error(magnitude, addends.shape[-1], dtype, addends)
        error = np.abs(elements.actual - elements.expected).reshape(magnitude.shape)
    # An addition loses no more than its addend, however many there are.
    explained = (error <= np.minimum(bound, magnitude)) | (np.isinf(bound) & ~np.isfinite(error))
    return bool(explained.ravel()[elements.wrong.ravel()].all())


def _half_sum_of_powers(call: SimpleNamespace, mismatch: Mismatch) -> bool:
    """Whether the sum inside logsumexp is off by no more than its rounded partial sums can be."""
    dtype, elements = call.input.dtype, mismatch.elements
    if dtype not in _HALF or elements is None or not _in_several_runs(call):
        return False
    count = lanes_for(call, call.input.values).shape[-1]
    actual, expected = elements.actual[elements.wrong], elements.expected[elements.wrong]
    bound = min(count * dtype.eps, np.log(count)) + dtype.eps * finite_size(expected)
    return bool((np.abs(actual - expected) <= bound).all())


def _powers_overflow(call: SimpleNamespace, mismatch: Mismatch) -> bool:
    elements = mismatch.elements
    return (
        lanes_for(call, call.input.values).shape[-1] > call.input.dtype.max
        and elements is not None
        and bool(np.isposinf(elements.actual[elements.wrong]).all())
    )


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


DIVERGENCES = [
    Divergence(
        "sum-grad-real-to-complex",
        "The backward pass raises when a real tensor was reduced or scanned in a complex dtype.",
        rules=["sum.gradient", "mean.gradient", "prod.gradient", "cumprod.gradient"],
        kinds=["refuses-valid"],
        when=lambda call, _: call.dtype in dtypes.COMPLEX and not call.input.dtype.is_complex,
        reproducer="""
            x = counting(2, requires_grad=True)
            x.sum(dtype=torch.complex64).backward(tensor(1j))
        """,
        upstream="https://github.com/pytorch/pytorch/issues/192719",
    ),
    Divergence(
        "mean-half-skips-cast",
        "mean with a half-precision dtype averages the input without casting it first.",
        rules=["mean.values"],
        kinds=["wrong-value"],
        when=_cast_rounds,
        reproducer="tensor([2049.0, -2048.0]).mean(dtype=torch.float16)",
        releases=">=2.2",
        devices=["cpu"],
    ),
    Divergence(
        "sum-complex-to-bool-drops-imag",
        "With dtype=torch.bool, a purely imaginary number is taken for False.",
        rules=["sum.values", "prod.values", "cumsum.values", "cumprod.values"],
        kinds=["wrong-value"],
        when=lambda call, mismatch: call.dtype is dtypes.bool_ and _drops_imaginary(call, mismatch),
        reproducer="tensor([2j]).sum(dtype=torch.bool)",
        releases="<2.5",
        upstream="https://github.com/pytorch/pytorch/pull/121803",
    ),
    Divergence(
        "sum-bfloat16-permuted",
        "A half-precision sum over dims that are no single run of memory rounds its partial sums "
        "to half precision.",
        rules=["sum.values"],
        kinds=["wrong-value"],
        when=_half_partial_sums,
        reproducer="counting(2, 1024, 2, strides=(1, 9, 3), dtype=torch.bfloat16).sum((1, 2))",
        releases="<2.3",
        devices=["cpu"],
        upstream="https://github.com/pytorch/pytorch/pull/108559",
    ),
    Divergence(
        "sum-half-between-threads",
        "A long half-precision sum rounds each thread's share to half precision.",
        rules=["sum.values"],
        kinds=["wrong-value"],
        when=_half_between_threads,
        reproducer="""
            signs = tensor([1.0, -1.0], dtype=torch.float16, shape=(2, 70000), strides=(1, 0))
            signs.contiguous().sum()
        """,
        devices=["cpu"],
        upstream="https://github.com/pytorch/pytorch/pull/60387",
    ),
    Divergence(
        "sum-exact-dtype-assert",
        "A sum or product in an integer dtype trips an internal assert if its input requires grad.",
        rules=[
            "sum.accepts-valid",
            "prod.accepts-valid",
            "cumsum.accepts-valid",
            "cumprod.accepts-valid",
        ],
        kinds=["internal-assert"],
        when=lambda call, _: call.input.requires_grad and call.dtype and not call.dtype.is_inexact,
        reproducer="counting(2, requires_grad=True).sum((0,), dtype=torch.bool)",
        releases="<2.9",
        upstream="https://github.com/pytorch/pytorch/issues/62508",
    ),
    Divergence(
        "all-complex-pure-imaginary",
        "all and any take a purely imaginary number for False.",
        rules=["all.values", "any.values"],
        kinds=["wrong-value"],
        when=_drops_imaginary,
        reproducer="tensor([2j, 1 + 0j]).all()",
        releases="<2.5",
        upstream="https://github.com/pytorch/pytorch/issues/120875",
    ),
    Divergence(
        "logsumexp-half-partial-sums",
        "Over dims that are no single run of memory, logsumexp rounds its partial sums to half "
        "precision.",
        rules=["logsumexp.values"],
        kinds=["wrong-value"],
        when=_half_sum_of_powers,
        reproducer="torch.zeros(1024, 2, 2, dtype=torch.bfloat16).logsumexp((0, 2))",
        releases="<2.3",
        devices=["cpu"],
    ),
    Divergence(
        "logsumexp-float16-long-overflow",
        "logsumexp keeps its sum in float16, so more than 65,504 like elements give inf.",
        rules=["logsumexp.values"],
        kinds=["wrong-value"],
        when=_powers_overflow,
        reproducer="torch.zeros(70000, dtype=torch.float16).logsumexp(0)",
        releases=">=2.2",
    ),
    Divergence(
        "prod-bool-vector-misses-false",
        "A product in dtype=torch.bool overlooks a False in the vectorised part of its input.",
        rules=["prod.values"],
        kinds=["wrong-value"],
        when=_misses_false,
        reproducer="counting(128).prod(dtype=torch.bool)",
        releases="<2.5",
        devices=["cpu"],
    ),
    Divergence(
        "sum-half-skips-cast",
        "Over dims that are no single run of memory, sum with a half-precision dtype adds the "
        "input up without casting it first.",
        rules=["sum.values"],
        kinds=["wrong-value"],
        when=lambda call, mismatch: _in_several_runs(call) and _cast_rounds(call, mismatch),
        reproducer="""
            x = tensor([2049.0, -2048.0, 0, 0, 0, 0, 0, 0], shape=(2, 2, 2), strides=(1, 4, 2))
            x.sum((0, 1), dtype=torch.float16)
        """,
        releases=">=2.2",
        devices=["cpu"],
    ),
    Divergence(
        "mean-half-misses-out",
        "A half-precision mean returns another tensor than its out=.",
        rules=["mean.out"],
        kinds=["aliasing"],
        when=lambda call, _: (call.dtype or call.input.dtype) in _HALF,
        reproducer="""
            x = counting(2, dtype=torch.float16)
            torch.mean(x, 0, out=counting(dtype=torch.float16))
        """,
        releases=">=2.2,<2.7",
        devices=["cpu"],
    ),
    Divergence(
        "all-uint8-vector-ands-bits",
        "In its vectorised loop, all combines uint8 elements bit by bit, so that 2 and 1 give 0.",
        rules=["all.values"],
        kinds=["wrong-value"],
        when=lambda call, mismatch: (
            call.input.dtype is dtypes.uint8
            and call.input.numel() >= 128
            and _wrong_only_where(call, call.input.values > 1, mismatch)
        ),
        reproducer="counting(128, offset=1, dtype=torch.uint8).all(0)",
        releases="<2.3",
        devices=["cpu"],
    ),
    Divergence(
        "prod-twice-several-zeros",
        "With two zeros among the factors, the second derivative of prod is 0.",
        rules=["prod.gradient"],
        kinds=["wrong-grad"],
        when=lambda call, _: call.twice and np.count_nonzero(call.input.values == 0) > 1,
        reproducer="""
            x = tensor([0.0, 0.0], requires_grad=True)
            backward_twice([x.prod()], [tensor(1.0)], [x], [tensor([1.0, 1.0])])
        """,
        releases="<2.3",
        upstream="https://github.com/pytorch/pytorch/issues/106789",
    ),
]
