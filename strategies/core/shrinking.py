"""Shrinks the decisions behind one failing case.

Hypothesis would shrink a whole example, whose variants share their draws and hold each other back.
"""

import time
from collections.abc import Callable, Hashable, Iterator

from torchconform.strategies.core.choices import Decisions


def shrink(
    start: Decisions, retry: Callable[[Decisions], Decisions | None], seconds: float
) -> None:
    """`retry` gives the decisions that were really taken, if their case still fails."""
    best, deadline = start, time.monotonic() + seconds
    improved = True
    while improved:
        improved = False
        for kind in list(best):
            for candidate in _simpler(best, kind):
                if time.monotonic() > deadline:
                    return
                if (taken := retry(candidate)) is not None and _weight(taken) < _weight(best):
                    best, improved = taken, True
                    break


def _weight(decisions: Decisions) -> tuple[int, int]:
    options = [option for row in decisions.values() for option in row]
    return sum(map(bool, options)), sum(options)


def _simpler(decisions: Decisions, kind: Hashable) -> Iterator[Decisions]:
    row = decisions.get(kind, [])
    if sum(map(bool, row)) > 1:
        yield {**decisions, kind: []}
    for position, option in enumerate(row):
        for smaller in sorted({0, option // 2, option - 1} - {-1, option}):
            yield {**decisions, kind: [*row[:position], smaller, *row[position + 1 :]]}
