"""A registry: the operations and known divergences in use."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from types import MappingProxyType
from typing import TYPE_CHECKING

from torchconform.reference.core.semantics import Models, built_in_models, spelling_of
from torchconform.spec.operation import Operation

if TYPE_CHECKING:  # a divergence looks at the bench, which holds the registry
    from torchconform.spec.divergence import Divergence

OWN = "own"  # the family of users' own operations


@dataclass(frozen=True, eq=False)
class Registry:
    families: Mapping[str, tuple[Operation, ...]]
    divergences: tuple["Divergence", ...]

    def adding(self, operation: Operation) -> "Registry":
        """Another registry, with a user's operation in place of ours of its name or function."""
        same = (built_in_models().get(spelling_of(function)) for function in operation.own)
        displaced = {operation.name, *(model.op for model in same if model)}
        families = {
            name: tuple(each for each in members if each.own or each.name not in displaced)
            for name, members in self.families.items()
        }
        families[OWN] = (*families.get(OWN, ()), operation)
        return Registry(MappingProxyType(families), self.divergences)

    def reproduced_by(self, operation: Operation) -> list["Divergence"]:
        """The divergences whose reproducers call it."""
        return [] if operation.own else [d for d in self.divergences if d.op == operation.name]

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
        ours = {name for name, operation in self.operations.items() if not operation.own}
        kept = {name: model for name, model in built_in_models().items() if model.op in ours}
        return MappingProxyType({**kept, **self.own})
