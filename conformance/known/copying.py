"""Known divergences in copies and writes."""

from types import SimpleNamespace

import numpy as np

from torchconform.judge.mismatch import Mismatch
from torchconform.reference.core import dtypes
from torchconform.reference.core.tensor import Tensor
from torchconform.spec.divergence import Divergence, numpy_scalars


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
        "fill-half-scalar-overflow",
        "fill_ puts inf in a one-element half-precision tensor, where it refuses a longer one.",
        rules=["fill_.rejects-overflow"],
        kinds=["accepts-invalid"],
        when=lambda call, _: (
            call.input.dtype in (dtypes.float16, dtypes.bfloat16) and call.input.numel() == 1
        ),
        reproducer="counting(1, dtype=torch.float16).fill_(1e6)",
        releases=">=2.8",
        devices=["cpu"],
        upstream="https://github.com/pytorch/pytorch/issues/187429",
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
        "fill-numpy-complex64-drops-imag",
        "fill_ and the other fills take a NumPy complex64 scalar for its real part.",
        rules=[
            "fill_.values",
            "fill_.rejects-overflow",
            "fill_diagonal_.values",
            "fill_diagonal_.rejects-overflow",
            "masked_fill.values",
            "masked_fill.rejects-overflow",
            "index_fill.values",
            "index_fill.rejects-overflow",
        ],
        kinds=["wrong-value", "accepts-invalid"],
        when=lambda call, _: any(value.imag for value in numpy_scalars(call, np.complex64)),
        reproducer="tensor([0j]).fill_(np.complex64(2j))",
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
