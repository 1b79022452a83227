"""Reads and overwrites tensors without autograd's noticing, and remembers things about them."""

from __future__ import annotations

import ctypes
import functools
import weakref
from typing import Any, NamedTuple

import torch
from torch import Tensor

from torchconform.worker.recorder.values import dtype_name

_PLAIN = (Tensor, torch.nn.Parameter)
_MAX_DEPTH = 8
_MOST_DENSE = 2**24  # elements of a sparse tensor


class Outline(NamedTuple):
    dtype: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    requires_grad: bool
    size: int  # of the values that follow on the tape, in bytes


def found_in(value: Any, found: list[Tensor], depth: int = _MAX_DEPTH) -> list[Tensor]:
    """Adds the tensors within nested containers."""
    for item in value.values() if isinstance(value, dict) else value:
        if isinstance(item, Tensor):
            found.append(item)
        elif depth and isinstance(item, (tuple, list, dict)):
            found_in(item, found, depth - 1)
    return found


def memory_of(tensor: Tensor) -> int:
    """The address of its storage; 0 if it has no values that are plain to read."""
    kind: Any = type(tensor)
    if kind not in _PLAIN and kind.__torch_dispatch__ is not Tensor.__torch_dispatch__:
        return 0
    try:
        return 0 if tensor.is_nested or tensor.is_quantized else tensor.untyped_storage().data_ptr()
    except RuntimeError:  # sparse, or inside vmap
        return 0


def owners_of(results: list[Tensor], inputs: list[Tensor]) -> list[int]:
    """For each result, the position of the input whose memory it shares, or -1."""
    if not results:
        return []
    positions = {memory_of(inputs[k]): k for k in reversed(range(len(inputs)))}
    positions[0] = -1
    return [positions.get(memory_of(tensor), -1) for tensor in results]


def in_plain_form(tensor: Tensor) -> Tensor | None:
    """The tensor that holds its values, or else a dense one that tells them, or else None."""
    if memory_of(tensor):
        return tensor
    if type(tensor) not in _PLAIN:
        local = getattr(tensor, "_local_tensor", None)  # of a DTensor
        return local if local is not None and memory_of(local) else None
    if tensor.is_meta:
        return None
    if tensor.is_quantized:
        return tensor.dequantize()
    if tensor.is_nested:
        return torch.cat([part.flatten() for part in tensor.detach().unbind()])
    if tensor.layout is not torch.strided:
        return tensor.detach().to_dense() if tensor.numel() <= _MOST_DENSE else None
    return None if tensor.numel() else tensor


def outline(tensor: Tensor, with_values: bool) -> tuple[Any, ...]:
    """The fields of an `Outline`, which `marshal` would not take."""
    size = tensor.numel() * tensor.element_size() if with_values else 0
    return name_of(tensor.dtype), tuple(tensor.shape), tensor.stride(), tensor.requires_grad, size


@functools.cache
def precision_of(dtype: torch.dtype) -> float:
    return torch.finfo(dtype).eps if dtype.is_floating_point or dtype.is_complex else 0.0


name_of = functools.cache(dtype_name)


def is_dense(tensor: Tensor) -> bool:
    return tensor.is_cpu and tensor.is_contiguous() and not (tensor.is_conj() or tensor.is_neg())


def dense(tensor: Tensor) -> Tensor:
    """Its elements in order, in the host's memory."""
    if is_dense(tensor):
        return tensor
    return tensor.detach().resolve_conj().resolve_neg().contiguous().cpu()


def overwrite(tensor: Tensor, values: Tensor) -> None:
    """Version counters stay as they are, and so saved tensors stay valid."""
    if is_dense(tensor):
        ctypes.memmove(tensor.data_ptr(), values.data_ptr(), values.numel() * values.element_size())
        return
    with torch.inference_mode(tensor.is_inference()):
        target = tensor.data
        for dim, stride in enumerate(tensor.stride()):
            if not stride:  # expanded
                target, values = target.narrow(dim, 0, 1), values.narrow(dim, 0, 1)
        target.copy_(values)


def rebind(tensor: Tensor, values: Tensor) -> None:
    """For a tensor whose memory is another's: a view's, an ndarray's or a mapped file's."""
    with torch.inference_mode(tensor.is_inference()):
        tensor.data = values.to(tensor.device, copy=True)


def version_of(tensor: Tensor) -> int:
    return 0 if tensor.is_inference() else tensor._version


class _Entry(weakref.ref):  # type: ignore[type-arg]
    __slots__ = ("key", "value")
    key: int
    value: Any


class Notes:
    """A value for each of some tensors, for as long as they live."""

    def __init__(self) -> None:
        entries: dict[int, _Entry] = {}
        self._entries, self._forget = entries, lambda entry: entries.pop(entry.key, None)

    def get(self, tensor: Tensor | None) -> Any:
        entry = self._entries.get(id(tensor))
        return None if entry is None else entry.value

    def set(self, tensor: Tensor, value: Any) -> None:
        entry = _Entry(tensor, self._forget)
        entry.key, entry.value = id(tensor), value
        self._entries[entry.key] = entry

    def pop(self, tensor: Tensor) -> None:
        self._entries.pop(id(tensor), None)
