"""Known divergences in copying a part of a tensor, and in replacing one."""

from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import numpy as np

from torchconform.judge.mismatch import Mismatch
from torchconform.reference.core.dtypes import Array
from torchconform.reference.core.slots import numbered
from torchconform.reference.core.tensor import Tensor, new
from torchconform.spec.divergence import Divergence
from torchconform.spec.symptoms import (
    asserts,
    computes,
    differentiates,
    misplaces,
    modelled,
    only_if,
    raises,
    resolved,
    wrong_elements,
)
from torchconform.strategies.core.layouts import span

_OUTSIDE_STORAGE = raises("out of bounds for storage of size")


def _is_windowed(tensor: Tensor) -> bool:
    """Whether elements share memory without the zero stride that torch looks for."""
    expanded = any(size > 1 and not stride for size, stride in zip(tensor.shape, tensor.strides))
    return tensor.overlaps_itself() and not expanded


def _replaced(call: SimpleNamespace) -> Array:
    """Which elements of the input src replaces."""
    input, src = call.input, call.src
    marks = modelled(
        call,
        input=new(np.zeros(input.shape), input.dtype),
        src=new(np.ones(src.shape), input.dtype),
    )
    return np.asarray(marks.values != 0)


def _into_shared_cells(call: SimpleNamespace) -> tuple[Array, Array]:
    part = _replaced(call)
    return call.input.positions[part] - call.input.offset, modelled(call).values[part]


def _without_leaked_elements(call: SimpleNamespace) -> Any:
    gradient = call.seeds[-(len(call.seeds) // 2)]  # in a second pass, the input's direction
    positions = gradient.tensor().positions
    leaked = np.isin(positions, positions[_replaced(call)])
    return modelled(call, input=new(np.where(leaked, 0, call.input.values), call.input.dtype))


def _lazy_input_leaves_storage_unused(call: SimpleNamespace, _: Mismatch) -> bool:
    input = call.input
    return (input.conj or input.neg) and input.numel() != len(input.storage.cells)


def _part_depends_on_layout(call: SimpleNamespace, _: Mismatch) -> bool:
    """Whether the same size, stride and offset can mean other elements in a gradient."""
    within = span(call.size, call.stride) <= call.input.numel()
    moved = call.storage_offset is not None and any(t.offset for t in (call.input, *call.seeds))
    return moved or not (within and call.input.is_contiguous())


def _part_of(call: SimpleNamespace, tensor: Tensor) -> Tensor:
    """As the backward pass takes it: from the tensor's own storage, if it is contiguous."""
    dense = tensor if tensor.is_contiguous() else new(tensor.values, tensor.dtype)
    return dense.as_strided(call.size, call.stride, call.storage_offset)


def _part_of_gradient(call: SimpleNamespace) -> Tensor:
    ones = new(np.ones(call.input.shape), call.input.dtype)
    return _part_of(call, call.seeds[0].tensor() if call.seeds else ones)


def _is_one_pass_in_bounds(call: SimpleNamespace) -> bool:
    """Otherwise the gradients are others, or the pass raises."""
    input, part = call.input, _part_of_gradient(call)
    ends = (
        span(input.shape, input.strides),
        (call.storage_offset or 0) + span(call.size, call.stride),
    )
    is_read = part.offset + span(call.size, call.stride) <= len(part.cells)
    return not call.twice and is_read and not (input.requires_grad and max(ends) > input.numel())


def _part_alone(call: SimpleNamespace) -> Array:
    result = new(np.zeros(call.input.shape), call.input.dtype)
    _part_of(call, result).write(_part_of_gradient(call).values)
    return result.as_strided(call.input.shape, call.input.strides).values


def _transposed_backward(call: SimpleNamespace) -> Tensor:
    """The function whose gradients those are, as far as they depend on the gradient's elements."""
    input, seed = call.input, call.seeds[0].tensor()
    values = call.src.values
    if input.requires_grad:
        values = values + _part_of(call, new(input.values, input.dtype)).values
    result = seed if seed.is_contiguous() else new(seed.values, seed.dtype)
    result = replace(result, conj=False, neg=False).write(0)
    _part_of(call, result).write(values)
    return new(result.values, input.dtype)


_TWICE = only_if(lambda call: call.twice, differentiates(_transposed_backward))


DIVERGENCES = [
    Divergence(
        "narrow-copy-strided-out",
        "narrow_copy ignores the strides of an out= such as a matrix's column, and writes as if "
        "it were contiguous.",
        rules=["narrow_copy.values", "narrow_copy.out"],
        when=lambda call, _: call.out is not None and not call.out.is_contiguous(),
        symptoms=[misplaces("out", lambda call: (numbered(call.out), modelled(call).values))],
        reproducer="torch.narrow_copy(tensor([7.0, 8.0, 9.0]), 0, 1, 2, out=counting(2, 2)[:, 0])",
        ordinary=True,
        devices=["cpu"],
        upstream="https://github.com/pytorch/pytorch/issues/84577",
    ),
    Divergence(
        "narrow-copy-grad-negative-start",
        "The backward pass of narrow_copy finds no slices when a negative start runs to the end "
        "of the dim, so it gives zeros or raises.",
        rules=["narrow_copy.gradient"],
        when=lambda call, _: call.start < 0 and call.start + call.length == 0,
        symptoms=[
            wrong_elements("inputs.grad", gives=0),
            raises(r"The size of tensor a \(0\) must match"),
        ],
        reproducer="torch.narrow_copy(counting(2, requires_grad=True), 0, -1, 1)"
        ".backward(tensor([1.0]))",
        ordinary=True,
        releases=">=2.11",
    ),
    Divergence(
        "select-scatter-overlapping-input",
        "select_scatter and slice_scatter keep the strides of an input whose elements overlap, so "
        "src leaks into other slices. So do the zeros that their backward pass puts into such a "
        "gradient.",
        rules=[
            f"{op}_scatter.{aspect}"
            for op in ("select", "slice")
            for aspect in ("values", "gradient")
        ],
        when=lambda call, _: any(
            map(_is_windowed, [seed.tensor() for seed in call.seeds] or [call.input])
        ),
        symptoms=[misplaces("input", _into_shared_cells), differentiates(_without_leaked_elements)],
        reproducer="torch.select_scatter(counting(3, 2, strides=(1, 1)), tensor([7.0, 8.0]), 0, 0)",
    ),
    Divergence(
        "as-strided-scatter-lazy-bit-moves-part",
        "A lazily conjugated or negated input is packed into new storage first, where the part "
        "means other elements or does not fit.",
        rules=["as_strided_scatter.values", "as_strided_scatter.accepts-valid"],
        when=_lazy_input_leaves_storage_unused,
        symptoms=[
            computes(lambda call: modelled(call, input=resolved(call.input))),
            _OUTSIDE_STORAGE,
        ],
        reproducer="torch.as_strided_scatter(counting(2, offset=1, neg=True), tensor([7.0]), "
        "(1,), (1,), 1)",
    ),
    Divergence(
        "as-strided-scatter-asserts-contiguous",
        "as_strided_scatter trips an internal assert on an input that requires grad and is not "
        "contiguous, such as a transposed matrix.",
        rules=[
            "as_strided_scatter.accepts-valid",
            "as_strided_scatter.rejects-bad-layout",
            "as_strided_scatter.rejects-out-of-range",
            "as_strided_scatter.rejects-mismatch",
        ],
        when=lambda call, _: call.input.requires_grad and not call.input.is_contiguous(),
        symptoms=[asserts(r"!self.requires_grad\(\) \|\| self.is_contiguous")],
        reproducer="""
            x = counting(2, 2, requires_grad=True).t()
            torch.as_strided_scatter(x, tensor([7.0]), (1,), (1,))
        """,
        ordinary=True,
        upstream="https://github.com/pytorch/pytorch/issues/90992",
    ),
    Divergence(
        "as-strided-scatter-input-grad-inverted",
        "The input of as_strided_scatter gets the gradient of the elements that src replaced, and "
        "none for the others.",
        rules=["as_strided_scatter.gradient"],
        when=lambda call, _: call.input.requires_grad,
        symptoms=[
            only_if(_is_one_pass_in_bounds, wrong_elements("input.grad", gives=_part_alone)),
            _TWICE,
        ],
        reproducer="torch.as_strided_scatter(counting(2, requires_grad=True), tensor([7.0]), "
        "(1,), (1,)).backward(tensor([1.0, 2.0]))",
        ordinary=True,
    ),
    Divergence(
        "as-strided-scatter-grad-ignores-layout",
        "The backward pass of as_strided_scatter lays the part over the gradient's storage as if "
        "that were the input's. For a sliced or transposed input, it takes other elements or "
        "raises.",
        rules=["as_strided_scatter.gradient"],
        when=_part_depends_on_layout,
        symptoms=[
            only_if(
                _is_one_pass_in_bounds,
                wrong_elements(
                    "src.grad",
                    gives=lambda call: call.src.dtype.round(_part_of_gradient(call).values),
                ),
            ),
            _TWICE,
            _OUTSIDE_STORAGE,
        ],
        reproducer="""
            x = counting(3)[1:]
            src = tensor([7.0], requires_grad=True)
            torch.as_strided_scatter(x, src, (1,), (1,), 1).backward(tensor([1.0, 2.0]))
        """,
        ordinary=True,
    ),
]
