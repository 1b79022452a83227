"""Between tensors, Python numbers and ndarrays; and the names of devices."""

import re
from dataclasses import replace
from math import isfinite
from typing import Any

from torchconform.reference.casting import place_of
from torchconform.reference.core import dtypes
from torchconform.reference.core.case import DEVICE, Constant
from torchconform.reference.core.dtypes import Number
from torchconform.reference.core.outcomes import may_refuse_if, require, terms, unspecified_if
from torchconform.reference.core.semantics import models
from torchconform.reference.core.tensor import Tensor, Version, new

DEVICE_TYPES = ("cpu", "cuda", "meta", "mps", "xpu")


@models("Tensor.item", differentiable=False)
def item(input: Tensor) -> Number:
    require(input.numel() == 1, "rejects-several")
    number: Number = input.values.item()
    return number


@models("builtins.float", op="item", differentiable=False)
def as_float(input: Tensor) -> float:
    return float(_real_item(input))


@models("builtins.int", op="item", differentiable=False)
def as_int(input: Tensor) -> int:
    number = _real_item(input)
    require(isfinite(number), "rejects-non-finite")
    return int(number)


@models("builtins.bool", op="item", differentiable=False)
def as_bool(input: Tensor) -> bool:
    return bool(item(input))


@models("builtins.complex", op="item", differentiable=False)
def as_complex(input: Tensor) -> complex:
    return complex(item(input))


def _real_item(input: Tensor) -> float:
    number = item(input)
    unspecified_if(input.dtype.is_complex, "a complex number as a real one")
    return number.real


@models("Tensor.tolist", differentiable=False)
def tolist(input: Tensor) -> Any:
    return input.values.tolist()


@models("Tensor.numpy", differentiable=False)
def numpy(input: Tensor, *, force: bool = False) -> Tensor:
    shareable = input.place == place_of("cpu") and not (input.conj or input.neg)
    require(input.dtype is not dtypes.bfloat16, "rejects-bfloat16")
    require(force or not input.requires_grad, "rejects-grad")
    require(force or shareable, "rejects-unshareable")
    array = input.detached() if shareable else new(input.values, input.dtype)
    return replace(array, place="numpy", version=Version())


@models("torch.from_numpy", differentiable=False)
def from_numpy(input: Any) -> Tensor:
    require(isinstance(input, Tensor) and input.place == "numpy", "rejects-non-array")
    backward = [size for size, stride in zip(input.shape, input.strides) if stride < 0]
    require(max(backward, default=0) < 2 or not input.numel(), "rejects-negative-stride")
    may_refuse_if(backward)
    tensor: Tensor = input.detached()
    return replace(tensor, place=place_of("cpu"), version=Version())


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
