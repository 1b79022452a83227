"""Tries one case on the torch under test, and says whether what went wrong is known."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

from torchconform.builds.dispatch import USUAL, Dispatch
from torchconform.custom.divergences import explaining
from torchconform.judge.compiled.judging import judge_compiled
from torchconform.judge.compiled.observing import recompiled
from torchconform.judge.mismatch import Mismatch
from torchconform.judge.observation import Observation, observe
from torchconform.judge.ruling import Ruling, judge
from torchconform.reference.core.case import Case
from torchconform.reference.core.source import step_lines
from torchconform.spec.bench import Bench
from torchconform.spec.divergence import Divergence
from torchconform.spec.rule import Rule
from torchconform.strategies.core.features import features


@dataclass(frozen=True)
class Failure:
    case: Case
    mismatch: Mismatch
    rule: Rule
    divergence: Divergence | None
    dispatch: Dispatch = USUAL
    compiled: bool = False

    @cached_property
    def symptom(self) -> tuple[str, str, str]:
        """Failures with different symptoms have different causes."""
        if self.divergence is not None:
            return self.rule.id, self.mismatch.kind, self.divergence.id
        raised = self.mismatch.kind in ("refuses-valid", "internal-assert")
        wording = re.sub(r"[^a-z]", "", self.mismatch.message)[:40] if raised else ""
        return self.rule.id, self.mismatch.kind, wording

    @cached_property
    def features(self) -> frozenset[str]:
        return features(self.case) | self.dispatch.features

    @cached_property
    def size(self) -> tuple[int, ...]:
        """Smaller is easier to read."""
        cells = sum(tensor.size for tensor in self.case.inputs)
        return self.mismatch.step, len(self.features), cells, len("".join(step_lines(self.case)))


@dataclass(frozen=True)
class Trial:
    ruling: Ruling
    failure: Failure | None


def attempt(bench: Bench, case: Case, seconds: float) -> Trial:
    return ruled(bench, case, observe_alone(bench, case, seconds))


def observe_alone(bench: Bench, case: Case, seconds: float) -> Observation:
    seen = observe(bench.worker, case, seconds)
    return recompiled(bench.worker, {case: seen}).get(case, seen) if bench.compiles else seen


def ruled(bench: Bench, case: Case, observation: Observation) -> Trial:
    ruling = (judge_compiled if bench.compiles else judge)(case, observation, bench.device_type)
    if (mismatch := ruling.mismatch) is None:
        return Trial(ruling, None)
    rule = bench.registry.operations[mismatch.op].rule_for(mismatch.aspect)
    if not bench.holds(rule):
        return Trial(Ruling("unspecified", step=ruling.step), None)
    compiled = observation.eager is not None
    present = [
        d
        for d in bench.registry.divergences
        if d.compiled == compiled and d.applies_to(bench, case)
    ]
    candidates = chain(
        (each for each in present if each.matches(rule.id, case, mismatch)),
        (each for each in present if each.shows_elsewhere(case, observation, mismatch)),
        (each for each in present if bench.compiles and each.shows_among_others(case, mismatch)),
        _together(present, rule, case, mismatch),
    )
    known = next(candidates, None) or _own(bench, rule, case, mismatch)
    return Trial(ruling, Failure(case, mismatch, rule, known, bench.worker.dispatch, compiled))


def _together(
    present: list[Divergence], rule: Rule, case: Case, mismatch: Mismatch
) -> Iterator[Divergence]:
    """Two bugs can meet in one result. Each must explain its share of the wrong elements."""
    causes = [
        next((each for each in present if each.matches(rule.id, case, part)), None)
        for part in mismatch.by_symptom()
    ]
    if all(causes):
        yield from filter(None, causes)


def _own(bench: Bench, rule: Rule, case: Case, mismatch: Mismatch) -> Divergence | None:
    entry = explaining(bench, rule.id, mismatch.kind, mismatch.message, case)
    if entry is None:
        return None
    return Divergence(
        entry.id,
        entry.reason,
        [rule.id],
        [mismatch.kind],
        lambda *_: True,
        "",
        upstream=entry.upstream,
    )


def repeats(bench: Bench, failure: Failure) -> bool:
    """Memory that an earlier case corrupted can make an innocent one fail."""
    if failure.divergence is not None:
        return True
    bench.worker.switch(failure.dispatch)
    bench.worker.discard()
    again = attempt(bench, failure.case, bench.patience).failure
    return again is not None and again.symptom == failure.symptom
