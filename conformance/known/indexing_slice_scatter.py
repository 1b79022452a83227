"""Known divergences in copying a part of a tensor, and in replacing one."""

from types import SimpleNamespace

import numpy as np

from torchconform.judge.mismatch import Mismatch
from torchconform.reference.core.tensor import Tensor
from torchconform.spec.divergence import Divergence
from torchconform.strategies.core.layouts import span


def _is_windowed(tensor: Tensor) -> bool:
    """Whether elements share memory without the zero stride that torch looks for."""
    expanded = any(size > 1 and not stride for size, stride in zip(tensor.shape, tensor.strides))
    return tensor.overlaps_itself() and not expanded


def _leaks_through_shared_cells(call: SimpleNamespace, mismatch: Mismatch) -> bool:
    if mismatch.elements is None or not _is_windowed(call.input):
        return False
    positions = call.input.positions
    shared = np.bincount(positions.ravel())[positions] > 1
    return bool(shared[mismatch.elements.wrong].all())


def _lazy_input_leaves_storage_unused(call: SimpleNamespace, _: Mismatch) -> bool:
    input = call.input
    return (input.conj or input.neg) and input.numel() != len(input.storage.cells)


def _part_depends_on_layout(call: SimpleNamespace, _: Mismatch) -> bool:
    """Whether the same size, stride and offset can mean other elements in a gradient."""
    within = span(call.size, call.stride) <= call.input.numel()
    moved = call.storage_offset is not None and any(t.offset for t in (call.input, *call.seeds))
    return moved or not (within and call.input.is_contiguous())


DIVERGENCES = [
    Divergence(
        "narrow-copy-strided-out",
        "narrow_copy ignores the strides of out=, and writes as if it were contiguous.",
        rules=["narrow_copy.values", "narrow_copy.out"],
        kinds=["wrong-value", "stray-write"],
        when=lambda call, _: call.out is not None and not call.out.is_contiguous(),
        reproducer="torch.narrow_copy(tensor([1.0, 2.0, 3.0]), 0, 1, 2, "
        "out=counting(2, strides=(2,)))",
        devices=["cpu"],
        upstream="https://github.com/pytorch/pytorch/issues/84577",
    ),
    Divergence(
        "narrow-copy-grad-negative-start",
        "The backward pass of narrow_copy finds no slices when a negative start runs to the end "
        "of the dim, so it gives zeros or raises.",
        rules=["narrow_copy.gradient"],
        kinds=["wrong-grad", "refuses-valid"],
        when=lambda call, _: call.start < 0 and call.start + call.length == 0,
        reproducer="torch.narrow_copy(counting(2, requires_grad=True), 0, -1, 1)"
        ".backward(tensor([1.0]))",
        releases=">=2.11",
    ),
    Divergence(
        "select-scatter-overlapping-input",
        "select_scatter and slice_scatter keep the strides of an input whose elements overlap, so "
        "src leaks into other slices.",
        rules=["select_scatter.values", "slice_scatter.values"],
        kinds=["wrong-value"],
        when=_leaks_through_shared_cells,
        reproducer="torch.select_scatter(counting(3, 2, strides=(1, 1)), tensor([7.0, 8.0]), 0, 0)",
    ),
    Divergence(
        "select-scatter-overlapping-gradient",
        "The backward pass of select_scatter and slice_scatter zeroes a part of a gradient whose "
        "elements overlap, and the zeros leak into other slices.",
        rules=["select_scatter.gradient", "slice_scatter.gradient"],
        kinds=["wrong-grad"],
        when=lambda call, _: any(_is_windowed(seed.tensor()) for seed in call.seeds),
        reproducer="torch.select_scatter(counting(2, 2, requires_grad=True), counting(2), 0, 0)"
        ".backward(counting(2, 2, strides=(1, 1)))",
    ),
    Divergence(
        "as-strided-scatter-lazy-bit-moves-part",
        "A lazily conjugated or negated input is packed into new storage first, where the part "
        "means other elements or does not fit.",
        rules=["as_strided_scatter.values", "as_strided_scatter.accepts-valid"],
        kinds=["wrong-value", "refuses-valid"],
        when=_lazy_input_leaves_storage_unused,
        reproducer="torch.as_strided_scatter(counting(2, offset=1, neg=True), tensor([7.0]), "
        "(1,), (1,), 1)",
    ),
    Divergence(
        "as-strided-scatter-asserts-contiguous",
        "An input that requires grad and is not contiguous trips an internal assert.",
        rules=[
            "as_strided_scatter.accepts-valid",
            "as_strided_scatter.rejects-bad-layout",
            "as_strided_scatter.rejects-out-of-range",
            "as_strided_scatter.rejects-mismatch",
        ],
        kinds=["internal-assert"],
        when=lambda call, _: call.input.requires_grad and not call.input.is_contiguous(),
        reproducer="torch.as_strided_scatter(counting(2, strides=(2,), requires_grad=True), "
        "tensor([7.0]), (1,), (1,))",
        upstream="https://github.com/pytorch/pytorch/issues/90992",
    ),
    Divergence(
        "as-strided-scatter-input-grad-inverted",
        "The input gets the gradient of the elements that src replaced, and none for the others.",
        rules=["as_strided_scatter.gradient"],
        kinds=["wrong-grad"],
        when=lambda call, mismatch: (
            call.input.requires_grad and (call.twice or "x0.grad" in mismatch.message)
        ),
        reproducer="torch.as_strided_scatter(counting(2, requires_grad=True), tensor([7.0]), "
        "(1,), (1,)).backward(tensor([1.0, 2.0]))",
    ),
    Divergence(
        "as-strided-scatter-grad-ignores-layout",
        "The backward pass lays the part over the gradient's storage as if that were the input's, "
        "so it takes other elements or raises.",
        rules=["as_strided_scatter.gradient"],
        kinds=["wrong-grad", "refuses-valid"],
        when=_part_depends_on_layout,
        reproducer="torch.as_strided_scatter(counting(2, offset=1), "
        "tensor([7.0], requires_grad=True), (1,), (1,), 1).backward(tensor([1.0, 2.0]))",
    ),
    Divergence(
        "as-strided-scatter-offset-overflows",
        "An offset whose count of bytes overflows is not refused, and src is written outside the "
        "storage.",
        rules=["as_strided_scatter.rejects-out-of-range", "as_strided_scatter.rejects-bad-layout"],
        kinds=["accepts-invalid", "crash", "hang"],
        when=lambda call, _: abs(call.storage_offset or 0) >= 2**62,
        reproducer="torch.as_strided_scatter(counting(4), tensor([7.0]), (1,), (1,), 2**63 - 1)",
        releases="<2.7",
        upstream="https://github.com/pytorch/pytorch/issues/150388",
        corrupts=True,
    ),
]
