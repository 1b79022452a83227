"""Where a strategy's decisions come from. Every decision is an index, and 0 is the simplest."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cache
from itertools import accumulate
from random import Random
from typing import TypeVar

from hypothesis import strategies as st

T = TypeVar("T")

Weights = tuple[float, ...]
#: The options taken, in a row for each kind of decision. So one that changes the strategy's path
#: does not shift the meaning of all that follow.
Decisions = dict[Hashable, list[int]]

_SLOTS = 251  # among which a decision's weights are shared out


class Choices(ABC):
    #: The largest rank and size, where shapes are enumerated.
    scope: int | None = None

    @abstractmethod
    def index(self, count: int) -> int:
        """A decision on structure, which the variants of an example share."""

    def weighted(self, weights: Weights) -> int:
        """Likewise, by weight."""
        return self.index(len(weights))

    def varied(self, weights: Weights) -> int:
        """A decision on presentation (layout, values, spelling), which each variant makes anew."""
        return 0

    def rotated(self, count: int) -> int:
        """A decision in which no two variants agree, if there are enough options."""
        return 0

    def noise(self, count: int) -> int:
        """A seed or a position: any will do."""
        return 0


class Recorded(Choices):
    """Keeps the options taken, so that they can be shrunk."""

    def __init__(self) -> None:
        self.taken: Decisions = defaultdict(list)

    @abstractmethod
    def _choose(self, kind: str, weights: Weights | int, position: int) -> int:
        """A bare count stands for so many equal weights."""

    def _decide(self, kind: str, weights: Weights | int) -> int:
        row = self.taken[kind, weights]
        row.append(self._choose(kind, weights, len(row)))
        return row[-1]

    def index(self, count: int) -> int:
        return self._decide("shared", count)

    def weighted(self, weights: Weights) -> int:
        return self._decide("shared", weights)

    def varied(self, weights: Weights) -> int:
        return self._decide("varied", weights)

    def rotated(self, count: int) -> int:
        return self._decide("rotated", count)

    def noise(self, count: int) -> int:
        return self._decide("noise", count)


class Drawn(Recorded):
    """One variant of an example. What Hypothesis drew for one, the others use for nothing.

    Hypothesis draws the structure. The presentation, which has three times as many decisions,
    follows from a seed that it drew.
    """

    def __init__(self, draw: st.DrawFn, drawn: Decisions, variant: int) -> None:
        super().__init__()
        self._draw, self._drawn, self._variant = draw, drawn, variant
        if "seed" not in drawn:  # in parts, since Hypothesis draws a wide range unevenly
            drawn["seed"] = [draw(_below(_SLOTS)) for _ in range(3)]
        self._random = Random(int.from_bytes([*drawn["seed"], variant])).random

    def _choose(self, kind: str, weights: Weights | int, position: int) -> int:
        count = weights if isinstance(weights, int) else _SLOTS
        if kind in ("varied", "noise"):
            slot = int(self._random() * count)
        else:
            row = self._drawn.setdefault((kind, weights), [])
            if position == len(row):
                row.append(self._draw(_below(count)))
            slot = row[position]
        if kind == "rotated":
            slot = (slot + self._variant * max(count // 4, 1)) % count
        return slot if isinstance(weights, int) else _table(weights)[slot]


class Replayed(Recorded):
    def __init__(self, given: Decisions) -> None:
        super().__init__()
        self._given = given

    def _choose(self, kind: str, weights: Weights | int, position: int) -> int:
        row = self._given.get((kind, weights), [])
        return row[position] if position < len(row) else 0


class Odometer(Choices):
    """Every decision on structure in turn, with the simplest presentation."""

    def __init__(self, scope: int) -> None:
        self.scope = scope
        self._wheels: list[list[int]] = []  # [index, count]
        self._position = 0

    def every(self, make: Callable[[], T]) -> Iterator[T]:
        while True:
            self._position = 0
            yield make()
            while self._wheels and self._wheels[-1][0] + 1 == self._wheels[-1][1]:
                self._wheels.pop()
            if not self._wheels:
                return
            self._wheels[-1][0] += 1

    def index(self, count: int) -> int:
        if self._position == len(self._wheels):
            self._wheels.append([0, count])
        self._position += 1
        return self._wheels[self._position - 1][0]


@cache
def _below(count: int) -> st.SearchStrategy[int]:
    return st.integers(0, count - 1)


@cache
def _table(weights: Weights) -> Sequence[int]:
    """An option for each slot, in order, so that a smaller slot is a simpler option."""
    ends = [total * _SLOTS / sum(weights) for total in accumulate(weights)]
    return [next(k for k, end in enumerate(ends) if slot + 0.5 <= end) for slot in range(_SLOTS)]
