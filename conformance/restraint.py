"""Limits the cases that cost much time: those that hang, poison the device or damage memory."""

from collections import Counter

from torchconform.check import Bench
from torchconform.declared import divergences
from torchconform.judge.observation import Observation, observe
from torchconform.reference.core.case import Case
from torchconform.reference.core.outcomes import Refused, Terms, Unspecified
from torchconform.reference.core.program import Program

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
        """None for a call that would only poison the device once more."""
        if self.poisonings and self.poisonings[self._refusal(case)] >= MOST_POISONINGS:
            return None
        seconds = HASTY_SECONDS if self.hangs else self.bench.patience
        if self.corrupts(case):  # a hang is then the known bug's, and says nothing of other cases
            seen = observe(self.bench.worker, case, CORRUPTING_SECONDS)
            self.bench.worker.discard()
            return seen
        seen = observe(self.bench.worker, case, seconds)
        if seen.poisoned and (refusal := self._refusal(case)):
            self.poisonings[refusal] += 1
        self.hangs += seen.death is not None and seen.death.kind == "hang"
        return seen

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
