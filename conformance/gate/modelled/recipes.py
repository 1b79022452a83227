"""Cases as data, which give the very same cases whatever Hypothesis or NumPy is installed."""

from dataclasses import replace
from typing import Any

import msgspec

from torchconform.judge.state import decode
from torchconform.reference.core import dtypes
from torchconform.reference.core.case import Case, Input, Step, mapped, plain
from torchconform.reference.core.context import Context
from torchconform.reference.core.fills import Fill
from torchconform.reference.core.parse import parse_value
from torchconform.reference.core.semantics import NO_MODELS, Models, built_in_models
from torchconform.reference.core.shapes import Shape, dense_strides
from torchconform.reference.core.source import literal

MAX_ELEMENTS = 2**24  # of one stored tensor, and of its storage
MAX_TOTAL_ELEMENTS = 2**28  # of the storages of one operation's cases


class _Fill(msgspec.Struct, array_like=True):
    pattern: str
    seed: int
    low: int
    high: int
    placed: list[tuple[int, bool | int | float | tuple[float, float]]]  # text has no -nan


class _Input(msgspec.Struct, array_like=True):
    dtype: str
    place: str
    conj: bool
    neg: bool
    requires_grad: bool
    shape: Shape
    strides: Shape | None  # None where they are dense
    offset: int
    spare: int  # the storage's size less the number of elements
    contents: _Fill | bytes


class _Step(msgspec.Struct, array_like=True):
    function: str
    no_grad: bool
    args: str
    kwargs: dict[str, str]
    context: str = ""


class Recipe(msgspec.Struct, array_like=True):
    inputs: list[_Input]
    steps: list[_Step]

    @staticmethod
    def of(case: Case) -> "Recipe":
        steps = [_stored_step(step, case.names) for step in case.steps]
        return Recipe(list(map(_stored_input, case.inputs)), steps)

    def case(self, own: Models = NO_MODELS) -> Case:
        """The text is parsed and never run, and may call only what the model knows."""
        inputs = tuple(map(_input, self.inputs))
        names: dict[str, Any] = {f"x{k}": tensor for k, tensor in enumerate(inputs)}
        steps = []
        for k, step in enumerate(self.steps):
            is_known = step.function in own or step.function in built_in_models()
            if not is_known or not all(map(str.isidentifier, step.kwargs)):
                raise ValueError(f"no operation takes this call of {step.function!r}")
            kwargs = {key: parse_value(text, names) for key, text in step.kwargs.items()}
            args = parse_value(step.args, names)
            context = parse_value(step.context, names) if step.context else None
            if not isinstance(context, Context | None):
                raise ValueError(f"{step.context!r} is no context")
            model = own.get(step.function)
            steps.append(Step(step.function, args, kwargs, step.no_grad, model, context))
            names[f"y{k}"] = steps[-1]
        return Case(inputs, tuple(steps))


def _stored_step(step: Step, names: dict[Any, str]) -> _Step:
    kwargs = {key: literal(value, names) for key, value in step.kwargs.items()}
    context = literal(step.context, names) if step.context else ""
    return _Step(step.function, step.no_grad, literal(tuple(step.args), names), kwargs, context)


def _stored_input(x: Input) -> _Input:
    contents: _Fill | bytes
    if isinstance(fill := x.contents, Fill):
        placed = [
            (at, (value.real, value.imag) if isinstance(value, complex) else value)
            for at, value in mapped(fill.placed, plain)
        ]
        contents = _Fill(fill.pattern, fill.seed, fill.low, fill.high, placed)
    else:
        contents = x.data
    strides = None if x.strides == dense_strides(x.shape) else x.strides
    flags = x.conj, x.neg, x.requires_grad
    spare = x.size - x.numel()
    return _Input(x.dtype.name, x.place, *flags, x.shape, strides, x.offset, spare, contents)


def _fill(fill: _Fill) -> Fill:
    placed = ((at, complex(*z) if isinstance(z, tuple) else z) for at, z in fill.placed)
    return Fill(fill.pattern, fill.seed, fill.low, fill.high, tuple(placed))


def _input(x: _Input) -> Input:
    dtype = dtypes.BY_NAME[x.dtype]
    strides = dense_strides(x.shape) if x.strides is None else x.strides
    contents = decode(x.contents, dtype) if isinstance(x.contents, bytes) else _fill(x.contents)
    flags = x.conj, x.neg, x.requires_grad
    tensor = Input(dtype, x.shape, strides, x.offset, 0, contents, *flags, x.place)
    tensor = replace(tensor, size=tensor.numel() + x.spare)
    _check_size(tensor)
    return tensor


def _check_size(x: Input) -> None:
    """Before anything is allocated, here or in the worker."""
    fill = x.contents
    drawn = fill.high - fill.low if isinstance(fill, Fill) and fill.pattern == "distinct" else 0
    if max(x.numel(), x.size, drawn) > MAX_ELEMENTS:
        raise ValueError(f"a tensor is over the limit of {MAX_ELEMENTS:,} elements")
    reaches = [(size - 1) * stride for size, stride in zip(x.shape, x.strides, strict=True)]
    first = x.offset + sum(reach for reach in reaches if reach < 0)
    last = x.offset + sum(reach for reach in reaches if reach > 0)
    if min(x.size, *x.shape, 0) < 0 or (x.numel() and not 0 <= first <= last < x.size):
        raise ValueError("a tensor reaches outside its storage")
