"""Acts when the program imports a module, before which it may want to set things up."""

from __future__ import annotations

import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec, SourceFileLoader
from types import ModuleType
from typing import Any

Action = Callable[[ModuleType], None]


def after(name: str, action: Action) -> None:
    """Once the module of this name has run, which may be now."""
    if name in sys.modules:
        action(sys.modules[name])
    else:
        after_each(name.__eq__, action)


def after_each(is_wanted: Callable[[str], bool], action: Action) -> None:
    sys.meta_path.insert(0, _Finder(is_wanted, action))


def found_behind(finder: object, name: str, path: Any, target: Any) -> ModuleSpec | None:
    """What the finders after this one make of an import."""
    others = sys.meta_path[sys.meta_path.index(finder) + 1 :]  # type: ignore[arg-type]
    able = (other for other in others if hasattr(other, "find_spec"))
    return next(filter(None, (other.find_spec(name, path, target) for other in able)), None)


class _Finder:
    def __init__(self, is_wanted: Callable[[str], bool], action: Action) -> None:
        self.is_wanted, self.action = is_wanted, action

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        spec = found_behind(self, name, path, target) if self.is_wanted(name) else None
        if spec and isinstance(spec.loader, SourceFileLoader):
            loader: Any = spec.loader
            execute = loader.exec_module

            def exec_module(module: ModuleType) -> None:
                vars(loader).pop("exec_module", None)
                execute(module)
                self.action(module)

            loader.exec_module = exec_module
        return spec
