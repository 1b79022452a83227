"""Arguments as the workload format spells them, and cheap keys that tell whether they are new."""

from __future__ import annotations

import contextlib
import math
import numbers
import sys
import weakref
from collections.abc import Hashable, Iterable
from itertools import islice
from typing import Any, NamedTuple

import torch
from torch import Tensor, strided

MAX_ITEMS = 32
MAX_DEPTH = 6
MAX_TEXT = 200

Json = dict[str, Any]

_CONSTANTS = (torch.dtype, torch.layout, torch.memory_format, torch.qscheme, type(...))
_PLAIN = frozenset({type(None), bool, int, str, torch.device, *_CONSTANTS})


class Encoded(NamedTuple):
    """A value that is spelled already, with its keys."""

    json: Json
    exact: Hashable
    pattern: Hashable


# How each living object of torch's classes was made, by its id: the object itself stays untouched.
recipes: dict[int, Encoded] = {}


def remember(instance: object, name: str, args: Any, kwargs: dict[str, Any]) -> None:
    json = {"is": "instance", "name": name, **encode_arguments(args, kwargs)}
    recipes[id(instance)] = Encoded(json, hash((name, key((args, kwargs), True))), name)
    weakref.finalize(instance, recipes.pop, id(instance), None)


def key(value: Any, exact: bool, depth: int = MAX_DEPTH) -> Hashable:
    """Equal for the same argument or, if not `exact`, for one with other numbers and sizes."""
    kind: Any = type(value)
    if isinstance(value, Tensor):
        if value.layout is not strided or value.is_nested:
            return kind, value.layout
        shape = value.shape
        if exact:
            return value.dtype, value.requires_grad, value.is_cpu, shape, value.stride()
        layout = len(shape), 0 in shape, value.is_contiguous()
        return value.dtype, value.requires_grad, value.is_cpu, layout
    if kind is float or (kind is int and not exact):
        if value != value or abs(value) == math.inf:
            return repr(value)
        return kind, value if exact else (value > 0) - (value < 0)
    if kind in _PLAIN:
        return kind if kind is str and not exact else (kind, value)
    if kind is Encoded:
        return value.exact if exact else value.pattern
    if depth and isinstance(value, (tuple, list, dict, slice)):
        keys = [key(item, exact, depth - 1) for item in _items(value)]
        return kind, tuple(keys) if exact or kind is not list else frozenset(keys)
    if recipe := recipes.get(id(value)):
        return key(recipe, exact), vars(value).get("training")
    if kind.__module__ == "numpy" and hasattr(value, "dtype"):
        return kind, value.dtype, (value.shape or str(value)) if exact else value.ndim
    return (kind, value) if kind is type or (kind is complex and exact) else kind


def _items(container: Any) -> Iterable[Any]:
    if isinstance(container, slice):
        return container.start, container.stop, container.step
    return islice(container.items() if isinstance(container, dict) else container, MAX_ITEMS)


def encode_arguments(args: Any, kwargs: dict[str, Any]) -> Json:
    return {
        "args": [encode(value) for value in args],
        "kwargs": {name: encode(value) for name, value in kwargs.items()},
    }


def encode(value: Any, depth: int = MAX_DEPTH) -> Any:
    kind = type(value)
    if value is None or kind in (bool, int):
        return value
    if kind is Encoded:
        return value.json
    if kind is str and len(value) <= MAX_TEXT:
        return value.encode(errors="replace").decode()
    if kind is float:
        return value if math.isfinite(value) else {"is": "float", "value": repr(value)}
    if kind is complex:
        return {"is": "complex", "real": encode(value.real), "imag": encode(value.imag)}
    if kind in _CONSTANTS:
        return {"is": "constant", "name": str(value)}
    if kind is type and value in (bool, int, float, complex):
        return {"is": "constant", "name": value.__name__}
    if kind is torch.device:
        return {"is": "device", "type": value.type}
    if kind is torch.Generator:
        return {"is": "instance", "name": "torch.Generator", "args": [value.device.type]}
    if isinstance(value, Tensor) and _is_dense(value):
        return _tensor(value)
    if depth and isinstance(value, (tuple, list, dict, slice)):
        return _container(value, depth - 1)
    if id(value) in recipes:
        return {**recipes[id(value)].json, **_module_state(value)}
    return _numpy(value) or _opaque(value)


def as_data(value: Any) -> Any:
    """Numbers in nested lists, reduced to their shape and types. Anything else is left alone."""
    shape: list[int] = []
    level = [value]
    while level and len(shape) < 64 and all(isinstance(x, (list, tuple, range)) for x in level):
        if len({len(row) for row in level}) > 1:
            return Encoded(_opaque(value), "ragged", "ragged")
        shape.append(len(level[0]))
        level = [item for row in level for item in row]
    names = {_number_type(kind) for kind in set(map(type, level))}
    if "" in names:
        return value
    json = {"is": "data", "shape": shape, "elements": sorted(names)}
    if level and all("int" in name or "bool" in name for name in names):
        json["range"] = [int(min(level)), int(max(level))]
    return Encoded(json, (*shape, *sorted(names)), (len(shape), not level, *sorted(names)))


def _number_type(kind: type) -> str:
    if kind.__module__ == "numpy" and (issubclass(kind, numbers.Number) or "bool" in kind.__name__):
        return f"numpy.{sys.modules['numpy'].dtype(kind).name}"
    return next((t.__name__ for t in (bool, int, float, complex) if issubclass(kind, t)), "")


def _container(value: Any, depth: int) -> Json:
    if isinstance(value, (list, tuple)) and len(value) > MAX_ITEMS:
        data = as_data(value)
        if data is not value:
            return data.json
    if isinstance(value, dict):
        pairs = [[encode(name, depth), encode(item, depth)] for name, item in _items(value)]
        return {"is": "dict", "items": pairs}
    items = [encode(item, depth) for item in _items(value)]
    if isinstance(value, slice):
        return {"is": "slice", **dict(zip(("start", "stop", "step"), items))}
    return {"is": "list" if isinstance(value, list) else "tuple", "items": items}


def _is_dense(tensor: Tensor) -> bool:
    return tensor.layout is strided and not tensor.is_nested and not tensor.is_quantized


def _tensor(tensor: Tensor) -> Json:
    return {
        "is": "tensor",
        "dtype": dtype_name(tensor.dtype),
        "shape": [int(size) for size in tensor.shape],
        "strides": [int(stride) for stride in tensor.stride()],
        "device": tensor.device.type,
        "requires_grad": tensor.requires_grad,
        "leaf": tensor.is_leaf,
        "parameter": isinstance(tensor, torch.nn.Parameter),
        "range": _range(tensor),
    }


def _range(tensor: Tensor) -> list[int] | None:
    if tensor.is_floating_point() or tensor.is_complex() or not tensor.numel():
        return None
    if tensor.is_cuda and torch.cuda.is_current_stream_capturing():
        return None
    try:
        with torch._C._DisableTorchDispatch():
            return [int(tensor.min()), int(tensor.max())]
    except RuntimeError:  # it has no values (meta, fake, inside vmap), or its dtype has no `min`
        return None


def _numpy(value: Any) -> Json | None:
    if type(value).__module__ != "numpy" or not hasattr(value, "dtype"):
        return None
    if value.dtype.kind not in "biufc":
        return None
    if _number_type(type(value)):
        return {"is": "scalar", "dtype": value.dtype.name, "value": encode(value.item())}
    json = {"is": "array", "dtype": value.dtype.name, "shape": value.shape}
    if value.dtype.kind in "biu" and value.size:
        json["range"] = [int(value.min()), int(value.max())]
    return json


def _module_state(module: Any) -> Json:
    if not isinstance(module, torch.nn.Module):
        return {}
    state: Json = {"training": module.training}
    if (first := next(module.parameters(), None)) is not None:
        state.update(dtype=dtype_name(first.dtype), device=first.device.type)
    return state


def _opaque(value: Any) -> Json:
    kind = type(value)
    json: Json = {"is": "opaque", "type": f"{kind.__module__}.{kind.__qualname__}"}
    data = torch.utils.data
    if data.Dataset in kind.__mro__ and data.IterableDataset not in kind.__mro__:
        with contextlib.suppress(Exception):  # the program's own `__len__`, if it has one
            json["length"] = len(value)
    return json


def dtype_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")
