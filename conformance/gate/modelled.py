"""The gate's section for one modelled operation: the same cases on both builds."""

import lzma
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import filterfalse, islice
from typing import NamedTuple

import msgspec
import numpy as np

from torchconform.base.errors import UserError
from torchconform.base.text import counted
from torchconform.gate.case_report import CaseReport
from torchconform.gate.classify import Difference, Outcome, classify, wording
from torchconform.gate.ranking import is_ordinary
from torchconform.gate.recipes import MAX_TOTAL_ELEMENTS, Recipe
from torchconform.gate.records import Record, digest, record, ulps_apart, whole_digest
from torchconform.gate.section import Comparison
from torchconform.judge.observation import Observation, observe
from torchconform.reference.core.case import Case
from torchconform.reference.core.fills import Fill
from torchconform.reference.core.parse import parse
from torchconform.reference.core.semantics import BY_SPELLING
from torchconform.reference.core.source import step_lines
from torchconform.registry import divergences
from torchconform.reports.results import Rounding, RuleResult, Status
from torchconform.search.batching import Batcher
from torchconform.search.cases import cases_for
from torchconform.search.crash_budget import CrashBudget, spared_note
from torchconform.search.trial import observe_alone, ruled
from torchconform.spec.bench import Bench
from torchconform.spec.operation import Operation
from torchconform.strategies.core.features import features

#: Of the budget of `run`, by profile.
SHARES = {"quick": 1.0, "standard": 0.5, "deep": 0.5}
_MOST_LISTED = 2**16  # bytes of an input that no Fill describes
_CANDIDATES = 5  # cases of one cause that are tried again, until one repeats
_ROUNDINGS_MEASURED = 200


class Measurement(msgspec.Struct):
    recipes: list[Recipe] = []
    records: list[Record] = []
    inputs: bytes = b""  # a digest of what the recipes gave
    incomplete: list[str] = []
    not_tested: list[str] = []


@dataclass(frozen=True)
class ModelledOperation:
    operation: Operation

    @property
    def name(self) -> str:
        return self.operation.name

    def measure(self, old: Bench) -> bytes:
        measured = Measurement()
        if old.is_on(self.operation.devices):
            self._record_cases(measured, old)
        return lzma.compress(msgspec.msgpack.encode(measured))

    def compare(self, measured: bytes, new: Bench, old: Bench | None) -> Comparison:
        try:
            stored = msgspec.msgpack.decode(lzma.decompress(measured), type=Measurement)
            cases = [recipe.case() for recipe in stored.recipes]
            if not old and sum(x.size for case in cases for x in case.inputs) > MAX_TOTAL_ELEMENTS:
                raise ValueError(f"its cases are over the limit of {MAX_TOTAL_ELEMENTS:,} elements")
            if len(cases) != len(stored.records) or (cases and _inputs(cases) != stored.inputs):
                raise ValueError("its recipes give other cases than were measured")
        except Exception as error:  # whatever a file's contents make the parser or NumPy raise
            raise UserError(f"the measurement of the old build is unusable: {error}") from None
        return Comparer(self.operation, stored, new, old).run(cases)

    def _record_cases(self, measured: Measurement, old: Bench) -> None:
        # What a known corruption of memory does is luck, which no two runs share.
        drawn = list(self._cases(old))
        offered = list(filter(_fits_a_baseline, drawn))
        if large := len(drawn) - len(offered):
            note = f"{self.name}: {counted(large, 'case')} with over 64 kB of explicit values"
            measured.not_tested.append(note)
        sound = list(filterfalse(CrashBudget(old).corrupts, offered))
        if left_out := len(offered) - len(sound):
            note = f"{self.name}: {counted(left_out, 'case')} with a known corruption of memory"
            measured.not_tested.append(note)
        recipes = {msgspec.msgpack.encode(each): each for each in map(Recipe.of, sound)}
        cases = {recipe.case(): recipe for recipe in recipes.values()}
        run = Run(self.name, old, measured.incomplete, measured.not_tested)
        records = {case: record(self.operation, old, case, seen) for case, seen in run(list(cases))}
        # What the docs leave open may vary, and so may a fault. Another order gives other memory.
        doubtful = [case for case, first in reversed(records.items()) if _may_vary(first)]
        for case, seen in Run(self.name, old, [], [])(doubtful):
            records[case] = _steady(records[case], record(self.operation, old, case, seen))
        deaths = [each for each in records.values() if each.outcome.died and not each.known]
        if deaths:
            measured.incomplete.append(
                f"{self.name}: the old build crashed or hung on {counted(len(deaths), 'case')}, "
                f"which no known divergence explains; `run --op {self.name}` on it gives a "
                "reproducer"
            )
        measured.recipes = [cases[case] for case in records]
        measured.records, measured.inputs = list(records.values()), _inputs(list(records))

    def _cases(self, old: Bench) -> Iterator[Case]:
        selection = old.selection
        if selection.pinned:
            yield from self.operation.witnesses
            # Of any release, since the new build's is not known yet.
            for known in divergences():
                if (known.op, known.compiled) == (self.name, old.compiles) and old.is_on(
                    known.devices
                ):
                    yield parse(known.reproducer)
        for case, *_ in cases_for(self.operation, selection, SHARES[selection.profile]):
            yield case


class Run(NamedTuple):
    """One pass over cases in a fresh worker, which notes those that it could not try."""

    op: str
    bench: Bench
    incomplete: list[str]
    not_tested: list[str]

    def __call__(self, cases: list[Case]) -> Iterator[tuple[Case, Observation]]:
        batcher, spared = Batcher(self.bench), 0
        if cases:
            self.bench.worker.discard()  # some warnings come once in a process
        for seen, case in zip(batcher.observe_each(cases), cases):
            if seen is None:
                spared += 1
            else:
                yield case, seen
            if batcher.budget.is_spent and seen and (seen.death or seen.poisoned):
                self.incomplete.append(f"{self.op}: cut short by hangs or lost devices")
                break
        if spared:
            self.not_tested.append(spared_note(self.op, spared))


class Cause(NamedTuple):
    op: str
    difference: Difference


class Comparer:
    def __init__(self, operation: Operation, stored: Measurement, new: Bench, old: Bench | None):
        self.operation, self.new, self.old = operation, new, old
        self.records = stored.records
        self._errors: dict[Case, float] = {}
        self.result = Comparison(incomplete=stored.incomplete, not_tested=stored.not_tested)
        self.old_warnings = {
            (category, wording(text))
            for each in stored.records
            for category, text in each.outcome.warnings
        }

    def run(self, cases: list[Case]) -> Comparison:
        result, before = self.result, dict(zip(cases, self.records))
        groups: dict[Cause, list[Case]] = defaultdict(list)
        rounded: list[Case] = []
        after = []
        run = Run(self.operation.name, self.new, result.incomplete, result.not_tested)
        for case, seen in run(cases):
            if before[case].whole and before[case].whole == whole_digest(seen):
                after.append(before[case])
                continue
            after.append(record(self.operation, self.new, case, seen))
            if after[-1].outcome.fault and after[-1].outcome != before[case].outcome:
                self._note_error(case, seen)
            for cause in self._causes(case, before[case].outcome, after[-1].outcome, seen):
                (rounded if cause.difference.kind == "rounding" else groups[cause]).append(case)
        for cause, group in groups.items():
            self._report(cause, {case: before[case].outcome for case in group})
        if any(cause.difference.aspect == "floats" for cause in groups):
            # In half precision, a few elements at a kink can pass for rounding.
            rounded = [case for case in rounded if before[case].outcome.sketch is None]
        if rounded:
            result.rounding.append(self._rounding(rounded))
        result.cases, result.rules = len(after), self._rules(after)
        result.not_tested = list(dict.fromkeys(result.not_tested))
        return result

    def _note_error(self, case: Case, seen: Observation) -> None:
        """How far new is from the model, so that an acceptance covers nothing worse."""
        mismatch = ruled(self.new, case, seen).ruling.mismatch
        if found := mismatch and mismatch.elements:
            right, given = (
                np.asarray(x)[found.wrong].astype(complex) for x in (found.expected, found.actual)
            )
            with np.errstate(all="ignore"):
                errors = np.abs(given - right) / np.maximum(np.abs(right), 1)
            self._errors[case] = float(errors[np.isfinite(right)].max(initial=0))

    def _causes(self, case: Case, old: Outcome, new: Outcome, seen: Observation) -> list[Cause]:
        if old.standing == "unjudged":  # it did not repeat, so only a death is news
            old = Outcome("unspecified", step=new.step) if new.died else new
        step = min(old.step, new.step)
        ops = [BY_SPELLING[call.function].op for call in case.steps[: step + 1]]
        causes = []
        for difference in classify(old, new, seeded="manual_seed" in ops):
            kind, aspect, detail = difference
            op = self.operation.name if self.operation.spellings else ops[-1]
            if aspect == "fault":
                op = detail[0].rpartition(".")[0]
            elif kind == "random":
                dtype = next(reversed(seen.snapshots[step].tensors.values()), None)
                difference = Difference(kind, "floats", (dtype.dtype if dtype else "seed",))
            elif (kind, aspect) == ("regression", "kernel"):
                error = str(seen.snapshots[step].error).partition("implemented for")
                difference = Difference(kind, aspect, (wording(error[2] or error[0]),))
            elif kind == "warning" and detail in self.old_warnings:
                continue
            causes.append(Cause(op, difference))
        return causes

    def _report(self, cause: Cause, group: dict[Case, Outcome]) -> None:
        for case in sorted(group, key=_size)[:_CANDIDATES]:
            if report := self._confirmed(cause, case, group[case]):
                change = report.change(len(group), self.new, self.old)
                ordinary = [case for case, old in group.items() if is_ordinary(case, old)]
                change.ordinary = bool(ordinary)
                change.dtypes, change.ordinary_dtypes = _dtypes(group), _dtypes(ordinary)
                if errors := [self._errors[case] for case in group if case in self._errors]:
                    is_finite = all(map(math.isfinite, errors))
                    change.symptom = "finite values" if is_finite else "NaN or infinity"
                    change.size = max(filter(math.isfinite, errors), default=0.0)
                change.share = len(group) / len(self.records)
                self.result.changes.append(change)
                return
        if cause.difference.kind == "regression":
            self.result.incomplete.append(
                f"{cause.op}: {counted(len(group), 'case')} failed on the new build "
                f"({' '.join(cause.difference.detail[:2])}), but not again in a fresh worker"
            )

    def _confirmed(self, cause: Cause, case: Case, before: Outcome) -> CaseReport | None:
        """Memory that an earlier case corrupted, or a race, can make an innocent case differ."""
        outcomes = []
        for bench in filter(None, (self.old, self.new)):
            bench.worker.discard()
            seen = observe_alone(bench, case, bench.patience)
            outcomes.append(record(self.operation, bench, case, seen).outcome)
        after = outcomes[-1]
        olds = [before, *outcomes[:-1]]
        if not all(cause in self._causes(case, old, after, seen) for old in olds):
            return None
        mismatch = ruled(self.new, case, seen).ruling.mismatch
        return CaseReport(*cause, case, before, after, seen, mismatch, self.new.selection)

    def _rounding(self, cases: list[Case]) -> Rounding:
        rounding = Rounding(op=self.operation.name, cases=len(cases))
        if (old := self.old) is not None and not old.compiles:
            apart, noise = 0.0, 0.0
            for case in islice(cases, _ROUNDINGS_MEASURED):
                first, again, new = (
                    observe(b.worker, case, b.patience) for b in (old, old, self.new)
                )
                apart = max(apart, ulps_apart(first, new))
                noise = max(noise, ulps_apart(first, again))
            rounding.ulps, rounding.noise = round(apart, 1), round(noise, 1)
        return rounding

    def _rules(self, records: list[Record]) -> list[RuleResult]:
        counts = Counter(rule for each in records for rule in each.rules)
        failures = [each for each in records if each.outcome.fault]
        results = []
        for rule in self.operation.rules.values():
            own = [each for each in failures if rule.umbrella or each.outcome.fault[0] == rule.id]
            status: Status = "passed" if counts[rule.id] else "not-run"
            if own:
                status = "known" if all(each.known for each in own) else "failed"
            elif not self.new.holds(rule):
                status = "not-applicable"
            elif not self.new.can_check(rule):
                status, counts[rule.id] = "not-checked", 0
            about = {"statement": rule.statement, "docs": rule.docs}
            results.append(
                RuleResult(
                    id=rule.id,
                    op=self.operation.name,
                    status=status,
                    cases=counts[rule.id],
                    **about,
                )
            )
        return results


def _fits_a_baseline(case: Case) -> bool:
    return all(isinstance(x.contents, Fill) or len(x.data) <= _MOST_LISTED for x in case.inputs)


def _dtypes(cases: Iterable[Case]) -> list[str]:
    return sorted({x.dtype.name for case in cases for x in case.inputs[:1]})


def _inputs(cases: list[Case]) -> bytes:
    return digest((x.data for case in cases for x in case.inputs), 8)


def _may_vary(first: Record) -> bool:
    outcome = first.outcome
    if outcome.died:
        return not first.known
    return first.whole is None and (bool(outcome.fault) or "floats" in outcome.facets)


def _steady(first: Record, second: Record) -> Record:
    """As much of a record as repeats. A death that does not was another case's doing."""
    one, other = first.outcome, second.outcome
    if one.died or other.died:
        return second
    if (one.standing, one.ending, one.fault) != (other.standing, other.ending, other.fault):
        return Record(Outcome("unjudged", step=max(one.step, other.step)), [], False, None)
    facets = {name: value for name, value in one.facets.items() if other.facets.get(name) == value}
    return msgspec.structs.replace(first, outcome=msgspec.structs.replace(one, facets=facets))


def _size(case: Case) -> tuple[int, ...]:
    """Smaller is easier to read."""
    cells = sum(x.size for x in case.inputs)
    return len(case.steps), cells > 64, len(features(case)), cells, len("".join(step_lines(case)))
