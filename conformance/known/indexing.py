"""Known divergences in indexing."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from torchconform.judge.mismatch import Kind, Mismatch
from torchconform.reference.core import dtypes
from torchconform.reference.core.case import leaves
from torchconform.reference.core.tensor import Tensor
from torchconform.spec.divergence import Divergence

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
_ANY_WRONG_ANSWER: list[Kind] = ["refuses-valid", "accepts-invalid", "wrong-shape", "wrong-value"]


def _imaginary_into_bool(call: SimpleNamespace, _: Mismatch) -> bool:
    values = np.asarray(getattr(call.value, "values", call.value))
    return call.input.dtype is dtypes.bool_ and bool(np.any((values.real == 0) & (values != 0)))


def _is_ndarray(entry: Any) -> bool:
    return isinstance(entry, Tensor) and entry.place == "numpy"


def _is_wide_mask(entry: Any) -> bool:
    if isinstance(entry, Tensor):
        return entry.ndim > 1 and entry.dtype.name in ("bool", "uint8")
    return isinstance(entry, list) and np.ndim(entry) > 1 and np.asarray(entry).dtype == bool


def _is_converted_wide_mask(entry: Any) -> bool:
    return _is_wide_mask(entry) and (isinstance(entry, list) or _is_ndarray(entry))


def _has_entry_after_wide_mask(index: Any) -> bool:
    """Whole slices and `...` don't count, since they change nothing wherever they are applied."""
    entries = index if isinstance(index, tuple) else ()
    return any(map(_is_wide_mask, [e for e in entries if e not in (..., slice(None))][:-1]))


DIVERGENCES = [
    Divergence(
        "ellipsis-miscounts-ndarray-mask",
        "A mask of several dims, given as an ndarray or a list, is counted as taking one dim, so "
        "a ... beside it takes too many.",
        rules=_MISREAD,
        kinds=_ANY_WRONG_ANSWER,
        when=lambda call, _: (
            isinstance(call.index, tuple)
            and ... in call.index
            and any(map(_is_converted_wide_mask, call.index))
        ),
        reproducer="counting(2, 2)[..., array([[True, False], [False, True]])]",
    ),
    Divergence(
        "ndarray-index-read-as-tuple",
        "An ndarray of several dims and under 32 rows, as the whole index, is unpacked into one "
        "index per row.",
        rules=_MISREAD,
        kinds=_ANY_WRONG_ANSWER,
        when=lambda call, _: (
            _is_ndarray(call.index) and call.index.ndim > 1 and call.index.shape[0] < 32
        ),
        reproducer="counting(2, 2)[array([[True, False], [False, True]])]",
        releases="<2.3",
        upstream="https://github.com/pytorch/pytorch/pull/108954",
    ),
    Divergence(
        "mask-shifts-later-entries",
        "Entries that follow a mask of several dims are applied as if it took one dim.",
        rules=_MISREAD,
        kinds=_ANY_WRONG_ANSWER,
        when=lambda call, _: _has_entry_after_wide_mask(call.index),
        reproducer="counting(2, 2, 3)[tensor([[True, False], [False, True]]), 0]",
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
        kinds=["accepts-invalid", "wrong-requires-grad"],
        when=lambda call, _: call.index is False,
        reproducer="counting(3)[False] = counting(2)",
    ),
    Divergence(
        "slice-step-overflows",
        "A slice's length overflows when its step is close to 2**63, so its one element is lost.",
        rules=_MISREAD,
        kinds=_ANY_WRONG_ANSWER,
        when=lambda call, _: any((each.step or 1) > 2**62 for each in leaves(call.index, slice)),
        reproducer="counting(4)[:: 2**63 - 1]",
    ),
    Divergence(
        "setitem-complex-to-bool-drops-imag",
        "A purely imaginary number that is assigned to a bool tensor is taken for False.",
        rules=["setitem.values", "masked_fill.values", "index_fill.values"],
        kinds=["wrong-value"],
        when=_imaginary_into_bool,
        reproducer="x = tensor([True]); x[:] = tensor([1j])",
        releases="<2.5",
        upstream="https://github.com/pytorch/pytorch/pull/121803",
    ),
]
