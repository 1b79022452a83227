"""Known divergences in indexing."""

from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from torchconform.reference.core.case import leaves
from torchconform.reference.core.dtypes import Array, int64
from torchconform.reference.core.tensor import Tensor, new
from torchconform.reference.indexing import dims_taken, entries_of, getitem, item_of
from torchconform.reference.views_reshape import with_dims
from torchconform.spec.divergence import Divergence
from torchconform.spec.sighting import Sighting
from torchconform.spec.symptoms import Symptom, computes, modelled, raises, unreadable_view

# An index that torch misreads may be refused, accepted or applied to other elements.
_MISREAD = [
    "getitem.accepts-valid",
    "getitem.shape",
    "getitem.values",
    "getitem.rejects-out-of-range",
    "getitem.rejects-mask-shape",
    "setitem.accepts-valid",
    "setitem.values",
    "setitem.rejects-out-of-range",
    "setitem.rejects-mask-shape",
    "setitem.rejects-value-shape",
    "setitem.rejects-value-dtype",
]
_DOES_NOT_FIT = raises(
    r"The shape of the mask|Dimension out of range|too many indices|is out of bounds for dimension"
    r"|cannot be broadcast to indexing result|indexing tensors could not be broadcast"
    r"|must match the existing size|must be greater or equal to the number of dimensions"
)
_WHOLE = slice(None)


def _is_ndarray(entry: Any) -> bool:
    return isinstance(entry, Tensor) and entry.place == "numpy"


def _is_converted(entry: Any) -> bool:
    return isinstance(entry, list) or _is_ndarray(entry)


def _is_wide_mask(entry: Any) -> bool:
    if isinstance(entry, Tensor):
        return entry.ndim > 1 and entry.dtype.name in ("bool", "uint8")
    return isinstance(entry, list) and np.ndim(entry) > 1 and np.asarray(entry).dtype == bool


def _has_entry_after_wide_mask(index: Any) -> bool:
    """Whole slices and `...` don't count, since they change nothing wherever they are applied."""
    return any(map(_is_wide_mask, [e for e in entries_of(index) if e not in (..., _WHOLE)][:-1]))


def _applied(call: SimpleNamespace, entries: list[Any], *, shifted: bool = False) -> Tensor:
    """Torch's way: each basic entry is applied at a running dim, and the others at the end.

    If it is `shifted`, a mask advances that dim by one, however many it covers.
    """
    counts = (1 if _is_converted(e) else dims_taken(item_of(e)) for e in entries if e is not ...)
    spare = [_WHOLE] * (call.input.ndim - sum(counts))
    view, dim = call.input, 0
    picks: list[Array | None] = []
    for item in (item_of(each) for e in entries for each in (spare if e is ... else [e])):
        before = (_WHOLE,) * dim
        if isinstance(item, np.ndarray):
            if not item.ndim:  # a lone bool picks from a new dim
                view = getitem(view, (*before, None))
            picks += np.atleast_1d(item).nonzero() if item.dtype == bool else [item]
            dim += 1 if shifted else max(dims_taken(item), 1)
            continue
        if item != _WHOLE and not (dim >= view.ndim and _is_from_start(item)):
            view = getitem(view, (*before, _overflowed(item, view.shape[dim:])))
        if not isinstance(item, int):
            picks.append(None)
            dim += 1
    result = _picked(call, view, {d: pick for d, pick in enumerate(picks) if pick is not None})
    return call.input if call.spelling.endswith("setitem") else result


def _is_from_start(item: int | slice | None) -> bool:
    """Beyond the last dim, such a slice is taken for a whole one and skipped."""
    return isinstance(item, slice) and not item.start and item.step in (None, 1)


def _picked(call: SimpleNamespace, view: Tensor, picks: dict[int, Array]) -> Any:
    """Picks beyond the last dim are broadcast with the others and dropped. The rest come first."""
    spread = dict(zip(picks, (new(each, int64) for each in np.broadcast_arrays(*picks.values()))))
    dims = list(range(view.ndim))
    if max(picks, default=-1) >= view.ndim:
        dims.sort(key=lambda dim: dim not in picks)
    index = tuple(spread.get(dim, _WHOLE) for dim in dims)
    return modelled(call, input=with_dims(view, dims), index=index)


def _overflowed(item: int | slice | None, sizes: tuple[int, ...]) -> int | slice | None:
    """A slice's length is rounded up by adding its step."""
    if not (isinstance(item, slice) and sizes):
        return item
    return (
        slice(0)
        if len(range(sizes[0])[item.start : item.stop]) + (item.step or 1) > 2**63
        else item
    )


def _misread(call: SimpleNamespace) -> Tensor:
    return _applied(call, entries_of(call.index))


def _unpacked(call: SimpleNamespace) -> Tensor:
    rows = [getitem(call.index, row) for row in range(call.index.shape[0])]
    return _applied(call, rows, shifted=True)


def _with_lengths_of_minus_one(call: SimpleNamespace) -> tuple[int, ...]:
    return tuple(
        2 * lost - right for lost, right in zip(_misread(call).shape, modelled(call).shape)
    )


def _as_no_op(seen: Sighting) -> ArrayLike:
    model = replace(seen.step.model, function=lambda input, *_: input, differentiable=False)
    return seen.judged_as(seen.case.with_model(seen.step, model))


DIVERGENCES = [
    Divergence(
        "ellipsis-miscounts-ndarray-mask",
        "x[..., mask] raises or picks other elements if the mask has several dims and is an "
        "ndarray or a list: it is counted as taking one dim, so the ... takes too many.",
        rules=_MISREAD,
        when=lambda call, _: (
            ... in (entries := entries_of(call.index))
            and any(_is_wide_mask(e) and _is_converted(e) for e in entries)
        ),
        symptoms=[computes(_misread), _DOES_NOT_FIT],
        reproducer="counting(2, 2)[..., array([[True, False], [False, True]])]",
        ordinary=True,
    ),
    Divergence(
        "ndarray-index-read-as-tuple",
        "x[a] raises or picks other elements if a is an ndarray of several dims and under 32 "
        "rows: it is unpacked into one index per row.",
        rules=_MISREAD,
        when=lambda call, _: (
            _is_ndarray(call.index) and call.index.ndim > 1 and call.index.shape[0] < 32
        ),
        symptoms=[computes(_unpacked), _DOES_NOT_FIT],
        reproducer="counting(2, 2)[array([[True, False], [False, True]])]",
        ordinary=True,
        releases="<2.3",
        upstream="https://github.com/pytorch/pytorch/pull/108954",
    ),
    Divergence(
        "mask-shifts-later-entries",
        "x[mask, 0] raises or picks other elements if the mask has several dims: the entries that "
        "follow are applied as if it took one.",
        rules=_MISREAD,
        when=lambda call, _: _has_entry_after_wide_mask(call.index),
        symptoms=[
            computes(lambda call: _applied(call, entries_of(call.index), shifted=True)),
            _DOES_NOT_FIT,
        ],
        reproducer="counting(2, 2, 3)[tensor([[True, False], [False, True]]), 0]",
        ordinary=True,
        releases="<2.9",
        upstream="https://github.com/pytorch/pytorch/pull/158369",
    ),
    Divergence(
        "setitem-false-checks-nothing",
        "x[False] = value returns at once: it checks neither the value nor the target, and "
        "autograd does not record it.",
        rules=[
            "setitem.rejects-value-shape",
            "setitem.rejects-overflow",
            "setitem.in-place",
            "setitem.requires-grad",
        ],
        when=lambda call, _: call.index is False,
        symptoms=[Symptom(("accepts-invalid", "wrong-requires-grad"), _as_no_op)],
        reproducer="counting(3)[False] = counting(2)",
    ),
    Divergence(
        "slice-step-overflows",
        "A step close to 2**63 overflows a slice's length or stride, so its one element is lost, "
        "or it is refused.",
        rules=_MISREAD,
        when=lambda call, _: any((each.step or 1) > 2**62 for each in leaves(call.index, slice)),
        symptoms=[
            computes(_misread),
            unreadable_view(_with_lengths_of_minus_one),
            raises("size calculation overflowed|Negative strides|represented as a SymInt"),
            _DOES_NOT_FIT,
        ],
        reproducer="counting(4)[:: 2**63 - 1]",
    ),
]
