"""Known divergences in sums, products, means and tests of truth."""

from collections.abc import Iterator
from itertools import permutations
from math import ceil, prod
from types import SimpleNamespace

import numpy as np

from torchconform.reference.core import dtypes
from torchconform.reference.core.accuracy import finite_size, sum_error, ulps
from torchconform.reference.core.dtypes import Array, DType
from torchconform.reference.core.estimates import Estimate, any_of
from torchconform.reference.core.shapes import wrap_dims
from torchconform.reference.core.tensor import Tensor, new
from torchconform.reference.reduction import Dims, lanes_of
from torchconform.spec.divergence import Divergence
from torchconform.spec.symptoms import (
    OfCall,
    Symptom,
    asserts,
    computes,
    garbage,
    modelled,
    only_if,
    raises,
    wrong_elements,
    wrong_state,
)
from torchconform.strategies.core.draw import LARGE

_HALF = (dtypes.float16, dtypes.bfloat16)
_FOUR_VECTORS = 128  # of bytes: the least that a vectorised reduction takes


def lanes_for(call: SimpleNamespace, values: Array) -> Array:
    return lanes_of(values, _dims(call), call.keepdim or getattr(call, "keepdims", False))


def not_finite(tensor: str, where: OfCall) -> list[Symptom]:
    return [wrong_elements(tensor, gives=each, where=where) for each in (np.inf, -np.inf, np.nan)]


def _dims(call: SimpleNamespace) -> Dims:
    return getattr(call, "axis", None) if call.dim is None else call.dim


def _dtype(call: SimpleNamespace) -> DType:
    """The one that torch reduces in, which an out= sets too."""
    dtype: DType = getattr(call, "dtype", None) or (call.out or call.input).dtype
    return dtype


def _long_dims(call: SimpleNamespace) -> list[int]:
    """The reduced dims that have several elements."""
    dims, rank = _dims(call), call.input.ndim
    reduced = wrap_dims(() if dims is None else dims, rank) or range(rank)
    return [dim for dim, size in enumerate(call.input.shape) if dim in reduced and size > 1]


def _is_split_among_threads(call: SimpleNamespace) -> bool:
    return bool(lanes_for(call, call.input.values).shape[-1] == call.input.numel() >= LARGE)


def _without_the_cast(call: SimpleNamespace) -> Tensor:
    wide = modelled(call, dtype=dtypes.float32)
    return new(wide.values, call.dtype, wide.slack + ulps(wide.values, dtypes.float32, 1))


def _sums_by_runs(call: SimpleNamespace, addends: Array) -> Iterator[Estimate]:
    """Each run is added up in float32, and then to the result. The layout decides what a run is."""
    dtype, dims, lanes = _dtype(call), _long_dims(call), lanes_for(call, addends)
    # Each thread's total goes astray in its own way.
    shared = finite_size(lanes).sum(-1) * _is_split_among_threads(call)
    for order in permutations(dims):
        moved = np.moveaxis(addends, order, range(-len(dims), 0))
        for outer in range(1, len(dims)):
            count = prod(addends.shape[dim] for dim in order[:outer])
            runs = dtype.round(moved.reshape(*lanes.shape[:-1], count, -1).sum(-1))
            totals = np.add.accumulate(runs.astype(dtype.numpy), -1).astype(float)
            slack = ulps(finite_size(totals).max(-1), dtype, 2)
            yield Estimate(totals[..., -1], slack + shared * min(count * dtype.eps, 1))


def _total_by_runs(call: SimpleNamespace) -> Tensor:
    dtype, values = _dtype(call), call.input.values
    if call.as_written.model.op == "sum":
        return any_of(list(_sums_by_runs(call, dtype.round(values))), dtype)
    values = dtype.round(values)
    peak = values.max(tuple(_long_dims(call)), keepdims=True)
    powers = dtype.round(np.exp(dtype.round(values - peak)))
    right, shift = modelled(call, input=new(values, dtype)), lanes_for(call, values).max(-1)
    sums = _sums_by_runs(call, powers)
    logs = [Estimate(np.log(total) + shift, right.slack + slack / total) for total, slack in sums]
    return any_of(logs, dtype)


def _sums_by_threads(call: SimpleNamespace) -> Iterator[Estimate]:
    """For each number of threads, the total of their shares once those are rounded."""
    dtype = _dtype(call)
    addends = dtype.round(call.input.values.ravel("K"))
    for threads in range(1, ceil(len(addends) / LARGE) + 1):
        length = ceil(len(addends) / threads)
        starts = range(0, len(addends), length)
        shares, sizes = (np.add.reduceat(each, starts) for each in (addends, finite_size(addends)))
        error = sum_error(sizes, length, dtypes.float32, addends)
        low, high = (dtype.round(shares + sign * error).sum() for sign in (-1, 1))
        yield Estimate((low + high) / 2, (high - low) / 2 + ulps(high, dtypes.float32, threads))


def _total_by_threads(call: SimpleNamespace) -> Tensor:
    right = modelled(call)
    finite = (each for each in _sums_by_threads(call) if np.isfinite(each.values))
    return any_of([Estimate(right.values, right.slack), *finite], right.dtype)


def _share_overflows(call: SimpleNamespace) -> bool:
    return not all(np.isfinite(each.values) for each in _sums_by_threads(call))


def _powers_overflow(call: SimpleNamespace) -> Array:
    lanes = lanes_for(call, dtypes.float64.round(call.input.values))
    total = np.exp(lanes - lanes.max(-1, keepdims=True)).sum(-1)
    return np.asarray(total > dtypes.float16.max * (1 - 4 * dtypes.float16.eps))


def _has_even_byte(call: SimpleNamespace) -> Array:
    return np.asarray(lanes_for(call, dtypes.uint8.round(call.input.values) % 2 == 0).any(-1))


DIVERGENCES = [
    Divergence(
        "sum-grad-real-to-complex",
        "The backward pass raises when a real tensor was reduced or scanned in a complex dtype.",
        rules=["sum.gradient", "mean.gradient", "prod.gradient", "cumprod.gradient"],
        when=lambda call, _: call.dtype in dtypes.COMPLEX and not call.input.dtype.is_complex,
        symptoms=[raises(r"Expected isFloatingType\(grad|result type Complex\w+ can't be cast")],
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
        when=lambda call, _: call.dtype in _HALF,
        symptoms=[computes(_without_the_cast)],
        reproducer="tensor([2049.0, -2048.0]).mean(dtype=torch.float16)",
        ordinary=True,
        releases=">=2.2",
        devices=["cpu"],
    ),
    Divergence(
        "sum-bfloat16-permuted",
        "A half-precision sum or logsumexp over dims that are no single run of memory, such as "
        "dims 0 and 2 of a batch, rounds its partial sums to half precision. A long one stops "
        "growing.",
        rules=["sum.values", "logsumexp.values"],
        when=lambda call, _: _dtype(call) in _HALF and len(_long_dims(call)) > 1,
        symptoms=[computes(_total_by_runs)],
        reproducer="torch.ones(1024, 2, 2, dtype=torch.bfloat16).sum((0, 2))",
        ordinary=True,
        releases="<2.3",
        devices=["cpu"],
        upstream="https://github.com/pytorch/pytorch/pull/108559",
    ),
    Divergence(
        "sum-half-between-threads",
        "The sum of a whole half-precision tensor of 32,768 elements or more rounds each thread's "
        "share to half precision. Where the shares cancel, the result is far off, or NaN.",
        rules=["sum.values"],
        when=lambda call, _: _dtype(call) in _HALF and _is_split_among_threads(call),
        symptoms=[computes(_total_by_threads), *not_finite("result", _share_overflows)],
        reproducer="""
            ones = torch.ones(70000, dtype=torch.float16)
            torch.cat([ones, -ones]).sum()
        """,
        ordinary=True,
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
        when=lambda call, _: call.input.requires_grad and call.dtype and not call.dtype.is_inexact,
        symptoms=[asserts("isDifferentiableType")],
        reproducer="counting(2, requires_grad=True).sum((0,), dtype=torch.bool)",
        releases="<2.9",
        upstream="https://github.com/pytorch/pytorch/issues/62508",
    ),
    Divergence(
        "logsumexp-float16-long-overflow",
        "logsumexp keeps its sum in float16, so more than 65,504 like elements, such as flat "
        "logits over a large vocabulary, give inf.",
        rules=["logsumexp.values"],
        when=lambda call, _: (
            _dtype(call) is dtypes.float16 and lanes_for(call, call.input.values).shape[-1] > LARGE
        ),
        symptoms=[wrong_elements(gives=np.inf, where=_powers_overflow)],
        reproducer="torch.zeros(70000, dtype=torch.float16).logsumexp(0)",
        ordinary=True,
        releases=">=2.2",
    ),
    Divergence(
        "prod-bool-vector-misses-false",
        "A product in dtype=torch.bool overlooks a False in the vectorised part of its input.",
        rules=["prod.values"],
        when=lambda call, _: call.dtype is dtypes.bool_ and call.input.numel() >= _FOUR_VECTORS,
        symptoms=[wrong_elements(gives=True)],
        reproducer="counting(128).prod(dtype=torch.bool)",
        releases="<2.5",
        devices=["cpu"],
    ),
    Divergence(
        "sum-half-skips-cast",
        "Over dims that are no single run of memory, sum with a half-precision dtype adds the "
        "input up without casting it first.",
        rules=["sum.values"],
        when=lambda call, _: call.dtype in _HALF and len(_long_dims(call)) > 1,
        symptoms=[computes(_without_the_cast)],
        reproducer="""
            x = tensor([[[2049.0, 0], [0, 0]], [[-2048.0, 0], [0, 0]]])
            x.sum((0, 2), dtype=torch.float16)
        """,
        ordinary=True,
        releases=">=2.2",
        devices=["cpu"],
    ),
    Divergence(
        "mean-half-misses-out",
        "A half-precision mean returns a new tensor, and leaves its out= as it was.",
        rules=["mean.out", "mean.values"],
        when=lambda call, _: call.out is not None and _dtype(call) in _HALF,
        symptoms=[
            wrong_state("aliasing", "should be the very object", "result"),
            wrong_elements("out", kind="stray-write", gives=lambda call: call.out.cells),
            wrong_elements(gives=lambda call: call.out.values),  # a lazy bit makes it return out
            only_if(lambda call: not call.out.numel(), garbage()),  # and resize it, uninitialised
            wrong_state("wrong-version", "should have moved", "out"),
            wrong_state("input-changed", r"shape is \(0,\)", "out"),
        ],
        reproducer="""
            x = counting(2, 2, dtype=torch.float16)
            torch.mean(x, 0, out=counting(2, dtype=torch.float16))
        """,
        ordinary=True,
        releases=">=2.2,<2.7",
        devices=["cpu"],
    ),
    Divergence(
        "all-uint8-vector-ands-bits",
        "In its vectorised loop, all combines uint8 elements bit by bit, so that 2 and 1 give 0.",
        rules=["all.values"],
        when=lambda call, _: (
            dtypes.uint8 in (call.input.dtype, _dtype(call)) and call.input.numel() >= _FOUR_VECTORS
        ),
        symptoms=[wrong_elements(gives=0, where=_has_even_byte)],
        reproducer="counting(128, offset=1, dtype=torch.uint8).all(0)",
        releases="<2.3",
        devices=["cpu"],
    ),
    Divergence(
        "prod-twice-several-zeros",
        "With two zeros among the factors, the second derivative of prod is 0.",
        rules=["prod.gradient"],
        when=lambda call, _: call.twice and np.count_nonzero(call.input.values == 0) > 1,
        symptoms=[wrong_elements("input.grad", gives=0)],
        reproducer="""
            x = tensor([0.0, 0.0], requires_grad=True)
            backward_twice([x.prod()], [tensor(1.0)], [x], [tensor([1.0, 1.0])])
        """,
        releases="<2.3",
        upstream="https://github.com/pytorch/pytorch/issues/106789",
    ),
]
