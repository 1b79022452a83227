"""A job: what a command has to do, cut into items that any process on any machine can take."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, Generic, TypeVar

from torchconform.builds.interpreters import find_python
from torchconform.builds.remote import Worker
from torchconform.registry import load
from torchconform.reports.results import Selection
from torchconform.spec.bench import Bench

Outcome = TypeVar("Outcome")


class Unfinished(Exception):
    """Why one item has no outcome. Unlike a UserError, it leaves the others to go on."""


@dataclass
class Job(ABC, Generic[Outcome]):
    """Each process gets a copy, so it holds its inputs and not their paths."""

    outcome_type: ClassVar[type]

    selection: Selection
    torches: Sequence[str | None]  # each a `T`, which is looked up where the work is done
    names: Sequence[str]  # of the items

    @abstractmethod
    def do(self, name: str, benches: Sequence[Bench]) -> Outcome:
        """One item, with a bench for each of `torches`."""

    @contextlib.contextmanager
    def benches(self, slot: int) -> Iterator[list[Bench]]:
        """Raises UserError if a torch cannot be had."""
        asked, registry = self.selection, load(self.selection.declare)
        with contextlib.ExitStack() as stack:
            workers = (
                Worker(find_python(torch), asked.device, asked.preload, asked.mode, slot)
                for torch in self.torches
            )
            yield [Bench(stack.enter_context(worker), asked, registry) for worker in workers]
