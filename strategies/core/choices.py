"""Where a strategy's decisions come from. Every decision is an index, and 0 is the simplest."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import accumulate
from typing import TypeVar

from hypothesis import strategies as st

T = TypeVar("T")

_SLOTS = 251  # a prime, so that multiplying by a variant's factor permutes the slots


class Choices:
    """Decisions drawn by Hypothesis and kept, so that variants can repeat them for nothing."""

    #: The largest rank and size, where shapes are enumerated.
    scope: int | None = None

    def __init__(self, draw: st.DrawFn) -> None:
        self._draw = draw
        self._made: list[int] = []
        self._position = 0
        self.variant = 0

    def rewind(self, variant: int) -> None:
        self._position, self.variant = 0, variant

    def index(self, count: int) -> int:
        if self._position == len(self._made):
            self._made.append(self._draw(_below(count)))
        self._position += 1
        return self._made[self._position - 1] % count

    def weighted(self, weights: tuple[float, ...]) -> int:
        """A decision on structure, which variants share."""
        return _table(weights)[self.index(_SLOTS)]

    def varied(self, weights: tuple[float, ...]) -> int:
        """A decision on presentation (layout, values, spelling), which each variant makes anew."""
        return _table(weights)[self.index(_SLOTS) * (1 + 71 * self.variant) % _SLOTS]

    def noise(self, count: int) -> int:
        """A seed or a position: any will do."""
        return self.index(count)


class Odometer(Choices):
    """Every decision on structure in turn, with the simplest presentation."""

    def __init__(self, scope: int) -> None:
        self.scope = scope
        self.variant = 0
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

    def weighted(self, weights: tuple[float, ...]) -> int:
        return self.index(len(weights))

    def varied(self, weights: tuple[float, ...]) -> int:
        return 0

    def noise(self, count: int) -> int:
        return 0


@cache
def _below(count: int) -> st.SearchStrategy[int]:
    return st.integers(0, count - 1)


@cache
def _table(weights: tuple[float, ...]) -> Sequence[int]:
    """An option for each slot, in order, so that a smaller slot is a simpler option."""
    ends = [total * _SLOTS / sum(weights) for total in accumulate(weights)]
    return [next(k for k, end in enumerate(ends) if slot + 0.5 <= end) for slot in range(_SLOTS)]
