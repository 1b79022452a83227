"""Known divergences in padding."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np

from torchconform.judge.mismatch import Mismatch
from torchconform.reference.core import dtypes
from torchconform.reference.core.accuracy import UNSPECIFIED
from torchconform.reference.core.tensor import Tensor, new
from torchconform.spec.divergence import Divergence
from torchconform.spec.symptoms import CRASH, HANG, computes, modelled, only_if, raises


def _padded_sizes(call: SimpleNamespace) -> list[int]:
    return list(map(sum, zip(call.input.shape[::-1], call.pad[::2], call.pad[1::2])))


def _garbage_of_wrapped_size(call: SimpleNamespace) -> Tensor:
    sizes = [size % 2**64 for size in _padded_sizes(call)[::-1]]
    return new(np.zeros((*call.input.shape[: -len(sizes)], *sizes)), call.input.dtype, UNSPECIFIED)


def _adds_and_leaves_nothing(call: SimpleNamespace, _: Mismatch) -> bool:
    """The backward pass pads by the opposite amounts, back to the input's sizes."""
    forward = 0 in _padded_sizes(call) and max(call.pad) > 0
    backward = call.input.requires_grad and 0 in call.input.shape and min(call.pad, default=0) < 0
    return call.mode == "constant" and (forward or backward)


def _beyond_int64(call: SimpleNamespace) -> bool:
    return float(call.value) == 2**63


DIVERGENCES = [
    Divergence(
        "pad-int64-value-through-double",
        "Constant padding rounds an integer value to float64, which can also put it out of range.",
        rules=["pad.values", "pad.accepts-valid"],
        when=lambda call, _: (
            call.input.dtype is dtypes.int64
            and isinstance(call.value, int)
            and float(call.value) != call.value
        ),
        symptoms=[
            computes(
                lambda call: modelled(call, value=min(int(float(call.value)), dtypes.int64.max))
            ),
            only_if(_beyond_int64, computes(lambda call: modelled(call, value=dtypes.int64.min))),
            only_if(_beyond_int64, raises("cannot be converted to type int64_t without overflow")),
        ],
        reproducer="F.pad(tensor([0]), (1, 0), value=10**16 + 1)",
        upstream="https://github.com/pytorch/pytorch/issues/170798",
    ),
    Divergence(
        "pad-size-wraps",
        "In modes other than constant, a padded size that wraps in int64 is not refused. Memory "
        "outside the tensors is used, and the result is garbage.",
        rules=["pad.rejects-too-large", "pad.rejects-negative-size"],
        when=lambda call, _: (
            call.mode != "constant" and any(abs(size) > 2**63 for size in _padded_sizes(call))
        ),
        symptoms=[replace(computes(_garbage_of_wrapped_size), garbage=("result",)), CRASH, HANG],
        reproducer="F.pad(counting(1, 4), (2**63 - 1, 2**63 - 1), 'replicate')",
        upstream="https://github.com/pytorch/pytorch/issues/169741",
        corrupts=True,
    ),
    Divergence(
        "pad-empty-result-refused",
        "Constant padding is refused if it adds to one end and leaves a dim of size 0.",
        rules=["pad.accepts-valid", "pad.gradient"],
        when=_adds_and_leaves_nothing,
        symptoms=[raises("resulted in a negative output size")],
        reproducer="F.pad(counting(5, 3), (-1, -2, 1, 1))",
        releases="<2.10",
        upstream="https://github.com/pytorch/pytorch/issues/161014",
    ),
]
