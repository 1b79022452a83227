"""A case's steps as Python. The worker runs the very lines that a reproducer shows."""

import math
from functools import lru_cache
from itertools import groupby
from textwrap import indent
from typing import Any

import numpy as np

from torchconform.reference.core.case import Case, Constant, Input, Item, Step
from torchconform.reference.core.context import Context
from torchconform.reference.core.operators import ARITHMETIC, AUGMENTED, COMPARISONS, UNARY

#: A backward pass through a backward pass. It is one step, since torch is free in what the first
#: gradients share and in whether they exist, where they are zero.
BACKWARD_TWICE = "builtins.backward_twice"


@lru_cache(maxsize=256)  # several batches of cases are in flight
def step_lines(case: Case) -> list[str]:
    """One piece of code per step, which leaves the step's result under its name."""
    pieces = []
    for region, steps in groupby(case.steps, lambda step: step.context and step.context.region):
        plain = [_statement(step, case.names) for step in steps]
        pieces += _within(region, plain) if region else plain
    return pieces


def _within(region: str, pieces: list[str]) -> list[str]:
    """A `with` cannot span pieces. The worker closes a `region` that an error leaves open."""
    if len(pieces) == 1:
        return [f"with {region}:\n{indent(pieces[0], '    ')}"]
    opening = f"import contextlib\nregion = contextlib.ExitStack()\nregion.enter_context({region})"
    return [f"{opening}\n{pieces[0]}", *pieces[1:-1], f"{pieces[-1]}\nregion.close()"]


def _statement(step: Step, names: dict[Any, str]) -> str:
    owner, _, name = step.function.partition(".")
    result, args = names[step], [literal(arg, names) for arg in step.args]
    if script := step.script:
        kwargs = {key: literal(value, names) for key, value in step.kwargs.items()}
        lines = script(result, *args, **kwargs).splitlines()
    elif owner == "operator" and name in AUGMENTED:
        lines = [f"{result} = {args[0]}", f"{result} {AUGMENTED[name]} {args[1]}"]
    elif step.function == "operator.setitem":
        lines = [f"{result} = {args[0]}", f"{result}[{_index(step.args[1], names)}] = {args[2]}"]
    else:
        lines = [f"{result} = {_expression(step, args, names)}"]
    if step.no_grad:
        lines = ["with torch.no_grad():", *(f"    {line}" for line in lines)]
    if step.context:
        lines = step.context.source(step, result, lines, lambda value: literal(value, names))
    if step.own and step.own.module:
        lines.insert(0, f"import {step.own.module}")
    return "\n".join(lines)


def _expression(step: Step, args: list[str], names: dict[Any, str]) -> str:
    owner, _, name = step.function.partition(".")
    listed = args + [f"{key}={literal(value, names)}" for key, value in step.kwargs.items()]
    match owner:
        case "Tensor":
            return f"{args[0]}.{name}({', '.join(listed[1:])})"
        case "attribute":
            return f"{args[0]}.{name}"
        case "builtins":
            return f"{name}({', '.join(listed)})"
        case "operator" if name == "getitem":
            return f"{args[0]}[{_index(step.args[1], names)}]"
        case "operator" if name in UNARY:
            return f"{UNARY[name]}{args[0]}"
        case "operator":
            left = f"({args[0]})" if args[0].startswith("-") else args[0]
            return f"{left} {(ARITHMETIC | COMPARISONS)[name]} {args[1]}"
    return f"{step.function}({', '.join(listed)})"


def _index(index: Any, names: dict[Any, str]) -> str:
    if isinstance(index, tuple) and index:
        return ", ".join(_index(item, names) for item in index) + "," * (len(index) == 1)
    if isinstance(index, slice):
        parts = (index.start, index.stop, index.step)
        text = ":".join("" if part is None else literal(part, names) for part in parts)
        return text if index.step is not None else text[:-1]
    return literal(index, names)


def literal(value: Any, names: dict[Any, str] | None = None) -> str:
    """Python for a value, in a file that has imported `inf` and `nan`."""
    match value:
        case Input() | Step() if names is not None:
            return names[value]
        case Item() if names is not None:
            return f"{names[value.call]}[{value.index}]"
        case Constant():
            return value.name
        case Context():
            return f"{type(value).__name__}({literal(list(value.arguments), names)[1:-1]})"
        case np.generic():
            name = "bool_" if value.dtype == bool else value.dtype.name
            return f"np.{name}({literal(value.item())})"
        case list():
            return f"[{', '.join(literal(item, names) for item in value)}]"
        case dict():
            items = (f"{key!r}: {literal(item, names)}" for key, item in value.items())
            return f"{{{', '.join(items)}}}"
        case tuple():
            return f"({', '.join(literal(item, names) for item in value)}{',' * (len(value) == 1)})"
        case float() if math.isnan(value) and math.copysign(1, value) < 0:
            return "-nan"
        case complex():
            ordinary = all(part and math.isfinite(part) for part in (value.real, value.imag))
            return repr(value) if ordinary else f"complex({value.real!r}, {value.imag!r})"
    return "..." if value is Ellipsis else repr(value)
