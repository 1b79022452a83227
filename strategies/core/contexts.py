"""Draws an operation's cases in a context."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import Any, Self

from torchconform.reference.core.case import Case, Item, Step
from torchconform.reference.core.context import Context
from torchconform.reference.core.semantics import is_in_place
from torchconform.strategies.core.draw import Draw
from torchconform.strategies.core.forms import Generator, takes_out, with_out


@dataclass(frozen=True)
class ContextGenerator(Generator, ABC):
    """A case that cannot be put in the context is given as it is, and the search drops it."""

    @classmethod
    def like(cls, plain: Generator) -> Self:
        return cls(*(getattr(plain, each.name) for each in fields(Generator)))

    @abstractmethod
    def prepare(self, draw: Draw) -> None:
        """Sets the main dtype, and whatever else the strategy is to know."""

    @abstractmethod
    def entered(self, plain: Case, draw: Draw) -> Case:
        """The case in the context. The witness is the operation's example, entered."""

    def case(self, draw: Draw) -> Case:
        self.prepare(draw)
        draw.spelling = draw.varied(self.spellings)
        draw.in_place = is_in_place(draw.spelling)
        made = self.strategy(draw)
        if isinstance(made, Step):
            function = made.function or self._fitting(made, draw.spelling)
            return self.call_entered(replace(made, function=function), draw)
        return self.entered(made, draw)

    def call_entered(self, made: Step, draw: Draw) -> Case:
        """For a strategy's bare call, which unlike a finished case may get `out=` or gradients."""
        return self.entered(Case.of(made), draw)

    def perhaps_with_out(self, made: Step, draw: Draw) -> Case:
        wanted = self.out and takes_out(made.function) and draw.sometimes(0.15)
        return with_out(made, draw) if wanted else Case.of(made)


def entering(case: Case, context_of: Callable[[Step], Context | None]) -> Case:
    """The case with each of its steps in the context that is given for it."""
    renewed: dict[Step, Step] = {}

    def renamed(value: Any) -> Any:
        if isinstance(value, Item):
            return Item(renewed[value.call], value.index)
        return renewed[value] if isinstance(value, Step) else value

    for step in case.steps:
        renewed[step] = replace(step.changed(renamed), context=context_of(step))
    return Case(case.inputs, tuple(renewed.values()))
