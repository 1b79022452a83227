"""Known divergences in copies and writes."""

from types import SimpleNamespace

import numpy as np

from torchconform.judge.mismatch import Mismatch
from torchconform.reference.core import dtypes
from torchconform.reference.core.tensor import Tensor
from torchconform.spec.divergence import Divergence


def _loses_negative_bit(call: SimpleNamespace, mismatch: Mismatch) -> bool:
    source, found = call.src if "src" in vars(call) else call.value, mismatch.elements
    return (
        isinstance(source, Tensor)
        and {call.input.dtype, source.dtype} == {dtypes.float16, dtypes.float32}
        and call.input.neg != source.neg
        and found is not None
        and np.array_equal(found.actual[found.wrong], -found.expected[found.wrong])
    )


DIVERGENCES = [
    Divergence(
        "copy-to-half-ignores-negative-bit",
        "copy_ between contiguous float32 and float16 tensors ignores the lazy negative bit.",
        rules=["copy_.values", "setitem.values"],
        kinds=["wrong-value"],
        when=_loses_negative_bit,
        reproducer="counting(1, dtype=torch.float16).copy_(tensor([2.0], neg=True))",
        devices=["cpu"],
    ),
    Divergence(
        "fill-makes-integers-require-grad",
        "An integer or bool tensor requires grad once it is filled with a tensor that does.",
        rules=["fill_.requires-grad", "masked_fill.requires-grad", "index_fill.requires-grad"],
        kinds=["wrong-requires-grad"],
        when=lambda call, mismatch: (
            any(x.requires_grad and x.numel() == 1 for x in call.case.inputs)
            and any(
                each.requires_grad and not dtypes.BY_NAME[each.dtype].is_inexact
                for each in call.seen.snapshots[mismatch.step].tensors.values()
            )
        ),
        reproducer="tensor([1]).fill_(tensor(2.0, requires_grad=True))",
        anywhere=True,
    ),
    Divergence(
        "fill-grad-real-into-complex",
        "The backward pass raises when a real tensor has filled a complex one.",
        rules=["fill_.gradient"],
        kinds=["refuses-valid"],
        when=lambda call, _: (
            call.input.dtype.is_complex
            and isinstance(call.value, Tensor)
            and call.value.dtype.is_floating_point
            and call.value.requires_grad
        ),
        reproducer="tensor([1j]).fill_(tensor(2.0, requires_grad=True)).backward(tensor([1j]))",
    ),
]
