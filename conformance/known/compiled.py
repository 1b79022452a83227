"""Known divergences of torch.compile. Eager mode is right in each."""

import re
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np

from torchconform.judge.compiled.plan import Plan
from torchconform.judge.compiled.prediction import writes
from torchconform.judge.mismatch import Mismatch
from torchconform.reference.core import dtypes
from torchconform.reference.core.case import Case, Step, leaves
from torchconform.reference.core.program import Program
from torchconform.reference.core.tensor import Tensor
from torchconform.reports.results import Mode
from torchconform.spec.divergence import Divergence

_ISSUES = "https://github.com/pytorch/pytorch/issues"
_INDUCTOR: list[Mode] = ["inductor"]
_BOTH: list[Mode] = ["aot_eager", "inductor"]


def _in_call(id: str, summary: str, *, modes: list[Mode] = _INDUCTOR, **more: Any) -> Divergence:
    return Divergence(f"compile-{id}", summary, modes=modes, **more)


def _in_program(
    id: str, summary: str, *, shows: Callable[[Plan, Mismatch], object], **more: Any
) -> Divergence:
    """It lies between steps, so it can show under any rule. `rules` has the reproducer's."""

    def when(call: SimpleNamespace, mismatch: Mismatch) -> object:
        return (plan := Plan.of(call.case)) and shows(plan, mismatch)

    return _in_call(id, summary, when=when, anywhere=True, **more)


def _op(step: Step) -> str:
    return step.model.op


def _model(case: Case) -> Program:
    program = Program()
    for step in case.steps:
        program.run(step)
    return program


def _named_in(plan: Plan, mismatch: Mismatch) -> Step | None:
    """The returned step that the mismatch is about."""
    name = re.split(r"\W", mismatch.message)[0]
    return dict(zip(plan.results, plan.returned)).get(name)


def _flat_index_of_permuted(plan: Plan, mismatch: Mismatch) -> bool:
    values = _model(plan.case).values
    for step in (each for each in plan.inside if _op(each) in ("argmax", "argmin")):
        dims = [*step.args[1:2], step.kwargs.get("dim"), step.kwargs.get("axis")]
        source = step.args[0]
        if dims.count(None) == len(dims) and isinstance(source, Step):
            is_fused = source.model.elementwise or _op(source) == "clone"
            if is_fused and not values[source.args[0]].is_contiguous():
                return mismatch.op in (_op(step), _op(plan.inside[-1]))
    return False


def _neutral_step_aliases(plan: Plan, mismatch: Mismatch) -> bool:
    step = _named_in(plan, mismatch)
    neutral = {"add": 0, "sub": 0, "mul": 1, "div": 1}
    if step is None or "should not" not in mismatch.message or _op(step) not in neutral:
        return False
    return neutral[_op(step)] in leaves((step.args, step.kwargs), object)


def _copy_of_written_argument(plan: Plan, mismatch: Mismatch) -> bool:
    step = _named_in(plan, mismatch)
    if step is None or _op(step) != "clone" or "should not" not in mismatch.message:
        return False
    return _model(plan.case).values[step.args[0]].version.count > 0


def _returns_view_of_merged_argument(plan: Plan, mismatch: Mismatch) -> bool:
    if not (plan.before and any(map(writes, plan.inside))):
        return False
    values = _model(plan.case).values
    merged = {values[step].storage for step in plan.before}
    blamed = [_named_in(plan, mismatch)] if mismatch.kind != "refuses-valid" else plan.returned
    results = [values[step] for step in blamed if step]
    return any(tensor.storage in merged for tensor in leaves(results, Tensor))


def _views_of_intermediate_are_apart(plan: Plan, mismatch: Mismatch) -> bool:
    model, step = _model(plan.case), _named_in(plan, mismatch)
    given = {model.values[x].storage for x in plan.case.inputs}
    results = leaves(model.values[step], Tensor) if step else ()
    return "should share" in mismatch.message and any(t.storage not in given for t in results)


def _restrides_view_of_intermediate(plan: Plan, mismatch: Mismatch) -> bool:
    model, step = _model(plan.case), _named_in(plan, mismatch)
    given = {model.values[x].storage for x in plan.case.inputs}
    bases = [t.base for t in leaves(model.values[step], Tensor) if t.base] if step else []
    return any(base.storage not in given and not base.is_contiguous() for base in bases)


def _reads_any_of_bytes(plan: Plan, _: Mismatch) -> bool:
    values = _model(plan.case).values
    return any(_op(s) == "any" and values[s].dtype is dtypes.uint8 for s in plan.inside[:-1])


def _negates_lowest_integer(plan: Plan, _: Mismatch) -> bool:
    model = _model(plan.case)
    negated = (model.values[step.args[0]] for step in plan.inside if _op(step) == "neg")
    wide = (dtypes.int32, dtypes.int64)
    return any(x.dtype in wide and (x.values == x.dtype.min).any() for x in negated)


def _has_numpy_scalar(plan: Plan, _: Mismatch) -> bool:
    given = leaves([(step.args, step.kwargs) for step in plan.inside], object)
    return any(isinstance(each, np.generic) for each in given)


def _floors(call: SimpleNamespace, _: Mismatch) -> bool:
    operands = leaves((call.input, call.other), Tensor)
    inexact = isinstance(call.other, float) or any(x.dtype.is_inexact for x in operands)
    return inexact and getattr(call, "rounding_mode", "floor") == "floor"


DIVERGENCES = [
    _in_program(
        "argmax-transposed",
        "argmax and argmin with no dim give a position in memory, not the flat index, for an "
        "elementwise result of a permuted tensor.",
        rules=["argmax.values"],
        kinds=["wrong-value"],
        shows=_flat_index_of_permuted,
        reproducer="(tensor([[0.0, 9.0, 1.0], [2.0, 3.0, 4.0]]).t() - 2).argmax()",
        releases="<2.16",
        upstream=f"{_ISSUES}/197739",
    ),
    _in_program(
        "times-one-aliases-input",
        "x * 1, x / 1, x + 0 and x - 0 return the memory of x.",
        rules=["mul.returns-copy"],
        kinds=["aliasing"],
        shows=_neutral_step_aliases,
        reproducer="counting(3) * 1",
        releases=">=2.14",
        upstream=f"{_ISSUES}/197893",
    ),
    _in_program(
        "clone-of-written-argument",
        "A clone of an argument that the program has written to is that argument's memory.",
        rules=["clone.returns-copy"],
        kinds=["aliasing"],
        shows=_copy_of_written_argument,
        reproducer="x = counting(3, 3)\nx[2] = 3\ncounting(3).copy_(counting(3))\nx.clone()",
    ),
    _in_program(
        "view-of-merged-argument",
        "Where two arguments share a storage and one is written to, a returned view of one is "
        "rebuilt on the whole storage. It has other elements, or the call raises.",
        rules=["select.values"],
        kinds=["wrong-value", "refuses-valid", "wrong-shape", "wrong-strides"],
        shows=_returns_view_of_merged_argument,
        reproducer="""
            x = counting(4)
            part = x.as_strided((2,), (1,), 1)
            x.add_(1)
            part.select(0, 0)
        """,
        modes=_BOTH,
        upstream=f"{_ISSUES}/198095",
    ),
    _in_program(
        "ignores-negative-bit",
        "An argument's lazy negative bit is ignored.",
        rules=["sub.values"],
        kinds=["wrong-value", "wrong-grad", "stray-write"],
        shows=lambda plan, _: any(x.neg for x in plan.case.inputs),
        reproducer="tensor([1.0, 2.0], neg=True) - 0",
    ),
    _in_call(
        "extremes-of-bytes",
        "Vectorised extremes of int8 and uint8 are wrong.",
        rules=[
            "amax.values",
            "amin.values",
            "max.values",
            "min.values",
            "argmax.values",
            "argmin.values",
        ],
        kinds=["wrong-value"],
        when=lambda call, _: call.input.dtype in (dtypes.int8, dtypes.uint8),
        reproducer="""
            tensor(
                [-3, -3, -3, -3, -4, -1, -1, -5, -6, -5, -2, -2, -7, -7, -8, -8, -9, -9],
                dtype=torch.int8,
            ).amax()
        """,
        devices=["cpu"],
    ),
    _in_call(
        "any-of-uint8-is-bool",
        "any of a uint8 tensor gives bool, and not uint8.",
        rules=["any.dtype"],
        kinds=["wrong-dtype"],
        when=lambda call, _: call.input.dtype is dtypes.uint8,
        reproducer="tensor([[1, 0, 0]], dtype=torch.uint8).any(1)",
    ),
    _in_call(
        "floor-of-rounded-quotient",
        "Floor division of floats floors a quotient that is already rounded, so it can be 1 too "
        "large.",
        rules=["floor_divide.values", "div.values"],
        kinds=["wrong-value"],
        when=_floors,
        reproducer="torch.floor_divide(tensor([1.0]), tensor([0.1]))",
    ),
    _in_call(
        "round-multiplies-by-tenth",
        "round with decimals multiplies by an inexact 0.1, and misses the nearest float.",
        rules=["round.values", "round.in-place", "round.out"],
        kinds=["wrong-value", "stray-write"],
        when=lambda call, _: call.decimals,
        reproducer="tensor([-2.8125], dtype=torch.float64).round(decimals=1)",
    ),
    _in_call(
        "new-ones-drops-requires-grad",
        "new_ones ignores requires_grad=True.",
        rules=["new_ones.requires-grad"],
        kinds=["wrong-requires-grad"],
        when=lambda call, _: call.as_written.kwargs.get("requires_grad"),
        reproducer="counting(2).new_ones(3, requires_grad=True)",
        modes=_BOTH,
    ),
    _in_call(
        "fill-diagonal-offset",
        "fill_diagonal_ on an argument with a storage offset fails to compile.",
        rules=["fill_diagonal_.accepts-valid"],
        kinds=["refuses-valid"],
        when=lambda call, mismatch: call.input.offset and "out of bounds" in mismatch.message,
        reproducer="counting(3, 3, offset=3).fill_diagonal_(1.0)",
        releases="<2.16",
        modes=_BOTH,
    ),
    _in_call(
        "diagonal-huge-offset",
        "diagonal with an offset near 2**62 fails to compile.",
        rules=["diagonal.accepts-valid"],
        kinds=["refuses-valid"],
        when=lambda call, _: abs(call.offset) >= 2**62,
        reproducer="counting(3, 2).diagonal(4611686018427387905, 1, 0)",
        modes=_BOTH,
    ),
    _in_program(
        "views-of-intermediate-are-apart",
        "Two results that are views of one intermediate tensor each get memory of their own.",
        rules=["split.returns-views"],
        kinds=["aliasing"],
        shows=_views_of_intermediate_are_apart,
        reproducer="(-counting(9, 5, strides=(1, 9))).split(6)",
    ),
    _in_program(
        "negation-assumes-no-overflow",
        "The negation of the lowest int32 or int64 wraps, but a fused step acts as if it did not.",
        rules=["argmax.values"],
        kinds=["wrong-value"],
        shows=_negates_lowest_integer,
        reproducer="(-tensor([[-2147483648, 5, 2], [1, -2147483648, 1]], dtype=torch.int32)).argmax(0)",
    ),
    _in_program(
        "numpy-scalar-is-a-tensor",
        "A NumPy scalar counts as a 0-dim tensor, and not as a number, in type promotion.",
        rules=["mul.dtype"],
        kinds=["wrong-dtype"],
        shows=_has_numpy_scalar,
        reproducer="tensor(-0.5, dtype=torch.bfloat16).mul(np.float64(0.5))",
        modes=_BOTH,
    ),
    _in_call(
        "mm-of-empty-bools",
        "mm of bool matrices with an empty result fails to compile.",
        rules=["mm.accepts-valid"],
        kinds=["refuses-valid"],
        when=lambda call, _: call.input.dtype is dtypes.bool_ and not call.mat2.numel(),
        reproducer="counting(1, 4, dtype=torch.bool).mm(counting(4, 0, dtype=torch.bool))",
    ),
    _in_call(
        "prod-to-bool",
        "prod with dtype=torch.bool fails to compile.",
        rules=["prod.accepts-valid"],
        kinds=["refuses-valid"],
        when=lambda call, _: call.dtype is dtypes.bool_,
        reproducer="tensor([1, 2, 3]).prod(dtype=torch.bool)",
    ),
    _in_call(
        "as-strided-scatter-offset",
        "as_strided_scatter fails to compile where the part lies past as many cells as the input "
        "has elements.",
        rules=["as_strided_scatter.accepts-valid"],
        kinds=["refuses-valid"],
        when=lambda call, mismatch: call.input.offset and "out of bounds" in mismatch.message,
        reproducer="torch.as_strided_scatter(counting(2, offset=1), tensor([7.0]), (1,), (1,), 2)",
        releases="<2.16",
        modes=_BOTH,
    ),
    _in_call(
        "as-strided-scatter-outside-input",
        "as_strided_scatter fails to compile where the part has cells of the storage that lie "
        "outside the input.",
        rules=["as_strided_scatter.accepts-valid"],
        kinds=["refuses-valid"],
        when=lambda _, mismatch: "aliasing a larger storage" in mismatch.message,
        reproducer="torch.as_strided_scatter(counting(1, offset=2), tensor([7.0, 8.0]), (2,), (2,), 0)",
        releases=">=2.14",
    ),
    _in_program(
        "view-of-intermediate-is-restrided",
        "A view of an intermediate tensor that is not contiguous has other strides than in eager "
        "mode.",
        rules=["getitem.strides"],
        kinds=["wrong-strides"],
        shows=_restrides_view_of_intermediate,
        reproducer="counting(4, 2, strides=(1, 4)).clone().unsqueeze(0)[-1:1, :, -2]",
    ),
    _in_program(
        "any-of-uint8-misleads-next-step",
        "A step that reads any of a uint8 tensor takes it for bool. It may fail to compile.",
        rules=["neg.accepts-valid"],
        kinds=["refuses-valid", "wrong-value", "wrong-dtype"],
        shows=_reads_any_of_bytes,
        reproducer="-counting(4, 3, 3, strides=(1, 12, 4), dtype=torch.uint8).any(2)",
    ),
    _in_call(
        "addcmul-of-integers-in-float",
        "addcmul_ with a value computes integers in float32.",
        rules=["addcmul.in-place"],
        kinds=["stray-write"],
        when=lambda call, _: call.input.dtype.is_integer and "value" in call.as_written.kwargs,
        reproducer="""
            x = tensor([5], dtype=torch.int32)
            y = tensor([113], dtype=torch.int32)
            x.addcmul_(y, tensor([1379447457], dtype=torch.int32), value=-1)
        """,
    ),
    _in_call(
        "addcdiv-by-zero-value-aliases-input",
        "addcdiv with a value of 0 returns the memory of its input.",
        rules=["addcdiv.returns-copy"],
        kinds=["aliasing"],
        when=lambda call, _: call.value == 0,
        reproducer="torch.addcdiv(counting(3), counting(3), tensor([1.0]), value=False)",
        releases="<2.16",
    ),
    _in_call(
        "detach-in-place-keeps-flag",
        "detach_ leaves an argument requiring grad.",
        rules=["detach_.requires-grad"],
        kinds=["wrong-requires-grad"],
        when=lambda call, _: call.input.requires_grad,
        reproducer="torch.detach_(tensor(1.0, requires_grad=True))",
        modes=_BOTH,
    ),
    _in_call(
        "index-add-stepped-index",
        "index_add to a permuted tensor misreads an index that has gaps. It may abort.",
        rules=["index_add.values", "index_add.in-place", "index_add.accepts-valid"],
        kinds=["wrong-value", "stray-write", "crash"],
        when=lambda call, _: (
            isinstance(call.as_written.args[0], Step) and not call.index.is_contiguous()
        ),
        reproducer="""
            index = tensor([1, 1, 0, 1, 1, 0, 1], shape=(3,), strides=(2,), offset=1)
            torch.index_add(-counting(3, 7, 2, strides=(7, 1, 21)), 0, index, counting(3, 7, 2))
        """,
        releases="<2.16",
    ),
    _in_call(
        "index-copy-from-itself",
        "index_copy with one intermediate tensor as input and source overwrites it as it reads.",
        rules=["index_copy.values"],
        kinds=["wrong-value"],
        when=lambda call, _: call.source is call.input,
        reproducer="x = counting(2, 3) - 2\nx.index_copy(0, tensor([1, 0]), x)",
        releases="<2.16",
    ),
    _in_call(
        "pow-in-place-of-bools",
        "pow_ of a bool tensor by a bool fails to compile.",
        rules=["pow.accepts-valid"],
        kinds=["refuses-valid"],
        when=lambda call, mismatch: (
            isinstance(call.exponent, bool) and "with dtype torch.bool" in mismatch.message
        ),
        reproducer="tensor([True, False]).pow_(False)",
        modes=_BOTH,
    ),
    _in_call(
        "scaled-number-overflows",
        "add and sub fail to compile where an integer times alpha does not fit int64.",
        rules=["sub.accepts-valid", "add.accepts-valid"],
        kinds=["refuses-valid"],
        when=lambda call, _: (
            isinstance(call.other, int) and not dtypes.int64.holds(call.other * call.alpha)
        ),
        reproducer="tensor([1, 2]).sub(-(2**63), alpha=7)",
        releases="<2.16",
        modes=_BOTH,
    ),
    _in_call(
        "sum-of-floats-to-bytes",
        "A vectorised sum of floats with dtype=torch.int8 or uint8 is wrong.",
        rules=["sum.values"],
        kinds=["wrong-value"],
        when=lambda call, _: (
            call.dtype in (dtypes.int8, dtypes.uint8) and call.input.dtype.is_inexact
        ),
        reproducer="counting(20).sum(dtype=torch.int8)",
        devices=["cpu"],
    ),
    _in_call(
        "take-one-aliases-input",
        "take with a 0-dim index returns a view of its input.",
        rules=["take.returns-copy"],
        kinds=["aliasing"],
        when=lambda call, _: not call.index.ndim,
        reproducer="counting(2).take(tensor(0))",
        releases=">=2.14",
    ),
]
