"""What a tensor says of itself."""

import re
from collections.abc import Sequence
from math import prod

from torchconform.reference.core.case import DEVICE, Constant
from torchconform.reference.core.dtypes import DType, Number
from torchconform.reference.core.formats import CONTIGUOUS
from torchconform.reference.core.outcomes import require, terms, unspecified_if
from torchconform.reference.core.semantics import models
from torchconform.reference.core.shapes import Shape, same_strides, wrap_dim
from torchconform.reference.core.tensor import Tensor
from torchconform.reference.views_reshape import format_strides

DEVICE_TYPES = ("cpu", "cuda", "meta", "mps", "xpu")


@models("attribute.shape", differentiable=False)
def shape(input: Tensor) -> Shape:
    return input.shape


@models("Tensor.size", differentiable=False)
def size(input: Tensor, dim: int | None = None) -> Shape | int:
    return _all_or_one(input.shape, dim)


@models("builtins.len", op="size", differentiable=False)
def length(input: Tensor) -> Shape | int:
    return size(input, 0)


@models("torch.Size", op="Size", differentiable=False)
def as_size(sizes: Sequence[int] = ()) -> Shape:
    require(all(isinstance(each, int) for each in sizes), "rejects-non-integer")
    return tuple(sizes)


@models("Tensor.dim Tensor.ndimension attribute.ndim", differentiable=False)
def dim(input: Tensor) -> int:
    return input.ndim


@models("torch.numel Tensor.numel Tensor.nelement", differentiable=False)
def numel(input: Tensor | Shape) -> int:
    """A torch.Size has the method too."""
    return input.numel() if isinstance(input, Tensor) else prod(input)


@models("attribute.dtype", differentiable=False)
def dtype(input: Tensor) -> DType:
    return input.dtype


@models("Tensor.element_size attribute.itemsize", op="dtype", differentiable=False)
def element_size(input: Tensor) -> int:
    return input.dtype.numpy.itemsize


@models("attribute.device", differentiable=False)
def device(input: Tensor) -> Constant:
    unspecified_if(input.place != "device", "a tensor that is not on the device under test")
    return DEVICE


@models("Tensor.stride", differentiable=False)
def stride(input: Tensor, dim: int | None = None) -> Shape | int:
    return _all_or_one(input.strides, dim)


@models("Tensor.storage_offset", differentiable=False)
def storage_offset(input: Tensor) -> int:
    unspecified_if(input.base is not None and not input.numel(), "where an empty view starts")
    return input.offset


@models("Tensor.is_contiguous", differentiable=False)
def is_contiguous(input: Tensor, memory_format: Constant = CONTIGUOUS) -> bool:
    strides = format_strides(input.shape, memory_format)
    return strides is not None and same_strides(input.shape, input.strides, strides)


@models("Tensor.untyped_storage().nbytes", op="storage", differentiable=False)
def storage_nbytes(input: Tensor) -> int:
    return len(input.storage.cells) * element_size(input)


@models("Tensor.untyped_storage().tolist", op="storage", differentiable=False)
def storage_bytes(input: Tensor) -> list[int]:
    return list(input.storage.cells.astype(input.dtype.numpy).tobytes())


@models("Tensor.storage().tolist", op="storage", differentiable=False)
def storage_elements(input: Tensor) -> list[Number]:
    return list(input.storage.cells.tolist())


def _all_or_one(per_dim: Shape, dim: int | None) -> Shape | int:
    if dim is None:
        return per_dim
    require(per_dim, "rejects-bad-dim")
    return per_dim[wrap_dim(dim, len(per_dim))]


@models("torch.device")
def torch_device(type: Constant | str, index: int | None = None) -> Constant:
    if isinstance(type, Constant):
        return type
    name = type if index is None else f"{type}:{index}"
    require(re.fullmatch(rf"({'|'.join(DEVICE_TYPES)})(:\d+)?", name), "rejects-malformed")
    unspecified_if(
        terms().device != "cpu" and name.startswith(f"{terms().device}:"),
        "whether this is the device under test",
    )
    return DEVICE if name == terms().device == "cpu" else Constant(f"torch.device({name!r})")
