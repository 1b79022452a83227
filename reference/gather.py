"""Reading and writing along one dim, at the places that an index tensor names."""

import numpy as np

from torchconform.reference.core import dtypes
from torchconform.reference.core.accuracy import (
    finite_size,
    forward_error,
    sum_error,
    unspecified_where,
)
from torchconform.reference.core.dtypes import Array, DType, Number
from torchconform.reference.core.outcomes import may_refuse_if, require, terms, unspecified_if
from torchconform.reference.core.semantics import models
from torchconform.reference.core.shapes import Shape, replaced, wrap_dim
from torchconform.reference.core.source import literal
from torchconform.reference.core.tensor import Breach, Promise, Tensor, new

INDEX_DTYPES = (dtypes.int64, dtypes.int32)


@models("torch.index_select Tensor.index_select")
def index_select(input: Tensor, dim: int, index: Tensor) -> Tensor:
    dim = wrap_dim(dim, input.ndim)
    require(index.ndim <= 1, "rejects-rank")
    may_refuse_if(index.ndim == 0)
    require(index.dtype in INDEX_DTYPES, "rejects-index-dtype")
    if input.ndim == 0:
        require(index.numel() == 1, "rejects-count")
        require(_in_range(index, 1), "rejects-out-of-range")
        return new(input.values, input.dtype)
    shape = replaced(input.shape, dim, index.numel())
    if 0 in shape:  # no element is read, so a bad index may pass
        may_refuse_if(not _in_range(index, input.shape[dim]))
        return new(np.empty(shape), input.dtype)
    require(_in_range(index, input.shape[dim]), "rejects-out-of-range")
    return new(input.values.take(index.values.ravel(), dim), input.dtype)


@models("torch.gather Tensor.gather")
def gather(input: Tensor, dim: int, index: Tensor, *, sparse_grad: bool = False) -> Tensor:
    return new(input.values.take(_slots(input, dim, index)).reshape(index.shape), input.dtype)


@models("torch.scatter Tensor.scatter Tensor.scatter_")
def scatter(
    input: Tensor,
    dim: int,
    index: Tensor,
    src: Tensor | Number | None = None,
    *,
    value: Number | None = None,
    reduce: str | None = None,
) -> Tensor:
    require(reduce in _COMBINED, "rejects-reduce")
    source = value if src is None else src
    assert source is not None
    slots = _slots(input, dim, index)
    if isinstance(source, Tensor):
        sent = _sent(source, index, input.dtype)
    else:
        sent = np.full(len(slots), _converted(source, input.dtype))
    return _COMBINED[reduce](input, slots, sent)


@models("torch.scatter_add Tensor.scatter_add Tensor.scatter_add_")
def scatter_add(input: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor:
    return scatter(input, dim, index, src, reduce="add")


def _slots(input: Tensor, dim: int, index: Tensor) -> Array:
    """For each element of `index`, the row-major position in `input` that it names."""
    shape, block = _lifted(input), _lifted(index)
    if not index.numel():  # the docs waive the checks
        may_refuse_if(not -len(shape) <= dim < len(shape))
        return np.empty(0, np.int64)
    dim = wrap_dim(dim, input.ndim)
    require(index.dtype in INDEX_DTYPES, "rejects-index-dtype")
    may_refuse_if(index.dtype is dtypes.int32)  # taken from 2.9 on
    _check_rank(index, input)
    require(_fits(replaced(block, dim), replaced(shape, dim)), "rejects-size")
    require(_in_range(index, shape[dim]), "rejects-out-of-range")
    coordinates = list(np.indices(block, sparse=True))
    coordinates[dim] = index.values.reshape(block)
    return np.ravel(np.ravel_multi_index(coordinates, shape))


def _sent(src: Tensor, index: Tensor, dtype: DType) -> Array:
    """The elements of `src` that `index` covers, flat."""
    if not index.numel():
        may_refuse_if(src.dtype is not dtype)
        return np.empty(0, dtype.wide)
    require(src.dtype is dtype, "rejects-src-dtype")
    _check_rank(index, src)
    require(_fits(_lifted(index), _lifted(src)), "rejects-small-src")
    return np.atleast_1d(src.values)[tuple(map(slice, _lifted(index)))].ravel()


def _converted(value: Number, dtype: DType) -> Array:
    if not dtype.holds(value):
        may_refuse_if(True)
        unspecified_if(dtype.is_integer and not isinstance(value, int), "a float out of range")
    return new(value, dtype).values


def _lifted(tensor: Tensor) -> Shape:
    """A 0-dim tensor counts as a vector of one element."""
    return tensor.shape or (1,)


def _check_rank(index: Tensor, other: Tensor) -> None:
    require(len(_lifted(index)) == len(_lifted(other)), "rejects-rank")
    may_refuse_if(index.ndim != other.ndim)


def _fits(block: Shape, shape: Shape) -> bool:
    return all(size <= room for size, room in zip(block, shape, strict=True))


def _in_range(index: Tensor, size: int) -> bool:
    return bool(np.all((index.values >= 0) & (index.values < size)))


def _folded(ufunc: np.ufunc, start: Array, slots: Array, sent: Array) -> Array:
    """`start`, with each value that is sent combined into its slot."""
    result = start.flatten()
    ufunc.at(result, slots, sent)
    return result.reshape(start.shape)


def _arrivals(input: Tensor, slots: Array) -> Array:
    return np.bincount(slots, minlength=input.numel()).reshape(input.shape)


def _overwritten(input: Tensor, slots: Array, sent: Array) -> Tensor:
    values = input.values.copy()
    values.put(slots, sent)
    losers = slots[~_identical(values.take(slots), sent)]
    if not losers.size:
        return new(values, input.dtype)
    unspecified_if(not terms().rounding, "the gradient where values compete for a slot")
    slack = unspecified_where(_arrivals(input, losers) > 0)
    return new(values, input.dtype, slack, promise=_has_winners(slots, sent))


def _has_winners(slots: Array, sent: Array) -> Promise:
    def promise(actual: Array) -> Breach | None:
        strays = np.setdiff1d(slots, slots[_identical(actual.take(slots), sent)])
        if not strays.size:
            return None
        slot = strays[0]
        element = "{}.tolist()" + "".join(f"[{k}]" for k in np.unravel_index(slot, actual.shape))
        return Breach(
            f"{element} is {actual.item(slot)!r}, should be one of the values sent there",
            f"repr({element}) in map(repr, {literal(sent[slots == slot].tolist())})",
        )

    return promise


def _identical(a: Array, b: Array) -> Array:
    """Equality that tells the two zeros apart, and no NaN from another."""
    if a.dtype.kind == "c":
        return np.logical_and(_identical(a.real, b.real), _identical(a.imag, b.imag))
    return np.where(np.isnan(a), np.isnan(b), (a == b) & (np.signbit(a) == np.signbit(b)))


def _added(input: Tensor, slots: Array, sent: Array) -> Tensor:
    start, arrivals = input.values, _arrivals(input, slots)
    magnitude = _folded(np.add, finite_size(start), slots, finite_size(sent))
    slack = sum_error(magnitude, arrivals, input.dtype, np.append(start.take(slots), sent))
    return new(_folded(np.add, start, slots, sent), input.dtype, np.where(arrivals, slack, 0.0))


def _multiplied(input: Tensor, slots: Array, sent: Array) -> Tensor:
    start, arrivals, dtype = input.values, _arrivals(input, slots), input.dtype
    product = _folded(np.multiply, start, slots, sent)
    if not dtype.is_inexact:
        return new(product, dtype)
    # In some order, the factors above 1 alone meet, or those below.
    sizes = [np.where(size > 0, size, 1.0) for size in map(finite_size, (start, sent))]
    most, least = (
        _folded(np.multiply, np.asarray(side(sizes[0], 1)), slots, side(sizes[1], 1))
        for side in (np.maximum, np.minimum)
    )
    lost = (most > dtype.max / 2) | (least < 2 * dtype.tiny)
    if dtype.is_complex:
        lost |= ~np.isfinite(product)
    # A product's errors compound, and a complex one rounds each part several times.
    roundings = np.expm1(arrivals * (3 if dtype.is_complex else 1) * dtype.eps) / dtype.eps
    slack = unspecified_where(lost, forward_error(np.abs(product), roundings, dtype))
    return new(product, dtype, np.where(arrivals, slack, 0.0))


_COMBINED = {None: _overwritten, "add": _added, "multiply": _multiplied}
