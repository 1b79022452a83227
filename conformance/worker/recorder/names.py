"""The public names of the functions that torch hands to a `TorchFunctionMode`."""

from __future__ import annotations

import functools
import inspect
import sys
from typing import Any

import torch

# A function with several names gets the first.
_NAMESPACES = ("", ".nn.functional", ".linalg", ".fft", ".special", ".sparse", ".autograd")


class Names(dict[Any, "tuple[str, str] | None"]):
    """From a function to its name and form, or to None if it has no name in torch."""

    def __init__(self) -> None:
        for suffix in _NAMESPACES:
            self._add("torch" + suffix, "function", vars(sys.modules["torch" + suffix]))
        for base in torch.Tensor.__mro__[:-1]:
            self._add("torch.Tensor", "method", vars(base))

    def _add(self, prefix: str, form: str, members: Any) -> None:
        routines = [(name, item) for name, item in members.items() if inspect.isroutine(item)]
        # Of aliases, the one that the function calls itself comes first, and private ones last.
        routines.sort(key=lambda pair: (is_private(pair[0]), pair[0] != _own_name(pair[1])))
        for name, routine in routines:
            self.setdefault(routine, (f"{prefix}.{name}", form))

    def __missing__(self, function: Any) -> tuple[str, str] | None:
        found = None
        if _own_name(function) in ("__get__", "__set__"):
            descriptor = function.__self__
            attribute = _own_name(getattr(descriptor, "fget", descriptor))
            found = f"torch.Tensor.{attribute}", _own_name(function).strip("_")
        elif isinstance(function, (torch._ops.OpOverload, torch._ops.OpOverloadPacket)):
            found = f"torch.ops.{function}", "function"
        self[function] = found
        return found


@functools.cache
def is_private(name: str) -> bool:
    return any(part.startswith("_") and not part.endswith("__") for part in name.split("."))


def without_defaults(function: Any, kwargs: dict[str, Any]) -> dict[str, Any]:
    """Torch's Python functions pass every default on to a mode, as if the caller had given it."""
    if not inspect.isfunction(function):
        return kwargs
    if dispatch := torch._jit_internal.boolean_dispatched.get(function):  # as `max_pool2d` is
        function = dispatch["if_false"]
    parameters = inspect.signature(function, follow_wrapped=False).parameters
    defaults = {name: parameter.default for name, parameter in parameters.items()}
    return {
        name: value
        for name, value in kwargs.items()
        if name not in defaults
        or type(value) is not type(defaults[name])
        or value != defaults[name]
    }


def _own_name(function: Any) -> str:
    return getattr(function, "__name__", "")
