"""Known divergences in tensors to and from Python, NumPy and DLPack."""

from types import SimpleNamespace
from typing import Any

from torchconform.reference.core.tensor import Tensor
from torchconform.spec.divergence import Divergence
from torchconform.spec.symptoms import (
    CRASH,
    computes,
    modelled,
    wrong_elements,
)


def _flags_what_it_shares(call: SimpleNamespace) -> Any:
    result = modelled(call)
    if result.storage is not call.data.storage:
        return result
    call.data.tracked = True
    return call.data


DIVERGENCES = [
    Divergence(
        "from-dlpack-negative-stride-abort",
        "An ndarray with a negative stride aborts the process.",
        rules=["from_dlpack.accepts-valid", "from_dlpack.rejects-unshareable"],
        when=lambda call, _: min(call.data.strides, default=0) < 0,
        symptoms=[CRASH],
        reproducer="torch.from_dlpack(array([1.0, 2.0, 3.0], strides=(-1,), offset=2))",
        releases="<2.16",
        upstream="https://github.com/pytorch/pytorch/issues/188023",
    ),
    Divergence(
        "from-dlpack-drops-negative-bit",
        "A lazily negated tensor, such as z.conj().imag, arrives with the opposite signs.",
        rules=["from_dlpack.values"],
        when=lambda call, _: call.data.neg,
        symptoms=[wrong_elements(gives=lambda call: -call.data.values)],
        reproducer="torch.from_dlpack(tensor([1.0], neg=True))",
    ),
    Divergence(
        "asarray-makes-input-require-grad",
        "With requires_grad=True and no copy, the flag is set on the caller's own tensor.",
        rules=["asarray.shares-or-copies", "asarray.requires-grad"],
        when=lambda call, _: (
            call.requires_grad
            and not call.copy
            and isinstance(call.data, Tensor)
            and call.data.place != "numpy"
        ),
        symptoms=[computes(_flags_what_it_shares)],
        reproducer="torch.asarray(counting(2), requires_grad=True)",
        ordinary=True,
    ),
]
