"""Reading and writing through `x[index]`.

Indexing follows NumPy's rules, but for three points. Steps must be positive. Integers are applied
before index tensors, so they never count as advanced indices. An empty `...` separates nothing.
"""

from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from torchconform.reference.copying import cast_values, scalar_for
from torchconform.reference.core import dtypes
from torchconform.reference.core.accuracy import unspecified_where
from torchconform.reference.core.case import leaves
from torchconform.reference.core.destination import check_overlap
from torchconform.reference.core.dtypes import Array, Number
from torchconform.reference.core.outcomes import (
    Refused,
    may_refuse_if,
    require,
    terms,
    unspecified_if,
)
from torchconform.reference.core.semantics import models
from torchconform.reference.core.shapes import Shape, broadcast_shapes, broadcasts_to
from torchconform.reference.core.slots import numbered
from torchconform.reference.core.tensor import Tensor, new

Item = int | slice | Array | None  # one entry of an index

_LONGEST_UNPACKED_LIST = 31


@dataclass(frozen=True)
class Selection:
    """What an index names: the view that its basic entries give, and elements picked from that."""

    view: Tensor
    picks: dict[int, Array]  # coordinates, by dim of the view

    @property
    def key(self) -> tuple[slice | Array, ...]:
        """The picks as NumPy takes them."""
        return tuple(self.picks.get(dim, slice(None)) for dim in range(self.view.ndim))

    @property
    def shape(self) -> Shape:
        """The picks' shape stands in their place if they are adjacent, and first if not."""
        picked = broadcast_shapes(*(pick.shape for pick in self.picks.values()))
        others = [size for dim, size in enumerate(self.view.shape) if dim not in self.picks]
        first = min(self.picks, default=0)
        at = first if all(dim < first + len(self.picks) for dim in self.picks) else 0
        return (*others[:at], *picked, *others[at:])


@models("operator.getitem")
def getitem(input: Tensor, index: Any) -> Tensor:
    selection = _select(input, index)
    if not selection.picks:
        return selection.view
    shape = selection.shape
    picked = selection.view.values[selection.key] if prod(shape) else np.empty(shape)
    result = new(picked, input.dtype)
    result.place = input.place
    return result


@models("operator.setitem", mutates=True, partial=True)
def setitem(input: Tensor, index: Any, value: Tensor | Number) -> Tensor:
    selection = _select(input, index)
    view, shape = selection.view, selection.shape
    if isinstance(value, Tensor):
        surplus = max(value.ndim - len(shape), 0)
        require(broadcasts_to(value.shape, (1,) * surplus + shape), "rejects-value-shape")
        if selection.picks and value.dtype is not input.dtype and not isinstance(index, bool):
            require(value.numel() == 1 or not prod(shape), "rejects-value-dtype")
            may_refuse_if(True)
        if value.numel() == 1:  # torch may read it as a number
            may_refuse_if(not input.dtype.holds(value.values.item()))
        values, slack = cast_values(value, input.dtype)
    else:
        # No doc promises that a complex number with no imaginary part is taken for a real one.
        may_refuse_if(isinstance(value, complex) and not input.dtype.is_complex)
        values, slack = scalar_for(value, input.dtype), None
    sources = list(leaves((index, value), Tensor))
    check_overlap(view, sources, "in-place", not (selection.picks or view.overlaps_itself()))
    if not prod(shape):
        input.version.count += 1
    elif selection.picks:
        put(selection, _spread(values, shape), _spread(0.0 if slack is None else slack, shape))
        tracked = isinstance(value, Tensor) and value.requires_grad
        unspecified_if(tracked and repeats(selection), "the gradient of competing writes")
    else:
        view.write(_spread(values, shape), None if slack is None else _spread(slack, shape))
    return input


def _spread(values: Array | float, shape: Shape) -> Array:
    """Broadcast, after dropping the leading dims that `shape` has no room for."""
    surplus = max(np.ndim(values) - len(shape), 0)
    return np.broadcast_to(np.reshape(values, np.shape(values)[surplus:]), shape)


def repeats(selection: Selection) -> bool:
    positions = selection.view.positions[selection.key]
    return len(np.unique(positions)) < positions.size


def put(selection: Selection, values: Array, slack: Array) -> None:
    """An element that is sent several different values is left unspecified."""
    view = selection.view
    slots = numbered(view)[selection.key].ravel()
    sent, sent_slack = values.astype(view.dtype.wide).ravel(), slack.ravel()
    cells, cell_slack = view.values.flatten(), np.zeros(view.numel())
    cells[slots], cell_slack[slots] = sent, sent_slack
    differs = (cells[slots].view(np.uint8) != sent.view(np.uint8)).reshape(len(slots), -1)
    contested = np.zeros(view.numel(), bool)
    contested[slots[differs.any(axis=1) | (cell_slack[slots] != sent_slack)]] = True
    loose = unspecified_where(contested, cell_slack).reshape(view.shape)
    view.write(cells.reshape(view.shape), loose if loose.any() else None)


def _select(input: Tensor, index: Any) -> Selection:
    dims = list(zip(input.shape, input.strides))  # those that no entry has taken yet
    kept: list[tuple[int, int]] = []
    picks: dict[int, Array] = {}
    offset = input.offset
    for item in _items(index, input.ndim):
        if item is None:
            kept.append((1, 1))
        elif isinstance(item, int):
            size, stride = dims.pop(0)
            require(-size <= item < size, "rejects-out-of-range")
            offset += item % size * stride
        elif isinstance(item, slice):
            require(item.step is None or item.step > 0, "rejects-step")
            size, stride = dims.pop(0)
            taken = range(size)[item]
            offset += taken.start * stride
            kept.append((len(taken), stride * taken.step if len(taken) > 1 else stride))
        elif item.dtype == bool:
            mask = np.atleast_1d(item)  # a lone bool is a mask over a new dim of size 1
            covered = [dims.pop(0) for _ in item.shape] or [(1, 1)]
            require(mask.shape == tuple(size for size, _ in covered), "rejects-mask-shape")
            picks |= dict(enumerate(np.nonzero(mask), len(kept)))
            kept += covered
        else:
            picks[len(kept)] = item
            kept.append(dims.pop(0))
    shape, strides = tuple(size for size, _ in kept), tuple(stride for _, stride in kept)
    return picking(input.as_strided(shape, strides, offset), picks)


def picking(view: Tensor, picks: dict[int, Array]) -> Selection:
    selection, shape = Selection(view, picks), view.shape
    in_range = all(((-shape[d] <= pick) & (pick < shape[d])).all() for d, pick in picks.items())
    unspecified_if(not in_range and terms().device == "meta", "indices that cannot be looked at")
    require(not prod(selection.shape) or in_range, "rejects-out-of-range")
    may_refuse_if(not in_range)  # an index that reaches no element need not be looked at
    return selection


def _items(index: Any, rank: int) -> list[Item]:
    """The index's entries, with full slices for `...` and for the dims that it leaves out."""
    entries = entries_of(index)
    ellipses = [k for k, entry in enumerate(entries) if entry is Ellipsis]
    unspecified_if(len(ellipses) > 1, "an index with several ellipses")
    items = [item_of(entry) for entry in entries if entry is not Ellipsis]
    spare = rank - sum(map(dims_taken, items))
    require(spare >= 0, "rejects-too-many")
    at = ellipses[0] if ellipses else len(items)
    return [*items[:at], *[slice(None)] * spare, *items[at:]]


def entries_of(index: Any) -> list[Any]:
    """NumPy's old rule, which torch keeps: a short list of anything but numbers is unpacked."""
    short = isinstance(index, list) and len(index) <= _LONGEST_UNPACKED_LIST
    unpacked = short and not all(isinstance(entry, int | float) for entry in index)
    return list(index) if unpacked or isinstance(index, tuple) else [index]


def item_of(entry: Any) -> Item:
    if entry is None or isinstance(entry, slice):
        return entry
    if isinstance(entry, Tensor):
        may_refuse_if(entry.dtype is dtypes.uint8)  # a deprecated spelling of a mask
        narrow = entry.dtype in (dtypes.int8, dtypes.int16)
        may_refuse_if(narrow and entry.ndim and entry.place != "numpy")
        array = entry.values.astype(bool) if entry.dtype is dtypes.uint8 else entry.values
    else:
        array = np.array(entry, None if np.size(entry) else np.int64)
    if array.dtype.kind not in "bi":
        converted = isinstance(entry, list) or getattr(entry, "place", "") == "numpy"
        unspecified_if(converted, "a list or an ndarray of floats as an index")
        raise Refused("rejects-index-dtype")
    return int(array) if array.dtype.kind == "i" and not array.ndim else array


def dims_taken(item: Item) -> int:
    if isinstance(item, np.ndarray) and item.dtype == bool:
        return item.ndim
    return int(item is not None)
