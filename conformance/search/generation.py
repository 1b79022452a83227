"""Seeded batches of examples from Hypothesis."""

import hashlib
from collections.abc import Callable
from typing import TypeVar

import hypothesis
from hypothesis import HealthCheck, Phase, Verbosity
from hypothesis import strategies as st
from hypothesis.internal.conjecture import engine, providers
from hypothesis.internal.constants_ast import Constants

T = TypeVar("T")

BATCH = 1000  # cases, all of which are in memory at once

# Hypothesis mixes in constants from whichever local modules are imported, so that the same seed
# would give other cases in another install. It has no public switch for that.
_NO_CONSTANTS = Constants()
providers._get_local_constants = lambda: _NO_CONSTANTS
# It also follows each example with mutations of it, which made over half of the cases repeats.
engine.ConjectureRunner.generate_mutations_from = lambda self, data: None  # type: ignore[method-assign]


def seed_of(*parts: object) -> int:
    return int.from_bytes(hashlib.sha256(repr(parts).encode()).digest()[:8])


def explore(
    examples: st.SearchStrategy[T], seed: int, count: int, test: Callable[[T], None]
) -> None:
    """Run `test` on each example of a batch."""

    @hypothesis.seed(seed)
    @hypothesis.settings(
        hypothesis.settings.get_profile("default"),  # not the one that CI=true selects
        max_examples=count,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
        verbosity=Verbosity.quiet,
    )
    @hypothesis.given(examples)
    def batch(example: T) -> None:
        test(example)

    batch()


class Stop(BaseException):
    """Ends a batch from inside. Hypothesis lets what is no Exception through."""
