"""A context: something that a step runs under, such as vmap. One serves all operations."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from functools import cache
from typing import TYPE_CHECKING, Any, ClassVar

from torchconform.reference.core.semantics import modules_in

if TYPE_CHECKING:
    from torchconform.reference.core.case import Step
    from torchconform.reference.core.program import Program


@dataclass(frozen=True, eq=False)
class Context(ABC):
    """Its fields are plain data, like a step's arguments. Their tensors are inputs of the case.

    A subclass stands at the top level of a family. Fixed cases spell it `with Vmap([x], [0]):`.
    """

    name: ClassVar[str]  # of the rule that it gives an operation: "vmap"
    differentiates: ClassVar[bool] = False  # whether the step gives a derivative of its result
    stacks: ClassVar[bool] = False  # whether it gives the results of samples, along dim 0

    @property
    def arguments(self) -> tuple[Any, ...]:
        return tuple(getattr(self, each.name) for each in fields(self))

    @property
    def region(self) -> str:
        """Python for a context manager, which steps in a row that have the same one share."""
        return ""

    def operands(self, step: "Step", arguments: Any) -> Any:
        """The model's `(args, kwargs)` as they reach the kernel, for a known divergence to see."""
        return arguments

    @abstractmethod
    def source(
        self, step: "Step", result: str, lines: list[str], text: Callable[[Any], str]
    ) -> list[str]:
        """The step's plain `lines`, put in the context. `text` gives Python for a value."""

    @abstractmethod
    def run(self, program: "Program", step: "Step") -> Any:
        """The model of the step in the context. `program.apply` is that of the plain call."""

    def plain(self, step: "Step", sample: int) -> "Step":
        """The call that the step stands for, as a known divergence is to see it."""
        return step


@cache
def built_in_contexts() -> Mapping[str, type[Context]]:
    """By the names of their classes."""
    families = (family for _, family in modules_in("torchconform.reference"))
    classes = (x for family in families for x in vars(family).values() if isinstance(x, type))
    return {x.__name__: x for x in classes if issubclass(x, Context) and hasattr(x, "name")}
