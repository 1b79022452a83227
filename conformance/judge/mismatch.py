"""One way in which torch departed from the model."""

from dataclasses import dataclass

from torchconform.reference.core.dtypes import Array


@dataclass(frozen=True)
class Elements:
    """A tensor's values side by side."""

    name: str
    expected: Array
    actual: Array
    wrong: Array


@dataclass
class Mismatch(Exception):
    aspect: str  # the rule's id without its operation
    kind: str
    message: str
    #: Python that is true where torch is right. None if the step itself is the test.
    assertion: str | None = None
    setup: str | None = None  # a line that the assertion needs to run before the step
    elements: Elements | None = None
    step: int = 0
    op: str = ""
