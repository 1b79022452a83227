"""Where torch.compile gives a result the wrong memory, strides or place in the graph."""

from dataclasses import replace
from types import SimpleNamespace
from typing import Any

from numpy.typing import ArrayLike

from torchconform.judge.compiled.plan import Plan
from torchconform.judge.compiled.prediction import writes
from torchconform.judge.mismatch import Mismatch
from torchconform.known.compiled import BOTH, ISSUES, in_call, in_program, model_of
from torchconform.reference.core.case import leaves
from torchconform.reference.core.tensor import Tensor
from torchconform.spec.sighting import Sighting
from torchconform.spec.symptoms import Symptom, computes, modelled, raises, wrong_state

#: What a view raises where it is taken of a tensor of another shape.
_MISFITS = (
    "incorrect out shape after application of ViewMeta|Dimension out of range"
    "|number of dimensions in the tensor input|is invalid for input of size|The expanded size"
)
_SHARES_MEMORY = wrong_state("aliasing", "should not share memory")


def _has_neutral_operand(call: SimpleNamespace, _: Mismatch) -> bool:
    neutral = 0 if call.as_written.model.op in ("add", "sub") else 1
    return neutral in leaves((call.as_written.args, call.as_written.kwargs), object)


def _intermediate_bases(plan: Plan) -> list[Tensor]:
    """Of the views that the program returns."""
    values = model_of(plan.case).values
    given = {values[x].storage for x in plan.case.inputs}
    results = leaves([values[step] for step in plan.returned], Tensor)
    return [each.base for each in results if each.base and each.storage not in given]


def _returns_view_of_merged_argument(plan: Plan) -> bool:
    if not (plan.before and any(map(writes, plan.inside))):
        return False
    values = model_of(plan.case).values
    merged = {values[step].storage for step in plan.before}
    results = leaves([values[step] for step in plan.returned], Tensor)
    return any(tensor.storage in merged for tensor in results)


def _on_the_base(call: SimpleNamespace) -> Any:
    x = getattr(call, "input", None)
    return modelled(call, input=x.base) if isinstance(x, Tensor) and x.base else modelled(call)


def _is_view_of_whole_storage(seen: Sighting) -> ArrayLike:
    """The steps that made the returned view are taken again, from the argument's base."""
    plan, first = Plan.of(seen.case), seen.step
    assert plan is not None
    while first.args and (source := first.args[0]) in plan.inside and not writes(source):
        first = source
    return computes(_on_the_base).allowance(replace(seen, step=first))


DIVERGENCES = [
    in_call(
        "times-one-aliases-input",
        "x * 1, x / 1, x + 0 and x - 0 return the memory of x.",
        rules=[f"{op}.returns-copy" for op in ("mul", "div", "add", "sub")],
        when=_has_neutral_operand,
        symptoms=[_SHARES_MEMORY],
        reproducer="counting(3) * 1",
        ordinary=True,
        releases=">=2.14",
        upstream=f"{ISSUES}/197893",
    ),
    in_call(
        "clone-of-written-argument",
        "A clone of an argument that the program has written to is that argument's memory.",
        rules=["clone.returns-copy"],
        when=lambda call, _: model_of(call.case).values[call.as_written.args[0]].version.count,
        symptoms=[_SHARES_MEMORY],
        reproducer="x = counting(3, 3)\nx[2] = 3\ncounting(3).copy_(counting(3))\nx.clone()",
        ordinary=True,
    ),
    in_program(
        "view-of-merged-argument",
        "Where two arguments share a storage and one is written to, a returned view of one is "
        "rebuilt on the whole storage. It has other elements, or the call raises.",
        rules=["select.values"],
        shows=_returns_view_of_merged_argument,
        symptoms=[
            Symptom(("wrong-value", "wrong-shape", "wrong-strides"), _is_view_of_whole_storage),
            raises(_MISFITS, seldom=True),
        ],
        reproducer="""
            x = counting(4)
            part = x.as_strided((2,), (1,), 1)
            x.add_(1)
            part.select(0, 0)
        """,
        modes=BOTH,
        upstream=f"{ISSUES}/198095",
    ),
    in_program(
        "views-of-intermediate-are-apart",
        "Two results that are views of one intermediate tensor, such as the parts of a split, may "
        "each get memory of their own.",
        rules=["split.returns-views"],
        shows=lambda plan: any(_intermediate_bases(plan)),
        symptoms=[wrong_state("aliasing", "should share memory with y")],
        reproducer="(-counting(5, 9).t()).split(6)",
        ordinary=True,
    ),
    in_program(
        "view-of-intermediate-is-restrided",
        "A view of an intermediate tensor that is not contiguous, such as a slice of a transposed "
        "tensor's clone, has other strides than in eager mode.",
        rules=["getitem.strides"],
        shows=lambda plan: not all(base.is_contiguous() for base in _intermediate_bases(plan)),
        symptoms=[wrong_state("wrong-strides", r"\.stride\(")],
        reproducer="counting(2, 4).t().clone().unsqueeze(0)[-1:1, :, -2]",
        ordinary=True,
    ),
    in_call(
        "addcdiv-by-zero-value-aliases-input",
        "addcdiv with a value of 0 returns the memory of its input.",
        rules=["addcdiv.returns-copy"],
        when=lambda call, _: call.value == 0,
        symptoms=[_SHARES_MEMORY],
        reproducer="torch.addcdiv(counting(3), counting(3), tensor([1.0]), value=False)",
        releases="<2.16",
    ),
    in_call(
        "take-one-aliases-input",
        "take with a 0-dim index returns a view of its input.",
        rules=["take.returns-copy"],
        when=lambda call, _: not call.index.ndim,
        symptoms=[_SHARES_MEMORY],
        reproducer="counting(2).take(tensor(0))",
        releases=">=2.14",
    ),
    in_call(
        "new-ones-drops-requires-grad",
        "new_ones and its kin ignore requires_grad=True.",
        rules=[f"new_{each}.requires-grad" for each in ("ones", "zeros", "empty", "full")],
        when=lambda call, _: call.as_written.kwargs.get("requires_grad"),
        symptoms=[wrong_state("wrong-requires-grad", "requires_grad is False")],
        reproducer="counting(2).new_ones(3, requires_grad=True)",
        ordinary=True,
        modes=BOTH,
    ),
    in_call(
        "detach-in-place-keeps-flag",
        "detach_ leaves an argument requiring grad.",
        rules=["detach_.requires-grad"],
        when=lambda call, _: call.input.requires_grad,
        symptoms=[wrong_state("wrong-requires-grad", "requires_grad is True")],
        reproducer="torch.detach_(counting(2, requires_grad=True))",
        ordinary=True,
        modes=BOTH,
    ),
]
