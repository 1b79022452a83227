"""Builds the registry from `rules/`, `known/` and the modules in which users declare operations."""

from collections.abc import Sequence
from functools import cache
from types import MappingProxyType

from torchconform.base.errors import UserError
from torchconform.custom.declaration import Declaration
from torchconform.custom.loading import declarations_in
from torchconform.custom.operations import operation_of
from torchconform.reference.core.semantics import built_in_models, modules_in, spelling_of
from torchconform.spec.registry import OWN, Registry

_IN_ANY_CASE = ("backward", "clone")  # so that no user's operation can take their place


@cache
def built_in() -> Registry:
    rules, known = modules_in("torchconform.rules"), modules_in("torchconform.known")
    return Registry(
        MappingProxyType({name: tuple(module.OPERATIONS) for name, module in rules}),
        tuple(each for _, module in known for each in module.DIVERGENCES),
    )


def load(modules: Sequence[str]) -> Registry:
    """The built-in registry with the operations of these modules. Each list is built once."""
    return _loaded(tuple(modules))


@cache
def _loaded(modules: tuple[str, ...]) -> Registry:
    registry, added = built_in(), set()
    for declared in (each for module in modules for each in declarations_in(module)):
        # Two modules may both import a third, whose operations still count once.
        if (key := (declared.place, declared.name, declared.function)) not in added:
            _check_is_new(declared, registry)
            registry = registry.adding(operation_of(declared))
            added.add(key)
    return registry


def _check_is_new(declared: Declaration, registry: Registry) -> None:
    name, function = declared.name, declared.function
    own = {each.name for each in registry.families.get(OWN, ())}
    if name in own or name in _IN_ANY_CASE:
        raise UserError(f"{declared.place}: the name {name} is taken; rename the model")
    ours = built_in_models().get(spelling_of(function))
    if taken := registry.own.get(function) or (ours if ours and ours.op in _IN_ANY_CASE else None):
        raise UserError(f"{declared.place}: {function} has a model already: {taken.op}")
