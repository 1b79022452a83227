"""Known divergences in views of a part of a tensor."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np

from torchconform.judge.mismatch import Mismatch
from torchconform.reference.core.case import leaves
from torchconform.reference.core.shapes import Shape, replaced
from torchconform.reference.core.tensor import Storage, Tensor, new
from torchconform.spec.divergence import Divergence
from torchconform.spec.symptoms import CRASH, HANG, computes, only_if, raises, unreadable_view


def _stride_overflows(call: SimpleNamespace, _: Mismatch) -> bool:
    return bool(call.input.ndim and call.step * call.input.strides[call.dimension] % 2**64 >= 2**63)


def _unfolded(call: SimpleNamespace) -> Shape:
    shape, dim = call.input.shape, call.dimension % call.input.ndim
    return (*replaced(shape, dim, (shape[dim] - call.size) // call.step + 1), call.size)


def _scatters(call: SimpleNamespace) -> bool:
    return "src" in vars(call)


def _scattered_at_wrapped_offset(call: SimpleNamespace) -> Tensor:
    """Of src, only what lands in the input's elements shows."""
    input, width = call.input, call.input.dtype.numpy.itemsize
    first = ((call.storage_offset * width + 2**63) % 2**64 - 2**63) // width
    places = first + np.tensordot(np.array(call.stride, np.int64), np.indices(call.size), 1)
    inside = (places >= 0) & (places < len(input.cells))
    cells = input.cells.copy()
    cells[places[inside]] = call.src.values[inside]
    return new(replace(input, storage=Storage(cells)).values, input.dtype)


DIVERGENCES = [
    Divergence(
        "unfold-empty-negative-size",
        "unfold gives a tensor with a negative size when another dim is empty.",
        rules=["unfold.rejects-bad-size"],
        when=lambda call, _: call.size < 0 and 0 in call.input.shape,
        symptoms=[unreadable_view(_unfolded)],
        reproducer="counting(0, 3).unfold(1, -1, 1)",
        releases="<2.7",
    ),
    Divergence(
        "as-strided-offset-overflows",
        "An offset whose count of bytes overflows passes the check against the storage's size. "
        "as_strided gives a view outside the storage, and as_strided_scatter writes there.",
        rules=[
            "as_strided.rejects-outside-storage",
            "as_strided_scatter.rejects-out-of-range",
            "as_strided_scatter.rejects-bad-layout",
        ],
        when=lambda call, _: abs(call.storage_offset or 0) >= 2**62,
        symptoms=[
            only_if(
                lambda call: not _scatters(call), unreadable_view(lambda call: tuple(call.size))
            ),
            *(
                only_if(_scatters, each)
                for each in (computes(_scattered_at_wrapped_offset), CRASH, HANG)
            ),
        ],
        reproducer="counting(4).as_strided((1,), (1,), 2**63 - 1)",
        releases="<2.7",
        upstream="https://github.com/pytorch/pytorch/issues/145071",
        corrupts=True,
    ),
    Divergence(
        "unfold-step-overflows",
        "A step whose product with the dim's stride overflows gives a negative stride, which is "
        "refused.",
        rules=["unfold.accepts-valid"],
        when=_stride_overflows,
        symptoms=[raises("Negative strides are not supported|cannot be represented as a SymInt")],
        reproducer="counting(2, 2).unfold(0, 2, 2**63 - 1)",
    ),
    Divergence(
        "select-huge-negative-index",
        "An index near -2**63 is taken for a pointer to a symbolic integer, and followed.",
        rules=[
            "select.rejects-out-of-range",
            "select_scatter.rejects-out-of-range",
            "getitem.rejects-out-of-range",
            "setitem.rejects-out-of-range",
            "setitem.in-place",
        ],
        when=lambda call, _: min(leaves(call.index, int), default=0) < -(2**62),
        symptoms=[CRASH],
        reproducer="counting(2).select(0, -(2**63))",
        releases="<2.3",
    ),
]
