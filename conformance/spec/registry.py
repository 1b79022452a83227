"""A registry: the operations and known divergences in use."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from types import MappingProxyType
from typing import TYPE_CHECKING

from torchconform.reference.core.semantics import Models, built_in_models
from torchconform.spec.operation import Operation

if TYPE_CHECKING:  # a divergence looks at the bench, which holds the registry
    from torchconform.spec.divergence import Divergence

OWN = "own"  # the family of users' own operations


@dataclass(frozen=True, eq=False)
class Registry:
    families: Mapping[str, tuple[Operation, ...]]
    divergences: tuple["Divergence", ...]

    def adding(self, operation: Operation) -> "Registry":
        """Another registry, which has this operation of a user's too."""
        families = {**self.families, OWN: (*self.families.get(OWN, ()), operation)}
        return Registry(MappingProxyType(families), self.divergences)

    @cached_property
    def operations(self) -> Mapping[str, Operation]:
        members = (operation for family in self.families.values() for operation in family)
        return MappingProxyType({operation.name: operation for operation in members})

    @cached_property
    def own(self) -> Models:
        """The models of users' own operations."""
        pairs = (pair for each in self.families.get(OWN, ()) for pair in each.own.items())
        return MappingProxyType(dict(pairs))

    @cached_property
    def models(self) -> Models:
        return MappingProxyType({**built_in_models(), **self.own})
