"""Seeded batches of examples from Hypothesis."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pkgutil import resolve_name
from typing import TypeVar
from unittest import mock

import hypothesis
from hypothesis import HealthCheck, Phase, Verbosity
from hypothesis import strategies as st

from torchconform.base.errors import UserError

T = TypeVar("T")

BATCH = 1000  # cases, all of which are in memory at once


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

    with _patched():
        batch()


@contextmanager
def _patched() -> Iterator[None]:
    """Turns off two features of Hypothesis that have no public switch."""
    with ExitStack() as patches:
        try:
            no_constants = resolve_name("hypothesis.internal.constants_ast.Constants")()
            for name, replacement in {
                # It mixes in constants from whichever local modules are imported, so that the same
                # seed would give other cases in another install.
                "providers._get_local_constants": lambda: no_constants,
                "providers.CONSTANTS_CACHE": {},  # which other tests in this process share
                # It follows each example with mutations of it, which make repeats of the cases.
                "engine.ConjectureRunner.generate_mutations_from": lambda self, data: None,
            }.items():
                patch = mock.patch(f"hypothesis.internal.conjecture.{name}", replacement)
                patches.enter_context(patch)
        except (AttributeError, ImportError) as error:
            raise UserError(
                f"Hypothesis {hypothesis.__version__} lacks a private name that torchconform "
                f"needs ({error}); install an older Hypothesis or a newer torchconform"
            ) from None
        yield
