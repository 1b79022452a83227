"""The contexts that operations are checked in. Each gives them a rule, such as `add.vmap`."""

from collections.abc import Callable
from dataclasses import dataclass

from torchconform.reference.core.case import Case
from torchconform.strategies.core.contexts import ContextGenerator


@dataclass(frozen=True)
class ContextRule:
    name: str  # as the model's `Context` has it
    statement: str
    docs: str  # a page of torch's docs
    generator: type[ContextGenerator]
    #: Whether an operation has the rule, given its example and whether it has a gradient.
    covers: Callable[[Case, bool], bool]
    share: float  # of an operation's budget, on top of it


CONTEXTS: list[ContextRule] = []
