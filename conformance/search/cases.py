"""The enumerated and generated cases of an operation, in the order that the seed fixes."""

from collections.abc import Iterator
from dataclasses import replace
from math import ceil
from typing import NamedTuple

from torchconform.reference.core.case import Case
from torchconform.reports.results import Selection
from torchconform.search.generation import BATCH, explore, seed_of
from torchconform.search.programs import programs
from torchconform.spec.operation import Operation
from torchconform.spec.profiles import PROFILES
from torchconform.strategies.core.choices import STRUCTURES, VARIANTS, Decisions
from torchconform.strategies.core.forms import Generator


class Generated(NamedTuple):
    case: Case
    decisions: Decisions | None = None  # behind it, if it was drawn
    scope: int = 0  # the largest rank and size, if it was enumerated
    progress: float = 0.0  # through the generated cases, from 0 to 1


def generator_of(operation: Operation, selection: Selection, context: str = "") -> Generator | None:
    generator = (
        operation.generator_in(context) if context in operation.contexts else operation.generator
    )
    thorough = PROFILES[selection.profile].thorough
    return generator and replace(generator, second_derivatives=thorough)


def cases_for(
    operation: Operation, selection: Selection, share: float = 1.0
) -> Iterator[Generated]:
    """Those outside any context. `share` is the part of the profile's budget to spend."""
    if (generator := generator_of(operation, selection)) is None:
        return
    budget = _budget(operation, selection) * share
    if selection.mode != "eager":
        yield from map(Generated, programs(operation, selection, budget))
        return
    scope, enumerated = generator.enumerated(int(budget / 2))
    yield from (Generated(case, scope=scope) for case in enumerated)
    yield from _drawn(generator, budget, selection.seed, operation.name)


def cases_in(
    context: str, operation: Operation, selection: Selection, share: float = 1.0
) -> Iterator[Generated]:
    """They come on top of the others, from a seed of their own, and run on the usual threads."""
    generator = generator_of(operation, selection, context)
    assert generator is not None
    share *= operation.contexts[context].share_for(operation.name)
    budget = _budget(operation, selection) * share
    drawn = _drawn(generator, budget, selection.seed, operation.name, context)
    return (Generated(each.case, each.decisions) for each in drawn if each.case.context)


def _budget(operation: Operation, selection: Selection) -> float:
    return PROFILES[selection.profile].cases * selection.scale * operation.effort


def _drawn(generator: Generator, budget: float, *seeded_by: object) -> Iterator[Generated]:
    count, per_example = ceil(budget / VARIANTS) * VARIANTS, STRUCTURES * VARIANTS
    for start in range(0, count, BATCH):
        wanted = min(BATCH, count - start)
        batch: list[tuple[Case, Decisions]] = []
        seed = seed_of(*seeded_by, start)
        # Hypothesis starts with all zeros, which make one simplest structure several times over.
        explore(generator.examples(), seed, ceil(wanted / per_example) + 1, batch.extend)
        batch[:] = batch[per_example - VARIANTS :][:wanted]
        batch.reverse()  # so that each case's storages are freed once it is judged
        for k in range(len(batch)):
            yield Generated(*batch.pop(), progress=(start + k) / count)
