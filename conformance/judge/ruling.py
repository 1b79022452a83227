"""Judges a case step by step."""

import re
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from torchconform.judge.gradients import check_gradient, gradient_slack
from torchconform.judge.mismatch import Mismatch
from torchconform.judge.observation import Observation
from torchconform.judge.refusals import cannot_run, hinges_on_values, is_fault, is_unsupported
from torchconform.judge.state import State
from torchconform.reference.core.case import Case, Step
from torchconform.reference.core.derivatives import objective
from torchconform.reference.core.outcomes import Refused, Terms, Unspecified
from torchconform.reference.core.program import Program
from torchconform.reference.core.semantics import is_in_place
from torchconform.reference.core.source import BACKWARD_TWICE

Outcome = Literal["passed", "failed", "unsupported", "unspecified"]

_INTERNAL_ASSERT = re.compile(r"INTERNAL ASSERT FAILED|please report a bug", re.IGNORECASE)


@dataclass
class Ruling:
    outcome: Outcome = "passed"
    judged: set[tuple[str, str]] = field(default_factory=set)  # (operation, aspect)
    mismatch: Mismatch | None = None
    step: int = 0  # the last one that was judged
    latitude: set[str] = field(default_factory=set)  # as in State


def judge(case: Case, observation: Observation, device: str = "cpu") -> Ruling:
    ruling, state = Ruling(), State(case, Program(Terms(device)))
    for index, step in enumerate(case.steps):
        op = step.model.op
        ruling.step, ruling.latitude = index, state.latitude
        try:
            aspects, ending = _judge_step(state, index, observation)
        except Mismatch as mismatch:
            if op == "backward" and mismatch.aspect in ("gradient", "accepts-valid"):
                op, mismatch.aspect = _differentiated(case, index), "gradient"
            mismatch.step, mismatch.op, mismatch.sides = index, op, state.sides(mismatch)
            judged = ruling.judged | {(op, mismatch.aspect)}
            return replace(ruling, outcome="failed", judged=judged, mismatch=mismatch)
        ruling.judged |= {(op, aspect) for aspect in aspects}
        if "gradient" in aspects:
            ruling.judged.add((_differentiated(case, index), "gradient"))
        if ending is not None:
            ruling.outcome = ending
            break
    return ruling


def _judge_step(state: State, index: int, seen: Observation) -> tuple[set[str], Outcome | None]:
    """The aspects that were judged, and the case's outcome if it ends here."""
    step, device = state.case.steps[index], state.program.terms.device
    if index:
        state.adopt()
    state.before_step()
    result, refusal, unspecified = None, None, False
    try:
        result = state.program.run(step)
    except Refused as refused:
        refusal = refused.rule
    except Unspecified:
        unspecified = True

    if index == len(seen.snapshots):
        assert seen.death is not None
        raise Mismatch(refusal or "accepts-valid", seen.death.kind, str(seen.death))
    snapshot = seen.snapshots[index]
    error = snapshot.error
    if error and _INTERNAL_ASSERT.search(error.text):
        raise Mismatch(refusal or "accepts-valid", "internal-assert", str(error))
    if error and is_fault(error):
        raise Mismatch(refusal or "accepts-valid", "crash", str(error))
    if error and cannot_run(error, device):
        return set(), "unsupported"
    if refusal and state.blind and hinges_on_values(Case.of(*state.case.steps[: index + 1])):
        return set(), "unspecified"
    if refusal and not error:
        raise Mismatch(refusal, "accepts-invalid", "the call should have been refused")
    if error and any(f"argument '{name}'" in error.text for name in _newer_keywords(step)):
        return set(), "unsupported"
    if refusal:
        return {refusal}, "passed"
    if unspecified or (error and state.program.terms.refusal_allowed):
        return set(), "unspecified"
    if error and is_unsupported(error, device, step.function == BACKWARD_TWICE):
        return set(), "unsupported"
    if error:
        raise Mismatch("accepts-valid", "refuses-valid", str(error))

    aspects = state.compare(state.case.names[step], result, snapshot, _form(step))
    if step.model.op == "backward" and check_gradients(state, index):
        aspects.add("gradient")
    return aspects | {"accepts-valid"}, None


def _newer_keywords(step: Step) -> list[str]:
    return [name for name in step.model.newer if name in step.kwargs]


def _form(step: Step) -> str | None:
    if is_in_place(step.function) or step.kwargs.get("inplace"):
        return "in-place"
    return "out" if "out" in step.kwargs else None


def _differentiated(case: Case, index: int) -> str:
    """The operation that answers for a backward pass: the one call before it, if there is one."""
    ops = [step.model.op for step in case.steps[:index]]
    return ops[-1] if ops and set(ops[:-1]) <= {"clone"} else "backward"


def check_gradients(state: State, index: int) -> bool:
    case = state.case
    try:
        total = objective(case, case.steps[: index + 1], state.program.terms.device)
    except (Refused, Unspecified):  # the case leans on strides that torch was free to choose
        return False
    dtypes = {tensor.dtype for tensor in state.live.values() if tensor.dtype.is_inexact}
    checked = False
    for leaf in (leaf for leaf in case.inputs if leaf.requires_grad):
        name = case.names[leaf]
        seen = state.seen.get(f"{name}.grad")
        if seen and (seen.dtype, seen.shape) != (leaf.dtype.name, leaf.shape):
            assertion = f"({name}.grad.dtype, {name}.grad.shape) == ({name}.dtype, {name}.shape)"
            message = f"{name}.grad has dtype {seen.dtype} and shape {seen.shape}, unlike {name}"
            raise Mismatch("gradient", "wrong-grad", message, assertion)
        if state.blind:
            continue
        grad = state.values(f"{name}.grad") if seen else np.zeros(leaf.shape)
        allowed = gradient_slack(state.program, total.steps, leaf, dtypes)
        checked |= check_gradient(total, leaf, name, grad, dtypes, allowed)
    return checked
