"""Known divergences in copies and writes."""

from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import numpy as np

from torchconform.judge.mismatch import Mismatch
from torchconform.reference.core import dtypes
from torchconform.reference.core.promotion import result_type
from torchconform.reference.core.semantics import is_in_place
from torchconform.reference.core.tensor import Tensor
from torchconform.spec.divergence import Divergence
from torchconform.spec.sighting import Sighting
from torchconform.spec.symptoms import (
    Symptom,
    computes,
    modelled,
    raises,
)

_WRITES = ("eq", "ne", "gt", "ge", "lt", "le", "fill_", "masked_fill", "index_fill")


def _source_name(call: SimpleNamespace) -> str:
    return "src" if "src" in vars(call) else "value"


def _converts_with_negative_bit(call: SimpleNamespace, _: Mismatch) -> bool:
    source = getattr(call, _source_name(call))
    return (
        isinstance(source, Tensor)
        and {call.input.dtype, source.dtype} == {dtypes.float16, dtypes.float32}
        and call.input.neg != source.neg
    )


def _negates_source(call: SimpleNamespace) -> Any:
    source = getattr(call, name := _source_name(call))
    return modelled(call, **{name: replace(source, neg=not source.neg)})


def _writes_tracked_to_integers(call: SimpleNamespace, _: Mismatch) -> bool:
    """masked_fill and index_fill write to a copy."""
    writes = is_in_place(call.spelling) or call.spelling.endswith("_fill")
    is_exact = "input" in vars(call) and not result_type(call.input).is_inexact
    return writes and is_exact and any(x.requires_grad for x in call.case.inputs)


def _integers_require_grad(seen: Sighting) -> float:
    tensor = seen.seen.snapshots[seen.mismatch.step].tensors[seen.mismatch.tensor]
    return np.inf if tensor.requires_grad and not dtypes.BY_NAME[tensor.dtype].is_inexact else 0.0


DIVERGENCES = [
    Divergence(
        "copy-to-half-ignores-negative-bit",
        "copy_ between contiguous float32 and float16 tensors ignores the lazy negative bit.",
        rules=["copy_.values", "setitem.values"],
        when=_converts_with_negative_bit,
        symptoms=[computes(_negates_source)],
        reproducer="counting(1, dtype=torch.float16).copy_(tensor([2.0], neg=True))",
        devices=["cpu"],
    ),
    Divergence(
        "write-makes-integers-require-grad",
        "An integer or bool tensor requires grad once it is compared in place, or filled, with a "
        "tensor that does.",
        rules=[f"{op}.requires-grad" for op in _WRITES],
        when=_writes_tracked_to_integers,
        symptoms=[Symptom(("wrong-requires-grad",), _integers_require_grad)],
        reproducer="tensor([1, 2]).eq_(tensor([1.0, 3.0], requires_grad=True))",
        upstream="https://github.com/pytorch/pytorch/issues/77515",
        anywhere=True,
        ordinary=True,
    ),
    Divergence(
        "fill-grad-real-into-complex",
        "The backward pass raises when a real tensor has filled a complex one.",
        rules=["fill_.gradient"],
        when=lambda call, _: (
            call.input.dtype.is_complex
            and isinstance(call.value, Tensor)
            and call.value.dtype.is_floating_point
            and call.value.requires_grad
        ),
        symptoms=[raises("grad_is_complex")],
        reproducer="tensor([1j]).fill_(tensor(2.0, requires_grad=True)).backward(tensor([1j]))",
    ),
]
