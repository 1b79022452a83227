"""Known divergences in tensors to and from Python, NumPy and DLPack."""

from types import SimpleNamespace

import numpy as np

from torchconform.judge.mismatch import Mismatch
from torchconform.spec.divergence import Divergence


def _negation_is_lost(call: SimpleNamespace, mismatch: Mismatch) -> bool:
    if not (call.data.neg and mismatch.elements):
        return False
    return np.array_equal(-call.data.values, mismatch.elements.actual, equal_nan=True)


DIVERGENCES = [
    Divergence(
        "from-dlpack-negative-stride-abort",
        "An ndarray with a negative stride aborts the process.",
        rules=["from_dlpack.accepts-valid", "from_dlpack.rejects-unshareable"],
        kinds=["crash"],
        when=lambda call, _: min(call.data.strides, default=0) < 0,
        reproducer="torch.from_dlpack(array([1.0, 2.0, 3.0], strides=(-1,), offset=2))",
        releases="<2.16",
        upstream="https://github.com/pytorch/pytorch/issues/188023",
    ),
    Divergence(
        "from-dlpack-drops-negative-bit",
        "A lazily negated tensor, such as z.conj().imag, arrives with the opposite signs.",
        rules=["from_dlpack.values"],
        kinds=["wrong-value"],
        when=_negation_is_lost,
        reproducer="torch.from_dlpack(tensor([1.0], neg=True))",
    ),
    Divergence(
        "asarray-makes-input-require-grad",
        "With requires_grad=True and no copy, the flag is set on the caller's own tensor.",
        rules=["asarray.shares-or-copies"],
        kinds=["aliasing"],
        when=lambda call, mismatch: (
            call.requires_grad and not call.copy and "not be the very object" in mismatch.message
        ),
        reproducer="torch.asarray(counting(2), requires_grad=True)",
    ),
]
