"""Known divergences in writing whole slices, or single elements, by index vectors."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from torchconform.reference.core import dtypes
from torchconform.reference.core.shapes import replaced
from torchconform.reference.core.tensor import new
from torchconform.spec.divergence import Divergence
from torchconform.spec.symptoms import (
    asserts,
    computes,
    differentiates,
    modelled,
    raises,
    wrong_elements,
)


def _with_source_times_one(call: SimpleNamespace) -> Any:
    return modelled(call, source=new(call.source.values * (1 + 0j), call.source.dtype))


def _has_slices_of_one_cell(call: SimpleNamespace) -> bool:
    source, rank = call.source, call.source.ndim
    steps = tuple(np.multiply(np.subtract(source.shape, 1), source.strides))
    return bool(rank > 1 and not any(replaced(steps, call.dim % rank)))


DIVERGENCES = [
    Divergence(
        "index-add-grad-complex-alpha",
        "The source's gradient is multiplied by a complex alpha, and not by its conjugate.",
        rules=["index_add.gradient"],
        when=lambda call, _: call.alpha.imag and call.source.requires_grad,
        symptoms=[differentiates(lambda call: modelled(call, alpha=call.alpha.conjugate()))],
        reproducer="""
            source = tensor([1j], requires_grad=True)
            tensor([0j]).index_add(0, tensor([0]), source, alpha=2j).backward(tensor([1j]))
        """,
    ),
    Divergence(
        "index-add-complex-inf-nan",
        "An infinite or NaN part of a complex source puts NaN in the sum's other part.",
        rules=["index_add.values"],
        when=lambda call, _: call.input.dtype.is_complex,
        symptoms=[wrong_elements(gives=_with_source_times_one)],
        reproducer="tensor([1j]).index_add(0, tensor([0]), tensor([inf], dtype=torch.complex64))",
    ),
    Divergence(
        "index-fill-grad-negative-index",
        "The backward pass for a value tensor refuses a negative index that the forward pass took.",
        rules=["index_fill.gradient"],
        when=lambda call, _: (
            getattr(call.value, "requires_grad", False) and (call.index.values < 0).any()
        ),
        symptoms=[raises("index out of range in self|INDICES element is out of DATA bounds")],
        reproducer="""
            value = tensor(1.0, requires_grad=True)
            counting(2).index_fill(0, tensor([-1]), value).backward(counting(2))
        """,
    ),
    Divergence(
        "index-add-into-nothing",
        "index_add checks no index when dim has size 0, and drops the source.",
        rules=["index_add.rejects-out-of-range"],
        when=lambda call, _: not call.input.numel(),
        symptoms=[computes(lambda call: new(call.input.values, call.input.dtype))],
        reproducer="counting(0, 2).index_add(0, tensor([0]), counting(1, 2))",
    ),
    Divergence(
        "index-reduce-half-prod-of-columns",
        "A half-precision prod trips an internal assert if each slice of the source is one cell, "
        "as in a column.",
        rules=[
            "index_reduce.accepts-valid",
            "index_reduce.gradient",
            "index_reduce.rejects-out-of-range",
        ],
        when=lambda call, _: (
            call.reduce == "prod"
            and call.input.dtype in (dtypes.float16, dtypes.bfloat16)
            and _has_slices_of_one_cell(call)
        ),
        symptoms=[asserts(r"iter.ninputs\(\) == traits::arity")],
        reproducer="""
            source = ones(2, 1, dtype=torch.bfloat16)
            ones(3, 1, dtype=torch.bfloat16).index_reduce(0, tensor([0, 2]), source, 'prod')
        """,
        ordinary=True,
        devices=["cpu"],
    ),
    Divergence(
        "index-reduce-grad-int32-index",
        "With include_self=False, the backward pass refuses the int32 index that the docs allow.",
        rules=["index_reduce.gradient"],
        when=lambda call, _: call.index.dtype is dtypes.int32 and not call.include_self,
        symptoms=[raises("Expected dtype int64 for index")],
        reproducer="""
            index = tensor([0], dtype=torch.int32)
            source = ones(1, requires_grad=True)
            zeros(2).index_reduce(0, index, source, 'mean', include_self=False).backward(ones(2))
        """,
        ordinary=True,
    ),
]
