"""Simpler forms of a program. They are tried all at once, since each try is a compilation."""

from collections.abc import Iterator
from dataclasses import replace

from torchconform.judge.compiled.plan import Plan
from torchconform.judge.compiled.prediction import writes
from torchconform.reference.core.case import Case, Input
from torchconform.reference.core.fills import Fill
from torchconform.reference.core.outcomes import Refused, Unspecified
from torchconform.reference.core.program import Program
from torchconform.reference.core.tensor import Tensor
from torchconform.strategies.core.fusion import substituted

COUNTING = Fill("counting", 1)


def simpler(case: Case) -> Iterator[Case]:
    if (plan := Plan.of(case)) is None:
        return
    if plan.after:
        yield Case.of(*case.steps[:-1]).with_inputs(lambda x: replace(x, requires_grad=False))
    elif len(plan.inside) > 1:
        for dropped in plan.returned:
            yield Case.of(*(step for step in case.steps if step is not dropped))
            yield Case.of(dropped)
    yield from _with_a_step_as_input(plan)
    yield case.with_inputs(_plain)
    yield case.with_inputs(lambda x: replace(x, contents=COUNTING))
    for chosen in case.inputs if len(case.inputs) > 1 else ():
        yield substituted(case, {chosen: _plain(chosen)})


def _with_a_step_as_input(plan: Plan) -> Iterator[Case]:
    program = Program()
    for step in (*plan.before, *plan.inside):
        try:
            made = program.run(step)
        except (Refused, Unspecified):
            return
        if isinstance(made, Tensor) and step not in plan.returned and not writes(step):
            cells = made.dtype.round(made.cells.copy())
            layout = (made.shape, made.strides, made.offset, len(cells))
            flags = (made.conj, made.neg, made.requires_grad, made.place)
            yield substituted(plan.case, {step: Input(made.dtype, *layout, cells, *flags)})


def _plain(x: Input) -> Input:
    """The same values, contiguous."""
    return replace(Input.of(x.values, x.dtype), requires_grad=x.requires_grad, place=x.place)
