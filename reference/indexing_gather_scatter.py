"""Reading and writing along one dim, at the places that an index tensor names."""

from math import prod

import numpy as np

from torchconform.reference.core import dtypes
from torchconform.reference.core.dtypes import Array, DType, Number
from torchconform.reference.core.outcomes import may_refuse_if, require, unspecified_if
from torchconform.reference.core.semantics import models
from torchconform.reference.core.shapes import Shape, broadcast_shapes, inserted, replaced, wrap_dim
from torchconform.reference.core.slots import added, multiplied, overwritten, reduced
from torchconform.reference.core.tensor import Tensor, new

INDEX_DTYPES = (dtypes.int64, dtypes.int32)
_COMBINED = {None: overwritten, "add": added, "multiply": multiplied}


@models("torch.index_select Tensor.index_select")
def index_select(input: Tensor, dim: int, index: Tensor) -> Tensor:
    dim = wrap_dim(dim, input.ndim)
    require(index.ndim <= 1, "rejects-rank")
    may_refuse_if(index.ndim == 0)
    require(index.dtype in INDEX_DTYPES, "rejects-index-dtype")
    if input.ndim == 0:
        require(index.numel() == 1, "rejects-count")
        require(in_range(index, 1), "rejects-out-of-range")
        return new(input.values, input.dtype)
    shape = replaced(input.shape, dim, index.numel())
    if 0 in shape:  # no element is read, so a bad index may pass
        may_refuse_if(not in_range(index, input.shape[dim]))
        return new(np.empty(shape), input.dtype)
    require(in_range(index, input.shape[dim]), "rejects-out-of-range")
    return new(input.values.take(index.values.ravel(), dim), input.dtype)


@models("torch.gather Tensor.gather")
def gather(input: Tensor, dim: int, index: Tensor, *, sparse_grad: bool = False) -> Tensor:
    return new(input.values.take(slots_of(input, dim, index)).reshape(index.shape), input.dtype)


@models("torch.take Tensor.take")
def take(input: Tensor, index: Tensor) -> Tensor:
    check_long(index)
    return new(input.values.take(from_either_end(index, input.numel())), input.dtype)


@models("torch.take_along_dim Tensor.take_along_dim")
def take_along_dim(input: Tensor, indices: Tensor, dim: int | None = None) -> Tensor:
    check_long(indices)
    if dim is None:
        return new(take(input, indices).values.ravel(), input.dtype)
    require(input.ndim == indices.ndim, "rejects-rank")
    dim = wrap_dim(dim, input.ndim)
    unspecified_if(not input.ndim, "a dim of a 0-dim tensor to broadcast around")
    lanes = broadcast_shapes(replaced(input.shape, dim), replaced(indices.shape, dim))
    picks = from_either_end(indices, input.shape[dim], used=prod(lanes) > 0)
    shape = inserted(lanes, dim, indices.shape[dim])
    taken = np.take_along_axis(input.values, picks, dim) if prod(shape) else np.empty(shape)
    return new(taken, input.dtype)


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
    slots = slots_of(input, dim, index)
    if isinstance(source, Tensor):
        sent = _sent(source, index, input.dtype)
    else:
        sent = np.full(len(slots), _converted(source, input.dtype))
    return _COMBINED[reduce](input, slots, sent)


@models("torch.scatter_add Tensor.scatter_add Tensor.scatter_add_")
def scatter_add(input: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor:
    return scatter(input, dim, index, src, reduce="add")


@models("torch.scatter_reduce Tensor.scatter_reduce Tensor.scatter_reduce_")
def scatter_reduce(
    input: Tensor, dim: int, index: Tensor, src: Tensor, reduce: str, *, include_self: bool = True
) -> Tensor:
    require(reduce in ("sum", "prod", "mean", "amax", "amin"), "rejects-reduce")
    slots, sent = slots_of(input, dim, index), _sent(src, index, input.dtype)
    return reduced(input, slots, sent, reduce, include_self)


def check_long(index: Tensor) -> None:
    """The docs ask for int64. Some operations take int32 too, as gather does from 2.9 on."""
    require(index.dtype in INDEX_DTYPES, "rejects-index-dtype")
    may_refuse_if(index.dtype is dtypes.int32)


def from_either_end(index: Tensor, size: int, used: bool = True) -> Array:
    """The indices, counted from the front. No doc promises that negative ones are taken.

    Those that are not `used` on any element need not be looked at.
    """
    values = index.values
    inside = np.all((-size <= values) & (values < size))
    require(inside or not used, "rejects-out-of-range")
    may_refuse_if(not inside or np.any(values < 0))
    return np.asarray(values % max(size, 1))


def slots_of(input: Tensor, dim: int, index: Tensor) -> Array:
    """For each element of `index`, the row-major position in `input` that it names."""
    shape, block = _lifted(input), _lifted(index)
    if not index.numel():  # the docs waive the checks
        may_refuse_if(not -len(shape) <= dim < len(shape))
        return np.empty(0, np.int64)
    dim = wrap_dim(dim, input.ndim)
    check_long(index)
    _check_rank(index, input)
    require(_fits(replaced(block, dim), replaced(shape, dim)), "rejects-size")
    require(in_range(index, shape[dim]), "rejects-out-of-range")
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


def in_range(index: Tensor, size: int) -> bool:
    return bool(np.all((index.values >= 0) & (index.values < size)))
