"""Limits the cases that cost much time: those that hang, poison the device or damage memory."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby, islice

from torchconform.judge.compiled.observing import recompiled
from torchconform.judge.observation import Observation, observe_in_turn
from torchconform.reference.core.case import Case
from torchconform.reference.core.outcomes import Refused, Terms, Unspecified
from torchconform.reference.core.program import Program
from torchconform.registry import divergences
from torchconform.spec.bench import Bench
from torchconform.strategies.core.features import features

AT_ONCE = 48  # cases in one request: waking the other process costs more than a small case
COMPILED_AT_ONCE = 400
# Seconds of patience on the CPU. A fresh accelerator needs longer for its first kernels.
HASTY_SECONDS = 0.5  # once a hang has been seen
CORRUPTING_SECONDS = 2.0  # with a case that is known to damage memory
ACCELERATOR_SECONDS = 10.0
MOST_POISONINGS = 2  # for each rule or cause: every one costs a fresh start of the device


class Batcher:
    def __init__(self, bench: Bench) -> None:
        self.bench = bench
        self.poisonings: Counter[str | None] = Counter()  # by `_cause`
        self.hangs = 0  # and valid calls that poisoned the device, which cost as much
        self._faults: list[frozenset[str]] = []  # the features of each such call
        self._suspects: list[frozenset[str]] = []  # what two of them have in common
        self._corrupting = [d for d in divergences() if d.corrupts and d.applies_to(bench)]

    def corrupts(self, case: Case) -> bool:
        return any(known.corrupts_in(case) for known in self._corrupting)

    def observe(self, case: Case) -> Observation | None:
        [seen] = self.observe_each([case])
        return seen

    def observe_each(self, cases: Iterable[Case]) -> Iterator[Observation | None]:
        """None for a call that would only poison the device once more.

        The worker is busy until this ends: it runs one batch while the one before is judged.
        """
        return self._compiled(iter(cases)) if self.bench.compiles else self._eager(cases)

    def _compiled(self, cases: Iterator[Case]) -> Iterator[Observation | None]:
        while batch := list(islice(cases, COMPILED_AT_ONCE)):
            eager = dict(zip(batch, list(self._eager(batch))))
            sound = {case: seen for case, seen in eager.items() if seen and not self.corrupts(case)}
            yield from map((eager | recompiled(self.bench.worker, sound)).get, batch)

    def _eager(self, cases: Iterable[Case]) -> Iterator[Observation | None]:
        ready: list[Observation | None] = []
        for corrupting, batch in self._batches(cases):
            running = self._start(batch, corrupting)
            yield from ready
            seen = dict(running)
            while more := dict(self._start([c for c in batch if c not in seen], corrupting)):
                seen |= more
            ready = [seen.get(case) for case in batch]
        yield from ready

    def _batches(self, cases: Iterable[Case]) -> Iterator[tuple[bool, list[Case]]]:
        """A case that is known to damage memory goes alone."""
        for corrupting, alike in groupby(cases, self.corrupts):
            while batch := list(islice(alike, 1 if corrupting else AT_ONCE)):
                yield corrupting, batch

    def _start(self, cases: list[Case], corrupting: bool) -> Iterator[tuple[Case, Observation]]:
        """It ends early, with a case that cost the worker."""

        def noted(case: Case, seen: Observation) -> tuple[Case, Observation]:
            if corrupting:  # a hang is the known bug's, and says nothing of other cases
                self.bench.worker.discard()
            if seen.poisoned:
                self._note_poisoning(case)
            elif seen.death and seen.death.kind == "hang" and not corrupting:
                self.hangs += 1
            return case, seen

        if self.poisonings or self._suspects:
            cases = [case for case in cases if not self._is_spared(case)]
        seconds = HASTY_SECONDS if self.hangs else self.bench.patience
        seconds = CORRUPTING_SECONDS if corrupting else seconds
        seconds = max(seconds, ACCELERATOR_SECONDS) if self.bench.is_accelerator else seconds
        observed = observe_in_turn(self.bench.worker, cases, seconds) if cases else ()
        return map(noted, cases, observed)

    def _note_poisoning(self, case: Case) -> None:
        if cause := self._cause(case):
            self.poisonings[cause] += 1
            return
        self.hangs += 1
        own = features(case)
        if shared := max((own & earlier for earlier in self._faults), key=len, default=None):
            self._suspects.append(shared)
        self._faults.append(own)

    def _is_spared(self, case: Case) -> bool:
        if cause := self._cause(case):
            return self.poisonings[cause] >= MOST_POISONINGS
        return any(suspect <= features(case) for suspect in self._suspects)

    def _cause(self, case: Case) -> str | None:
        """Why the case may cost the device: a known bug, or a reason for torch to refuse it."""
        for known in self._corrupting:
            if known.corrupts_in(case):
                return known.id
        program = Program(Terms(self.bench.device_type))
        try:
            for step in case.steps:
                program.run(step)
        except (Refused, Unspecified) as reason:
            return str(reason)
        return "allowed" if program.terms.refusal_allowed else None


def spared_note(op: str, count: int) -> str:
    return f"{op}: {count} more calls like two that cost the device, by an assert or a fault"
