"""One way in which torch departed from the model."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from torchconform.reference.core.dtypes import Array
from torchconform.reference.core.tensor import Tensor

#: The symptom of a finding.
Kind = Literal[
    "wrong-value",
    "wrong-shape",
    "wrong-dtype",
    "wrong-device",
    "wrong-strides",
    "wrong-grad",
    "wrong-requires-grad",
    "wrong-version",
    "aliasing",
    "input-changed",
    "stray-write",
    "accepts-invalid",
    "refuses-valid",
    "internal-assert",
    "crash",
    "hang",
]


@dataclass(frozen=True)
class Elements:
    """A tensor's values side by side."""

    name: str
    expected: Array
    actual: Array
    wrong: Array


@dataclass(frozen=True)
class Sides:
    """The live tensors by name, as the model has them and as torch holds them."""

    expected: dict[str, Tensor]
    actual: dict[str, Tensor]


@dataclass
class Mismatch(Exception):
    aspect: str  # the rule's id without its operation
    kind: Kind
    message: str
    #: Python that is true where torch is right. None if the step itself is the test.
    assertion: str | None = None
    setup: str | None = None  # a line that the assertion needs to run before the step
    elements: Elements | None = None
    sides: Sides | None = None  # where the fault is one of layout or sharing
    step: int = 0
    op: str = ""

    def by_symptom(self) -> list["Mismatch"]:
        """The wrong elements that are finite and those that are not, if there are both."""
        if (found := self.elements) is None:
            return []
        finite = np.isfinite(found.actual)
        parts = [replace(found, wrong=found.wrong & mask) for mask in (finite, ~finite)]
        mixed = all(part.wrong.any() for part in parts)
        return [replace(self, elements=part) for part in parts] if mixed else []
