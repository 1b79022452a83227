"""Seeded batches of examples from Hypothesis, and shrinking by replaying one."""

import contextlib
import hashlib
import time
from collections.abc import Callable
from typing import TypeVar

import hypothesis
from hypothesis import HealthCheck, Phase, Verbosity
from hypothesis import strategies as st
from hypothesis.internal.conjecture import providers
from hypothesis.internal.constants_ast import Constants

T = TypeVar("T")

BATCH = 200  # examples; Hypothesis keeps every one of a batch in memory

# Hypothesis mixes in constants from whichever local modules are imported, so that the same seed
# would give other cases in another install. It has no public switch for that.
_NO_CONSTANTS = Constants()
providers._get_local_constants = lambda: _NO_CONSTANTS


def seed_of(*parts: object) -> int:
    return int.from_bytes(hashlib.sha256(repr(parts).encode()).digest()[:8])


def explore(
    examples: st.SearchStrategy[T], seed: int, count: int, test: Callable[[T], None]
) -> None:
    """Run `test` on each example of a batch. If it raises, Hypothesis shrinks."""

    @hypothesis.seed(seed)
    @hypothesis.settings(
        hypothesis.settings.get_profile("default"),  # not the one that CI=true selects
        max_examples=count,
        database=None,
        deadline=None,
        phases=(Phase.generate, Phase.shrink),
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
        verbosity=Verbosity.quiet,
    )
    @hypothesis.given(examples)
    def batch(example: T) -> None:
        test(example)

    batch()


class Stop(BaseException):
    """Ends a batch from inside. Hypothesis lets what is no Exception through."""


class _Fails(Exception):
    pass


def shrink(
    examples: st.SearchStrategy[T],
    seed: int,
    count: int,
    fails: Callable[[T], bool],
    seconds: float,
) -> None:
    """Lead `fails` to ever smaller examples, for so many seconds after it first holds."""
    deadline = float("inf")

    def test(example: T) -> None:
        nonlocal deadline
        if time.monotonic() > deadline:
            raise Stop
        if fails(example):
            deadline = min(deadline, time.monotonic() + seconds)
            raise _Fails

    with contextlib.suppress(Stop, _Fails, hypothesis.errors.Flaky):
        explore(examples, seed, count, test)
