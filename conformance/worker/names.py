"""Lists public names with their parameters. Reproducers quote `resolve` and `parameters`."""

from __future__ import annotations

import enum
import importlib
import inspect
import warnings
from typing import Any


def resolve(path: str) -> Any:
    """What a dotted name stands for, importing submodules as needed."""
    owner, _, name = path.rpartition(".")
    if owner and hasattr(parent := resolve(owner), name):
        return getattr(parent, name)
    return importlib.import_module(path)


def parameters(thing: Any) -> dict[str, str] | None:
    """The default of each keyword: "required", its text, or "" if that would not repeat."""

    def text(value: Any) -> str:
        if value is inspect.Parameter.empty:
            return "required"
        if isinstance(value, enum.Enum) or type(value).__name__ in ("dtype", "memory_format"):
            return str(value)
        if isinstance(value, (tuple, list)):
            items = [text(item) for item in value]
            return f"({', '.join(items)})" if all(items) else ""
        if isinstance(value, float) and value.is_integer():
            return repr(int(value))
        return repr(value) if value is None or isinstance(value, (int, float, str)) else ""

    try:
        declared = inspect.signature(thing).parameters.values()
    except (TypeError, ValueError):  # not callable, or written in C++
        return None
    return {
        "**" if each.kind == each.VAR_KEYWORD else each.name: text(each.default)
        for each in declared
        if each.kind not in (each.POSITIONAL_ONLY, each.VAR_POSITIONAL)
    }


def public(namespace: str) -> list[str]:
    """The dotted names that a module or class offers as its own, itself first; none if absent."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            owner = resolve(namespace)
        except ImportError:
            return []
        names = sorted({*dir(owner), *getattr(owner, "__all__", ())})
        own = [name for name in names if not name.startswith("_") and _is_own(owner, name)]
    return [namespace, *(f"{namespace}.{name}" for name in own)]


def look_up(paths: list[str]) -> dict[str, dict[str, str] | None]:
    """The parameters of those that exist."""
    found = {}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for path in paths:
            try:
                found[path] = parameters(resolve(path))
            except ImportError:
                continue
    return found


def _is_own(owner: Any, name: str) -> bool:
    if inspect.isclass(owner) or name in vars(type(owner)):  # the latter as in cudnn.benchmark
        return True
    thing = getattr(owner, name, None)
    if inspect.ismodule(thing):  # the documented ones are namespaces themselves
        return False
    home = f"{getattr(thing, '__module__', '')}."
    if name in getattr(owner, "__all__", ()):
        return home.startswith("torch.") or not callable(thing)
    if hasattr(owner, "__all__") and name not in getattr(thing, "__name__", name):
        return False  # a variable left over from a loop
    if inspect.isbuiltin(thing):
        return home.startswith("torch.")
    return home.startswith(f"{owner.__name__}.")
