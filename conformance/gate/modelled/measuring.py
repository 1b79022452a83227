"""Records what the old build does with an operation's cases, as far as that repeats."""

from collections.abc import Iterator
from itertools import filterfalse

import msgspec

from torchconform.base.text import counted
from torchconform.gate.classify import Outcome
from torchconform.gate.modelled.passes import Pass
from torchconform.gate.modelled.recipes import Recipe
from torchconform.gate.modelled.records import Measurement, Record, digest, record
from torchconform.reference.core.case import Case
from torchconform.reference.core.fills import Fill
from torchconform.reference.core.parse import parse
from torchconform.search.cases import cases_for, cases_in
from torchconform.search.crash_budget import CrashBudget
from torchconform.spec.bench import Bench
from torchconform.spec.operation import Operation

#: Of the budget of `run`, by profile.
SHARES = {"quick": 1.0, "standard": 0.5, "deep": 0.5}
_MOST_LISTED = 2**16  # bytes of an input that no Fill describes


def measure(operation: Operation, old: Bench) -> Measurement:
    measured, name = Measurement(), operation.name
    # What a known corruption of memory does is luck, which no two runs share.
    drawn = list(_cases(operation, old))
    offered = list(filter(_fits_a_baseline, drawn))
    if large := len(drawn) - len(offered):
        note = f"{name}: {counted(large, 'case')} with over 64 kB of explicit values"
        measured.not_tested.append(note)
    sound = list(filterfalse(CrashBudget(old).corrupts, offered))
    if left_out := len(offered) - len(sound):
        note = f"{name}: {counted(left_out, 'case')} with a known corruption of memory"
        measured.not_tested.append(note)
    recipes = {msgspec.msgpack.encode(each): each for each in map(Recipe.of, sound)}
    cases = {recipe.case(operation.own): recipe for recipe in recipes.values()}
    run = Pass(name, old, measured.incomplete, measured.not_tested)
    records = {case: record(operation, old, case, seen) for case, seen in run(list(cases))}
    # What the docs leave open may vary, and so may a fault. Another order gives other memory.
    doubtful = [case for case, first in reversed(records.items()) if _may_vary(first)]
    for case, seen in Pass(name, old, [], [])(doubtful):
        records[case] = _steady(records[case], record(operation, old, case, seen))
    deaths = [each for each in records.values() if each.outcome.died and not each.known]
    if deaths:
        measured.incomplete.append(
            f"{name}: the old build crashed or hung on {counted(len(deaths), 'case')}, "
            f"which no known divergence explains; `run --op {name}` on it gives a "
            "reproducer"
        )
    measured.recipes = [cases[case] for case in records]
    measured.records, measured.inputs = list(records.values()), inputs_digest(list(records))
    return measured


def _cases(operation: Operation, old: Bench) -> Iterator[Case]:
    selection, contexts = old.selection, old.contexts_among(operation.rules.values())
    if selection.pinned:
        yield from operation.witnesses
        yield from map(operation.witness_in, contexts)
        # Of any release, since the new build's is not known yet.
        for known in old.registry.reproduced_by(operation):
            if known.compiled == old.compiles and old.is_on(known.devices):
                yield parse(known.reproducer)
    share = SHARES[selection.profile]
    yield from (each.case for each in cases_for(operation, selection, share))
    for context in contexts:
        yield from (each.case for each in cases_in(context, operation, selection, share))


def _fits_a_baseline(case: Case) -> bool:
    return all(isinstance(x.contents, Fill) or len(x.data) <= _MOST_LISTED for x in case.inputs)


def inputs_digest(cases: list[Case]) -> bytes:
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
