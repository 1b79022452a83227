"""Copies and casts: who shares memory, and who stays in the graph."""

from torchconform.reference.core.semantics import models
from torchconform.reference.core.tensor import Tensor, new


@models("torch.clone Tensor.clone")
def clone(input: Tensor) -> Tensor:
    return new(input.values, input.dtype)
