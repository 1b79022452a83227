"""Draws an operation's cases in a context."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields, replace
from typing import Self

from torchconform.reference.core.case import Case, Step
from torchconform.reference.core.semantics import is_in_place
from torchconform.strategies.core.draw import Draw
from torchconform.strategies.core.forms import Generator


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
            made = Case.of(replace(made, function=function))
        return self.entered(made, draw)
