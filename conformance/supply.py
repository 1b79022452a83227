"""The enumerated and generated cases of an operation, in the order that the seed fixes."""

from collections.abc import Iterator
from math import ceil
from typing import NamedTuple

from torchconform.batches import BATCH, explore, seed_of
from torchconform.check import PROFILES
from torchconform.operation import Operation
from torchconform.reference.core.case import Case
from torchconform.reports.results import Selection
from torchconform.strategies.core.choices import Decisions
from torchconform.strategies.core.forms import VARIANTS


class Supplied(NamedTuple):
    case: Case
    decisions: Decisions | None = None  # behind it, if it was drawn
    scope: int = 0  # the largest rank and size, if it was enumerated


def supply(operation: Operation, selection: Selection, share: float = 1.0) -> Iterator[Supplied]:
    """`share` is the part of the profile's budget to spend."""
    if (generator := operation.generator) is None:
        return
    budget = PROFILES[selection.profile] * selection.scale * operation.effort * share
    scope, enumerated = generator.enumerated(int(budget / 2))
    yield from (Supplied(case, scope=scope) for case in enumerated)
    examples = ceil(budget / VARIANTS)
    for start in range(0, examples, BATCH):
        seed = seed_of(selection.seed, operation.name, start)
        batch: list[tuple[Case, Decisions]] = []
        explore(generator.examples(), seed, min(BATCH, examples - start), batch.extend)
        yield from (Supplied(*each) for each in batch)
