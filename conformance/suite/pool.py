"""Runs sections in parallel processes, each with its own workers for the builds."""

import multiprocessing
import os
import signal
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor, as_completed
from dataclasses import dataclass, replace
from functools import cached_property
from multiprocessing.queues import SimpleQueue
from typing import Any, TypeVar
from unittest import mock

from torchconform import registry
from torchconform.base import interrupts
from torchconform.base.errors import UserError
from torchconform.base.progress import ticking
from torchconform.base.text import first_few, one_line
from torchconform.builds.remote import Worker
from torchconform.gate.section import Comparison, Section
from torchconform.gate.sections import sections
from torchconform.gate.workload import Workload
from torchconform.reports.results import Build, Selection
from torchconform.scripts.writer import with_backend
from torchconform.spec.bench import Bench
from torchconform.suite.runner import SAFE_PATH

T = TypeVar("T")

_LOST = "a process of the tool was killed, or crashed"


@dataclass
class Job:
    """What each process needs. A build that is absent has no Python."""

    selection: Selection
    workload: Workload | None
    old: str | None
    new: str | None
    slot: int = 0
    extra: Sequence[Section] = ()

    @cached_property
    def old_bench(self) -> Bench | None:
        return self._bench(self.old)

    @cached_property
    def new_bench(self) -> Bench | None:
        return self._bench(self.new)

    def section(self, name: str) -> Section:
        extra = {section.name: section for section in self.extra}
        return (sections(self.selection, self.workload) | extra)[name]

    def _bench(self, python: str | None) -> Bench | None:
        if python is None:
            return None
        asked = self.selection
        worker = Worker(python, asked.device, asked.preload, asked.mode, self.slot)
        return Bench(worker, asked, registry.load(asked.declare))


_job: Job  # of this process


def _start(job: Job, slots: "SimpleQueue[int]") -> None:
    global _job
    _job = replace(job, slot=slots.get())
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
    threading.Thread(target=_die_with_parent, daemon=True).start()


def _die_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
    os._exit(1)


def _builds() -> tuple[Build | None, Build | None]:
    old, new = _job.old_bench, _job.new_bench
    return old.worker.build if old else None, new.worker.build if new else None


def measure(name: str, measured: bytes | None) -> bytes:
    assert _job.old_bench is not None
    return _job.section(name).measure(_job.old_bench)


def compare(name: str, measured: bytes | None) -> Comparison:
    assert _job.new_bench is not None
    measured = measure(name, None) if measured is None else measured
    comparison = _job.section(name).compare(measured, _job.new_bench, _job.old_bench)
    for change in comparison.changes:
        change.script = with_backend(change.script, _job.selection)
    for side, bench in (("old", _job.old_bench), ("new", _job.new_bench)):
        kills = bench.worker.take_kills() if bench else []
        comparison.incomplete += (f"{name}, on the {side} build: {kill}" for kill in kills)
    return comparison


class Pool(ProcessPoolExecutor):
    def __init__(self, job: Job, processes: int) -> None:
        context = multiprocessing.get_context("spawn")
        slots: SimpleQueue[int] = context.SimpleQueue()
        for slot in range(processes):
            slots.put(slot)
        super().__init__(processes, context, _start, (job, slots))

    def __exit__(self, *_: object) -> None:
        self.shutdown(wait=False, cancel_futures=True)
        for child in multiprocessing.active_children():
            child.kill()

    def builds(self) -> tuple[Build | None, Build | None]:
        """The old and the new. Raises UserError if either cannot be had."""
        try:
            return self._begin(_builds).result()
        except BrokenExecutor:
            raise UserError(_LOST) from None

    def _begin(self, task: Callable[..., T], *arguments: Any) -> Future[T]:
        """A process that this starts must not hear Ctrl-C while it is still importing."""
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            with mock.patch.dict(os.environ, SAFE_PATH):
                return self.submit(task, *arguments)
        except BrokenExecutor as error:
            failed: Future[T] = Future()
            failed.set_exception(error)
            return failed
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def each(
        self, task: Callable[[str, bytes | None], T], inputs: Mapping[str, bytes | None]
    ) -> Iterator[tuple[str, T | str]]:
        """Each section's outcome as it comes, or the text of what kept it from having one."""
        futures = {self._begin(task, *pair): pair[0] for pair in inputs.items()}
        for future in as_completed(futures):
            name = futures[future]
            try:
                yield name, future.result()
            except UserError as error:
                yield name, str(error)
            except BrokenExecutor:
                yield name, _LOST
            except Exception as error:
                if os.environ.get("TORCHCONFORM_DEBUG"):
                    raise
                yield name, one_line(f"{type(error).__name__}: {error}")


def gather(
    processes: Pool, task: Callable[[str, bytes | None], T], inputs: Mapping[str, bytes | None]
) -> tuple[dict[str, T], list[str]]:
    """What the sections gave, and what kept the rest from giving anything."""
    done: dict[str, T] = {}
    trouble, failed = [], defaultdict(list)
    try:
        with ticking(len(inputs)) as tick:
            for name, outcome in processes.each(task, inputs):
                if isinstance(outcome, str):
                    failed[outcome].append(name)
                else:
                    done[name] = outcome
                tick()
    except KeyboardInterrupt:
        trouble.append(interrupts.INTERRUPTED)
    trouble += (f"{first_few(names, 3)} did not finish: {why}" for why, names in failed.items())
    return done, trouble
