"""Puts a call among cheap neighbours. A compiler goes wrong where it fuses or drops steps."""

from dataclasses import replace
from math import prod
from typing import Any

from torchconform.reference.core import dtypes
from torchconform.reference.core.case import Case, Input, Item, Step, leaves, step
from torchconform.reference.core.dtypes import DType
from torchconform.reference.core.fills import Fill
from torchconform.reference.core.semantics import is_in_place
from torchconform.reference.core.shapes import Shape, dense_strides, replaced
from torchconform.reference.core.tensor import Tensor
from torchconform.strategies.core.draw import Draw
from torchconform.strategies.core.forms import result_of

Name = Input | Step


def in_context(draw: Draw, case: Case) -> Case:
    """With views and arithmetic before it, and perhaps a reader of its result or its inputs."""
    if any(step.script for step in case.steps):  # an optimiser, say, takes only leaves
        return case
    last = case.steps[-1]
    trains = last.model.op == "backward"
    written = [x for each in case.steps for x in _targets(each)]
    seeds = list(leaves(last.args, Input)) if trains else []
    free = [x for x in case.inputs if _holds_data(x) and x not in seeds]
    made: dict[Any, Any] = {}
    readers = []
    for x in free:
        if x in written and not x.requires_grad and draw.sometimes(0.25):
            made[x], alias = _sharing_a_storage(x)
            readers.append(_arithmetic(draw, alias, x.dtype))
        elif draw.sometimes(0.8):
            made[x] = _view(draw, x)
            if x not in written and draw.sometimes(0.75):
                made[x] = _arithmetic(draw, made[x], x.dtype)
    case = substituted(case, made)
    if trains:
        return case
    result = result_of(case) if draw.sometimes(0.3) else None
    if isinstance(result, Tensor) and result.place != "numpy":
        readers.insert(0, _reader(draw, case.steps[-1], result))
    if (plain := list(filter(_holds_data, case.inputs))) and draw.sometimes(0.25):
        x = draw.varied(plain)
        readers.append(_neutral(draw, x, x.dtype))
    everything = Case.of(*case.steps, *readers).steps
    return Case.of(*filter(_is_layout, everything), *everything)


def substituted(case: Case, changes: dict[Any, Any]) -> Case:
    """The case with some of its inputs and steps replaced."""
    renamed = dict(changes)

    def renewed(value: Any) -> Any:
        if isinstance(value, Item):
            return Item(renamed[value.call], value.index)
        return renamed.get(value, value) if isinstance(value, Input | Step) else value

    kept = [each for each in case.steps if each not in changes]
    for old in kept:
        renamed[old] = old.changed(renewed)
    return Case.of(*map(renamed.__getitem__, kept))


def _targets(call: Step) -> list[Any]:
    in_place = is_in_place(call.function) or call.kwargs.get("inplace")
    return [call.args[0]] if in_place else list(leaves(call.kwargs.get("out"), Input))


def _holds_data(x: Input) -> bool:
    """Unlike indices, whose values must stay in range."""
    free = isinstance(x.contents, Fill) and x.contents.pattern not in ("between", "distinct")
    return free and x.place == "device"


def _is_layout(call: Step) -> bool:
    return call.function == "Tensor.as_strided" and isinstance(call.args[0], Input)


def _sharing_a_storage(x: Input) -> tuple[Step, Step]:
    """The input, and all of its storage, as two views of one buffer."""
    buffer = replace(x, shape=(x.size,), strides=(1,), offset=0, conj=False, neg=False)
    layouts = (x.shape, x.strides, x.offset), ((x.size,), (1,), 0)
    view, whole = (step("Tensor.as_strided", buffer, *layout) for layout in layouts)
    return view, whole


def _view(draw: Draw, x: Input) -> Name:
    kind = draw.varied({"none": 2, "permuted": 5, "sliced": 2})
    if kind == "none" or not x.ndim:
        return x
    if kind == "permuted" and x.ndim > 1:
        turn = draw.varied(range(1, x.ndim))
        order = [(dim + turn) % x.ndim for dim in range(x.ndim)]
        base = _dense(x, tuple(x.shape[order.index(dim)] for dim in range(x.ndim)))
        return step("Tensor.permute", base, order)
    dim = draw.varied(range(x.ndim))
    size, part = draw.varied(
        [(x.shape[dim] + 1, slice(1, None)), (2 * x.shape[dim], slice(None, None, 2))]
    )
    base = _dense(x, replaced(x.shape, dim, size))
    return step("operator.getitem", base, (*[slice(None)] * dim, part))


def _dense(x: Input, shape: Shape) -> Input:
    fill, size = x.contents, prod(shape)
    assert isinstance(fill, Fill)
    fill = replace(fill, placed=tuple((at % size, value) for at, value in fill.placed))
    return replace(x, shape=shape, strides=dense_strides(shape), offset=0, size=size, contents=fill)


def _arithmetic(draw: Draw, x: Name, dtype: DType) -> Step:
    """A step that keeps the dtype and the shape."""
    if draw.sometimes(0.2):
        return _neutral(draw, x, dtype)
    if dtype is dtypes.bool_:
        return step("operator.invert", x)
    return draw.varied(
        [step("operator.neg", x), step("operator.sub", x, 2), step("operator.mul", x, 2)]
    )


def _neutral(draw: Draw, x: Name, dtype: DType) -> Step:
    """A step that changes no value, and must still give a copy."""
    steps = [step("Tensor.clone", x)]
    if dtype is not dtypes.bool_:
        steps += [
            step(f"operator.{name}", x, k) for name, k in (("mul", 1), ("add", 0), ("sub", 0))
        ]
    if dtype.is_inexact:
        steps.append(step("operator.truediv", x, 1))
    return draw.varied(steps)


def _reader(draw: Draw, y: Step, result: Tensor) -> Step:
    kind = draw.varied(["arithmetic", "view", "sum", "write"])
    if kind == "view":
        return step("Tensor.transpose", y, 0, -1)
    if kind == "sum":
        return step("Tensor.sum", y, draw.varied([0, -1]))
    if kind == "write":
        return step("Tensor.add_", y, True if result.dtype is dtypes.bool_ else 1)
    return _arithmetic(draw, y, result.dtype)
