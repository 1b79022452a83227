"""Everything that the modules of `rules/` and `known/` declare, and users' own operations."""

import importlib
import pkgutil
from collections.abc import Iterator, Sequence
from functools import cache
from types import ModuleType

from torchconform.base.errors import UserError
from torchconform.custom.declaration import Declaration
from torchconform.custom.operations import declarations_in, operation_of
from torchconform.reference.core.semantics import BY_SPELLING
from torchconform.spec.divergence import Divergence
from torchconform.spec.operation import Operation

_own: dict[tuple[str, str, str], Declaration] = {}  # by place, name and function


def _modules(package: str) -> Iterator[tuple[str, ModuleType]]:
    for found in pkgutil.iter_modules(importlib.import_module(package).__path__):
        yield found.name, importlib.import_module(f"{package}.{found.name}")


@cache
def families() -> dict[str, list[Operation]]:
    for _ in _modules("torchconform.reference"):  # a model registers its spellings on import
        pass
    return {name: module.OPERATIONS for name, module in _modules("torchconform.rules")}


@cache
def operations() -> dict[str, Operation]:
    return {operation.name: operation for family in families().values() for operation in family}


@cache
def divergences() -> list[Divergence]:
    return [each for _, module in _modules("torchconform.known") for each in module.DIVERGENCES]


def load(modules: Sequence[str]) -> list[Declaration]:
    """Add the operations of users' own modules, and give them. A second call adds nothing."""
    return list(dict.fromkeys(each for module in modules for each in _loaded(module)))


@cache
def _loaded(module: str) -> list[Declaration]:
    return [_added(each) for each in declarations_in(module)]


def _added(declared: Declaration) -> Declaration:
    """Two modules may both import a third, whose operations still count once."""
    name, key = declared.name, (declared.place, declared.name, declared.function)
    if key not in _own:
        built_in = operations().keys() - {each.name for each in _own.values()}
        spellings = [spelling for spelling, model in BY_SPELLING.items() if model.op in built_in]
        if name in operations() or any(each.endswith(f".{name}") for each in spellings):
            raise UserError(f"{declared.place}: the name {name} is taken; rename the model")
        operations()[name] = operation_of(declared)
        families().setdefault("own", []).append(operations()[name])
        _own[key] = declared
    return _own[key]
