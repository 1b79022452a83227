"""A mismatch with all that a known divergence needs to recognise it."""

import inspect
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from torchconform.judge.compiled.judging import judge_end
from torchconform.judge.mismatch import Mismatch
from torchconform.judge.observation import Observation
from torchconform.judge.ruling import judge
from torchconform.reference.core.case import Case, Input, Step, leaves, mapped
from torchconform.reference.core.outcomes import Refused, Terms, Unspecified, under
from torchconform.reference.core.program import Program
from torchconform.reference.core.source import BACKWARD_TWICE
from torchconform.reference.forward_mode import Jvp


@dataclass
class Sighting:
    case: Case
    seen: Observation
    mismatch: Mismatch
    step: Step  # the one under suspicion; for a gradient, a forward one
    rule: str = ""  # the one that this step would have broken
    device: str = "cpu"
    beside: tuple[Mismatch, ...] = ()  # what else is wrong after the same step
    plain_rule: str = ""  # in a context: the one that it would have broken outside

    @property
    def rules(self) -> set[str]:
        """A bug of the plain call explains the same in a context."""
        rules, context = {self.rule, self.plain_rule or self.rule}, self.step.context
        return (
            rules | {f"{self.step.model.op}.gradient"}
            if context and context.differentiates
            else rules
        )

    @cached_property
    def plain(self) -> Step:
        """The step outside its context, if it has one."""
        context = self.step.context
        return context.plain(self.step, self.mismatch.sample) if context else self.step

    @cached_property
    def arguments(self) -> dict[str, Any] | None:
        """As the model had them before the call. None if they hang on strides that torch chose."""
        program = Program(Terms(self.device))
        try:
            for earlier in self.case.steps[: self.case.steps.index(self.step)]:
                program.run(earlier)
        except (Refused, Unspecified):
            return None
        given = mapped((self.plain.args, self.plain.kwargs), program.resolve)
        if context := self.step.context:
            with under(program.terms), np.errstate(all="ignore"), suppress(Unspecified):
                given = context.operands(self.step, given)
        return self._by_name(program, *given)

    @cached_property
    def call(self) -> SimpleNamespace:
        """The arguments, the `case`, the step `as_written`, its `spelling` and what was `seen`.

        For a gradient, `seeds` are the inputs of the backward pass, which may go `twice`.
        The step may run in a `context`.
        For wrong elements, `expected` are the right ones.
        """
        last, found = self.case.steps[self.mismatch.step], self.mismatch.elements
        seeds, twice, context = list[Input](), last.function == BACKWARD_TWICE, self.step.context
        if last is not self.step and last.model.op == "backward":
            seeds = list(leaves(last.args, Input))
        elif isinstance(context, Jvp):  # elementwise, a tangent is scaled just as a seed is
            seeds, twice = list(context.tangents) * self.step.model.elementwise, bool(context.again)
        return SimpleNamespace(
            **(self.arguments or {}),
            case=self.case,
            as_written=self.plain,
            spelling=self.step.function,
            context=context,
            seen=self.seen,
            seeds=seeds,
            twice=twice,
            expected=found and found.expected,
        )

    def is_about(self, role: str) -> bool:
        """A role is "result", "result[1]", "inputs" or a parameter, with ".grad" or without."""
        name, names = self.mismatch.tensor, self.case.names
        if role.endswith(".grad") and self.mismatch.kind == "wrong-grad" and self.mismatch.elements:
            return True  # a tangent has a part from each operand
        if name.endswith(".grad") != role.endswith(".grad"):
            return False
        name, role = name.removesuffix(".grad"), role.removesuffix(".grad")
        if role.startswith("result"):
            wanted = role.replace("result", names[self.step])
            return wanted in (name, name.partition("[")[0])
        if role == "inputs":
            return name.startswith("x")
        given = self._by_name(None, self.step.args, self.step.kwargs).get(role)
        behind = Case.of(Step("", (given,)))  # a gradient goes on to the leaves
        sources: list[Input | Step] = [*behind.inputs, *behind.steps[:-1]]
        return name.partition("[")[0] in (names[each] for each in sources)

    def judged_as(self, case: Case, **terms: Any) -> ArrayLike:
        """An allowance for the elements that are right for this other case, or on other terms."""
        ours = self.mismatch
        try:
            if self.seen.eager:
                ruling = judge_end(case, self.seen, self.device)
            else:
                start = Case(case.inputs, case.steps[: ours.step + 1])
                ruling = judge(start, self.seen, self.device, **terms)
        except (ArithmeticError, AssertionError, LookupError, TypeError, ValueError):
            return 0.0  # it is no call at all
        if ruling.step < ours.step or ruling.outcome not in ("passed", "failed"):
            return 0.0
        others = {(each.tensor, each.kind) for each in self.beside if each.sample == ours.sample}
        left = [
            each
            for each in ruling.mismatches
            if (each.tensor, each.kind) not in others
            and (each.sample == ours.sample or not each.elements)
            and (each.tensor == ours.tensor or not (each.tensor and ours.tensor))
        ]
        if not left:
            return np.inf
        theirs = left[0].elements if len(left) == 1 else None
        if theirs and ours.elements and theirs.wrong.shape == ours.elements.wrong.shape:
            return np.where(theirs.wrong, 0.0, np.inf)
        return 0.0

    def _by_name(self, program: Program | None, args: Any, kwargs: Any) -> dict[str, Any]:
        args = (program, *args) if self.step.model.op == "backward" else args
        plain = {name: value for name, value in kwargs.items() if name not in ("out", "inplace")}
        bound = inspect.signature(self.step.model.function).bind(*args, **plain)
        bound.apply_defaults()
        return bound.arguments | {"out": kwargs.get("out")}


def suspects(case: Case, seen: Observation, mismatch: Mismatch) -> list[Step]:
    """A backward pass through several steps, or a compiler's error, has no one step to blame."""
    last = {step.model.op: step for step in case.steps[: mismatch.step + 1]}
    blamed = last.pop(mismatch.op)
    if seen.eager is not None:  # any step's result may be returned
        name = mismatch.tensor.partition("[")[0]
        blamed = next((step for step in case.steps if case.names[step] == name), blamed)
    is_compilers = seen.eager is not None and mismatch.aspect == "accepts-valid"
    if is_compilers or (mismatch.op, mismatch.aspect) == ("backward", "gradient"):
        return [blamed, *(step for op, step in last.items() if op != "backward")]
    return [blamed]
