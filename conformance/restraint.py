"""Limits the cases that cost much time: those that hang, poison the device or damage memory."""

from collections import Counter, deque
from collections.abc import Generator, Iterable

from torchconform.check import Bench
from torchconform.declared import divergences
from torchconform.judge.observation import Observation, observe_in_turn
from torchconform.reference.core.case import Case
from torchconform.reference.core.outcomes import Refused, Terms, Unspecified
from torchconform.reference.core.program import Program

AT_ONCE = 24  # cases in one request: waking the other process costs more than a small case
HASTY_SECONDS = 0.5  # the patience left once a hang has been seen
CORRUPTING_SECONDS = 2.0  # the patience with a case that is known to damage memory
MOST_POISONINGS = 2  # for each rule: every one costs a fresh start of the device


class Restraint:
    def __init__(self, bench: Bench) -> None:
        self.bench = bench
        self.poisonings: Counter[str | None] = Counter()
        self.hangs = 0
        self._corrupting = [d for d in divergences() if d.corrupts and d.applies_to(bench)]

    def corrupts(self, case: Case) -> bool:
        return any(known.corrupts_in(case) for known in self._corrupting)

    def observe(self, case: Case) -> Observation | None:
        [seen] = self.observe_each([case])
        return seen

    def observe_each(self, cases: Iterable[Case]) -> Generator[Observation | None, None, None]:
        """None for a call that would only poison the device once more."""
        at_once = AT_ONCE if self.bench.device_type == "cpu" else 1
        rest, waiting = iter(cases), deque[Case]()
        while True:
            while len(waiting) < at_once and not (waiting and self.corrupts(waiting[-1])):
                if (case := next(rest, None)) is None:
                    break
                waiting.append(case)
            if not waiting:
                return
            if self.poisonings and self.poisonings[self._refusal(waiting[0])] >= MOST_POISONINGS:
                waiting.popleft()
                yield None
                continue
            seconds = HASTY_SECONDS if self.hangs else self.bench.patience
            batch = list(waiting)
            if self.corrupts(batch[-1]):  # it goes alone, and may well hang
                batch, seconds = (batch[:-1], seconds) if batch[1:] else (batch, CORRUPTING_SECONDS)
            for seen in observe_in_turn(self.bench.worker, batch, seconds):
                self._note(waiting.popleft(), seen, last=not waiting)
                yield seen

    def _note(self, case: Case, seen: Observation, last: bool) -> None:
        if last and self.corrupts(case):
            self.bench.worker.discard()
            return  # a hang is the known bug's, and says nothing of other cases
        if seen.poisoned and (refusal := self._refusal(case)):
            self.poisonings[refusal] += 1
        self.hangs += seen.death is not None and seen.death.kind == "hang"

    def _refusal(self, case: Case) -> str | None:
        """Why torch may refuse the case, if it may."""
        program = Program(Terms(self.bench.device_type))
        try:
            for step in case.steps:
                program.run(step)
        except (Refused, Unspecified) as reason:
            return str(reason)
        return "allowed" if program.terms.refusal_allowed else None


def spared_note(op: str, count: int) -> str:
    return f"{op}: {count} more invalid calls of a kind that trips a device-side assert"
