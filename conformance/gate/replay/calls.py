"""Measures one recorded call on the old build, and compares the new build with that."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache

import msgspec

from torchconform.base.text import one_line
from torchconform.gate.replay import differences, reproducer
from torchconform.gate.replay.differences import Difference
from torchconform.gate.replay.model import conforms
from torchconform.gate.replay.outcome import Outcome, observe, observe_confirmed
from torchconform.gate.replay.script import NotReplayable, Script
from torchconform.gate.replay.values import BOUNDARY, ORDINARY
from torchconform.gate.section import change
from torchconform.gate.workload import RecordedCall
from torchconform.reports.results import Change
from torchconform.spec.bench import Bench

# Zeros and ties make a matrix singular, and then any result is as good as another.
_FACTORISES = re.compile(
    r"\.linalg\.(?!\w*norm)|\.(svd|qr|lu|cholesky|p?inverse|s?log_?det|det)(_\w+)?$|orthogonal"
)
_UNSTEADY = "values that stopped repeating"
_WHERE = {"zeros": " at zero", "ties": " at ties", "bounds": " at the call's own bounds"}


class Trial(msgspec.Struct):
    variant: str
    outcome: Outcome
    noise: float
    conforms: bool | None


class Measured(msgspec.Struct, omit_defaults=True):
    trials: list[Trial] = []
    reason: str | None = None  # why there are none
    incidents: list[str] = []  # deaths of the worker that no change accounts for


@dataclass
class Compared:
    changes: list[Change] = field(default_factory=list)
    reason: str | None = None  # why not all of the call could be compared
    incidents: list[str] = field(default_factory=list)
    ulps: list[float] = field(default_factory=list)  # of each trial that differs by rounding
    noise: float = 0.0
    is_coarse: bool = False  # whether one element's change could have passed for rounding


def measure(bench: Bench, call: RecordedCall) -> Measured:
    measured = Measured()
    try:
        measured.trials = list(_trials(bench, call, measured.incidents))
    except NotReplayable as reason:
        measured.reason = one_line(str(reason))
    return measured


def _trials(bench: Bench, call: RecordedCall, incidents: list[str]) -> Iterator[Trial]:
    tried: dict[object, Trial] = {}

    def trial(variant: str) -> Trial:
        script = _script(bench, call, variant)
        key = (script.setup, script.step, *(tensor.data for tensor in script.inputs.values()))
        if key not in tried:
            outcome, noise = observe_confirmed(bench, script, incidents), 0.0
            if outcome.returned:
                noise = _repeat(bench, script, outcome, incidents)
            tried[key] = Trial(variant, outcome, noise, conforms(bench, script, outcome))
        return tried[key]

    candidates = []
    for variant in ORDINARY if call.outcome == "returned" else ORDINARY[:1]:
        candidates.append(trial(variant))
        if candidates[-1].outcome.returned and candidates[-1].outcome.is_finite:
            break
    usual = min(candidates, key=lambda x: (not x.outcome.returned, not x.outcome.is_finite))
    if (error := usual.outcome.error) and not usual.outcome.returned:
        if error.stage == "setup":
            raise NotReplayable(f"its arguments cannot be rebuilt on the old build: {error}")
        if call.outcome == "returned":
            incidents += [str(error)] * error.died
            raise NotReplayable(f"it worked when recorded, and fails on the old build: {error}")
    yield usual
    if usual.outcome.returned and not _FACTORISES.search(call.name):
        for variant in BOUNDARY:
            edge = trial(variant)
            # A program that works does not meet values that its call refuses or turns into NaN.
            is_met = edge.outcome.returned and (
                edge.outcome.is_finite or not usual.outcome.is_finite
            )
            if edge.variant == variant and (is_met or edge.outcome.died):
                yield edge


def _repeat(bench: Bench, script: Script, outcome: Outcome, incidents: list[str]) -> float:
    again = observe(bench, script, soil=True)
    if again.died:
        incidents.append(f"{again.error}, when the call was repeated")
    return differences.keep_what_repeats(script, outcome, again)


def compare(bench: Bench, call: RecordedCall, measured: Measured) -> Compared:
    compared, met = Compared(reason=measured.reason, incidents=list(measured.incidents)), set()
    for trial in measured.trials:
        script = _script(bench, call, trial.variant)
        try:
            found = list(_differences(bench, script, trial, compared))
        except NotReplayable as reason:
            found, compared.reason = [], one_line(str(reason))
        for difference in found:
            # Other draws show in the values, or only in the stream if those are zeros.
            key = "random" if difference.kind == "random" else (difference.aspect, difference.cause)
            if key not in met:
                met.add(key)
                compared.changes.append(_change(script, _judged(bench, script, trial, difference)))
    return compared


def _differences(
    bench: Bench, script: Script, trial: Trial, compared: Compared
) -> Iterator[Difference]:
    call, old = script.call, trial.outcome
    new = observe_confirmed(bench, script, compared.incidents)
    if new.error and new.error.stage == "setup":
        raise NotReplayable(f"its arguments cannot be rebuilt on the new build: {new.error}")
    if difference := differences.of_errors(old.error, new.error):
        if call.internal and new.error and {"TypeError", "AttributeError"} & set(new.error.bases):
            raise NotReplayable("torch made this call itself, and now spells it otherwise")
        yield difference
    elif new.died:
        compared.incidents.append(f"{new.error}, on both builds")
    elif old.returned and (old.parts, old.stream) != (new.parts, new.stream):
        wide = cache(lambda: observe(bench, _script(bench, call, trial.variant, wide=True)))
        results = differences.Results(script, old, new, wide)
        at_first = results.first_difference()
        compared.is_coarse |= not at_first and results.is_coarse
        if at_first or results.ulps is not None:
            noise = _repeat(bench, script, new, compared.incidents)
            compared.noise = max(compared.noise, trial.noise, noise)
            if difference := results.first_difference():
                yield difference
            elif at_first:
                margin = at_first.margin and min(at_first.margin, 1e-3)  # the next gap is another
                yield replace(at_first, kind="regression", aspect=_UNSTEADY, margin=margin)
            elif results.ulps is not None:
                compared.ulps.append(results.ulps)
    if old.returned and new.returned and not call.internal:
        yield from differences.of_warnings(old.warnings, new.warnings)


def _judged(bench: Bench, script: Script, trial: Trial, difference: Difference) -> Difference:
    """The model's word counts where it finds one build right and the other wrong."""
    if (
        trial.conforms is None
        or difference.kind in ("warning", "random")
        or difference.aspect == _UNSTEADY
    ):
        return difference
    now = conforms(bench, script, trial.outcome)
    if now is None or now == trial.conforms:
        return difference
    return replace(difference, kind="fix" if now else "regression")


def _script(bench: Bench, call: RecordedCall, variant: str, wide: bool = False) -> Script:
    return Script(call, variant, bench.selection.seed, bench.selection.device, wide)


def _change(script: Script, difference: Difference) -> Change:
    call, where = script.call, _WHERE.get(script.variant, "")
    if difference.aspect == "warning":
        message, operands = f"warns: {difference.new}", []
    else:
        operands = [type(argument).__name__ for argument in call.args] + sorted(call.kwargs)
        operands += sorted({tensor.dtype.name for tensor in script.inputs.values()})
        message = f"{difference.aspect}{where}: {difference.old} becomes {difference.new}"
        if difference.aspect == _UNSTEADY:
            message = "it gives other values each time, as if it read uninitialised memory"
        elif difference.aspect == "outcome":
            was, _, now = difference.cause.partition(" to ")
            ends = f"no longer ends in {was}" if now == "result" else f"now ends in {now}"
            message = ends + where + ("" if "result" in (was, now) else f", and not in {was}")
    return change(
        call.name,
        difference.kind,
        ("workload", call.name, difference.aspect, difference.cause, operands, bool(where)),
        sites=list(call.sites),
        at_boundary=bool(where),
        symptom=difference.symptom,
        size=difference.size,
        message=one_line(message),
        call=reproducer.call_text(script),
        old=one_line(difference.old),
        new=one_line(difference.new),
        script=reproducer.of_call(script, difference, f"{call.name}: {difference.aspect}{where}"),
    )
