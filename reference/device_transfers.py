"""Page-locked host memory, which a device can copy from while the host goes on."""

from dataclasses import replace

from torchconform.reference.copying import clone
from torchconform.reference.core.outcomes import require, unspecified_if
from torchconform.reference.core.semantics import models
from torchconform.reference.core.tensor import Tensor


@models("Tensor.pin_memory")
def pin_memory(input: Tensor) -> Tensor:
    require(input.place == "cpu", "rejects-off-host")
    if input.storage.pinned:
        return input
    unspecified_if(input.overlaps_itself(), "a copy that keeps strides by which elements overlap")
    pinned = replace(clone(input), strides_promised=False)
    pinned.storage.pinned = True
    return pinned


@models("Tensor.is_pinned", differentiable=False)
def is_pinned(input: Tensor) -> bool:
    return input.storage.pinned
