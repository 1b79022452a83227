"""Conversions to another dtype or device: the tensor itself if nothing changes, else a copy."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from torchconform.reference.copying import cast_values, copied_strides
from torchconform.reference.core import dtypes
from torchconform.reference.core.case import Constant
from torchconform.reference.core.dtypes import DType
from torchconform.reference.core.formats import CHANNELS_LAST, CONTIGUOUS, PRESERVE
from torchconform.reference.core.outcomes import terms, unspecified_if
from torchconform.reference.core.semantics import models
from torchconform.reference.core.shapes import same_strides
from torchconform.reference.core.tensor import Tensor, new

#: The methods that stand for `to(dtype)`.
SHORTHANDS = {
    "float": dtypes.float32, "double": dtypes.float64, "half": dtypes.float16,
    "bfloat16": dtypes.bfloat16, "long": dtypes.int64, "int": dtypes.int32, "short": dtypes.int16,
    "char": dtypes.int8, "byte": dtypes.uint8, "bool": dtypes.bool_, "cfloat": dtypes.complex64,
    "cdouble": dtypes.complex128,
}  # fmt: skip
#: The legacy classes of host tensors.
TENSOR_TYPES = {
    f"torch.{'BFloat16' if dtype is dtypes.bfloat16 else name.title()}Tensor": dtype
    for name, dtype in SHORTHANDS.items()
    if not dtype.is_complex
}

Device = Constant | str


@models("Tensor.to", template=True)
def to(input: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    """Its three signatures are told apart by the first argument."""
    match args:
        case (Tensor() as other, *rest):
            return _to(input, other.place, other.dtype, *rest, **kwargs)
        case (DType(), *_):
            return _to(input, None, *args, **kwargs)
    return _to(input, *args, **kwargs)


def _to(
    input: Tensor,
    device: Device | None = None,
    dtype: DType | None = None,
    non_blocking: bool = False,
    copy: bool = False,
    *,
    memory_format: Constant = PRESERVE,
) -> Tensor:
    dtype, place = dtype or input.dtype, input.place if device is None else place_of(device)
    strides = copied_strides(input, memory_format)
    must_copy = copy or dtype is not input.dtype or place != input.place
    if not must_copy and memory_format in (PRESERVE, _evident_format(input)):
        return input
    values, slack = cast_values(input, dtype)
    result = replace(new(values, dtype, slack, strides=strides), place=place)
    if not must_copy and _evident_format(input) is None:
        unspecified_if(input.requires_grad, "whether a new memory format alone makes a copy")
        result.sharing_promised = result.strides_promised = False
    return result


def place_of(device: Device) -> str:
    return "cpu" if device == "cpu" and terms().device != "cpu" else "device"


def _evident_format(input: Tensor) -> Constant | None:
    """The memory format that a tensor is in, if its strides leave no doubt."""
    if input.ndim not in CHANNELS_LAST:
        return CONTIGUOUS if input.is_contiguous() else None
    for memory_format in (CONTIGUOUS, CHANNELS_LAST[input.ndim]):
        strides = copied_strides(input, memory_format) or ()
        if min(input.shape) > 1 and same_strides(input.shape, input.strides, strides):
            return memory_format
    return None


def _shorthand(name: str, dtype: DType) -> Callable[..., Tensor]:
    @models(f"Tensor.{name}", op=name)
    def shorthand(input: Tensor, *, memory_format: Constant = PRESERVE) -> Tensor:
        return _to(input, dtype=dtype, memory_format=memory_format)

    return shorthand


shorthands = [_shorthand(name, dtype) for name, dtype in SHORTHANDS.items()]


@models("Tensor.type", op="type")
def type_(input: Tensor, dtype: DType | Constant | str, non_blocking: bool = False) -> Tensor:
    if isinstance(dtype, DType):
        return _to(input, dtype=dtype)
    return _to(input, "cpu", TENSOR_TYPES[dtype if isinstance(dtype, str) else dtype.name])


@models("Tensor.type_as", template=True)
def type_as(input: Tensor, other: Tensor) -> Tensor:
    return to(input, other)


@models("Tensor.cpu")
def cpu(input: Tensor, *, memory_format: Constant = PRESERVE) -> Tensor:
    return _to(input, "cpu", memory_format=memory_format)


@models("Tensor.cuda")
def cuda(
    input: Tensor,
    device: Device | None = None,
    non_blocking: bool = False,
    *,
    memory_format: Constant = PRESERVE,
) -> Tensor:
    return _to(input, "cuda", memory_format=memory_format)
