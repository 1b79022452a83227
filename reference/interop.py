"""Tensors to and from Python, NumPy and DLPack, in the same memory wherever that can be."""

from dataclasses import replace
from math import isfinite
from typing import Any

from torchconform.reference.casting import Device, place_of, to
from torchconform.reference.core.case import leaves
from torchconform.reference.core.dtypes import DType, Number
from torchconform.reference.core.outcomes import may_refuse_if, require, unspecified_if
from torchconform.reference.core.semantics import models
from torchconform.reference.core.tensor import Tensor, Version, new
from torchconform.reference.creation import tensor


@models("torch.as_tensor", numpy_scalars=True)
def as_tensor(data: Any, dtype: DType | None = None, device: Device | None = None) -> Tensor:
    if isinstance(data, Tensor) and data.place != "numpy":
        return to(data, device, dtype)
    if isinstance(data, Tensor) and _fits(data, dtype, device):
        return from_numpy(data)
    return _copied(data, dtype, device)


@models("torch.asarray", numpy_scalars=True)
def asarray(
    data: Any,
    *,
    dtype: DType | None = None,
    device: Device | None = None,
    copy: bool | None = None,
    requires_grad: bool | None = None,
) -> Tensor:
    tracked = isinstance(data, Tensor) and data.requires_grad
    unspecified_if(tracked and requires_grad is False, "whether the input leaves the graph too")
    shareable = isinstance(data, Tensor) and _fits(data, dtype, device) and not _runs_back(data)
    require(shareable or copy is not False, "rejects-unshareable")
    result = as_tensor(data) if shareable and not copy else _copied(data, dtype, device)
    require(result.dtype.is_inexact or not requires_grad, "rejects-integer-grad")
    may_refuse_if(tracked and not result.dtype.is_inexact)
    if tracked or not requires_grad:
        return result
    return replace(result, tracked=True)  # another tensor, so that the input keeps its own flag


@models("torch.from_dlpack torch.utils.dlpack.from_dlpack", differentiable=False)
def from_dlpack(data: Any, **options: Any) -> Tensor:
    may_refuse_if(options)  # they came with release 2.9
    device, copy = options.get("device"), options.get("copy")
    require(isinstance(data, Tensor), "rejects-non-array")
    shareable = _fits(data, None, device) and not _runs_back(data)
    require(shareable or copy is not False, "rejects-unshareable")
    # The exporter may turn down what DLPack cannot describe.
    may_refuse_if(data.requires_grad or data.conj or data.neg or min(data.strides, default=0) < 0)
    if copy or not shareable:
        return _copied(data, None, device)
    result: Tensor = replace(data.detached(), place=_place(data), version=Version())
    result.sharing_promised = not (data.conj or data.neg)
    return result


def _copied(data: Any, dtype: DType | None, device: Device | None) -> Tensor:
    listed = () if isinstance(data, Tensor) else leaves(data, Tensor)
    unspecified_if(any(each.requires_grad for each in listed), "the history of a list's tensors")
    return tensor(data, dtype=dtype, device=device)


def _place(data: Tensor) -> str:
    return place_of("cpu") if data.place == "numpy" else data.place


def _fits(data: Tensor, dtype: DType | None, device: Device | None) -> bool:
    return dtype in (None, data.dtype) and (device is None or place_of(device) == _place(data))


def _runs_back(data: Tensor) -> bool:
    """Whether an ndarray has a negative stride that counts. No tensor can have one."""
    return 0 not in data.shape and any(n > 1 and s < 0 for n, s in zip(data.shape, data.strides))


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
    require(input.dtype.is_in_numpy, "rejects-bfloat16")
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
