"""Asks the model whether a build is right about a replayed call."""

import math
from typing import Any

import numpy as np

from torchconform.gate.replay.observing import Replayed
from torchconform.gate.replay.script import Script
from torchconform.gate.workload import RecordedCall
from torchconform.reference.core import dtypes
from torchconform.reference.core.case import (
    DEVICE,
    Case,
    Constant,
    Input,
    Item,
    Step,
    leaves,
    mapped,
)
from torchconform.reference.shell_dtypes import TAKE_SHELL_DTYPES, shell_dtypes_of
from torchconform.search.trial import attempt
from torchconform.spec.bench import Bench
from torchconform.spec.registry import Registry

_MOST_CELLS = 2**16  # the model is written to be read, not to be fast
#: What the model raises for an argument that it does not know.
UNKNOWN_ARGUMENT = (
    ArithmeticError, AssertionError, AttributeError, LookupError, TypeError, ValueError,
)  # fmt: skip


def conforms(bench: Bench, script: Script, old: Replayed) -> bool | None:
    """None if the model has no say. `old` shapes the case, so both builds get the same one."""
    try:
        step = step_of(script, bench.registry)
        if step is None or cells_of(script, old) > _MOST_CELLS:
            return None
        backward = "y" in old.parts and any(name.endswith(".grad") for name in old.parts)
        outcome = attempt(bench, case_of(step, old, backward), bench.patience).ruling.outcome
    except UNKNOWN_ARGUMENT:
        return None
    return {"passed": True, "failed": False}.get(outcome)


def spelling(call: RecordedCall, registry: Registry) -> str | None:
    name = call.name
    last = name.rpartition(".")[2].strip("_")
    if not name.startswith("torch.Tensor."):
        candidates = [name.replace("torch.nn.functional.", "F.")]
    elif call.form == "get":
        candidates = [f"attribute.{last}"]
    elif name.endswith("__"):
        candidates = [f"operator.{last}", f"builtins.{last}"]
    else:
        candidates = [name.removeprefix("torch.")] * (call.form == "method")
    return next((each for each in candidates if each in registry.models), None)


def cells_of(script: Script, seen: Replayed) -> float:
    """How many the model would have to hold."""
    cells = sum(tensor.numel() for tensor in script.inputs.values())
    if seen.returned:
        return cells + sum(math.prod(part.shape or ()) for part in seen.parts.values())
    if seen.error and (seen.error.type == "hang" or "alloc" in seen.error.text):
        return math.inf
    # Its integers may be the sizes of a result.
    return cells + math.prod(max(abs(n), 1) for n in leaves((script.args, script.kwargs), int))


def step_of(script: Script, registry: Registry) -> Step | None:
    """None if the model cannot make the call."""

    def operand(value: Any) -> Any:
        is_copied = isinstance(value, Input) and value in script.copied
        return Step("Tensor.clone", (value,)) if is_copied else value

    call, arguments = script.call, (tuple(script.args), script.kwargs)
    name = spelling(call, registry)
    if not name or call.autocast or any(each != DEVICE for each in leaves(arguments, Constant)):
        return None
    args, kwargs = mapped(arguments, operand)
    step = Step(name, args, kwargs, no_grad=call.grad_mode != "enabled", own=registry.own.get(name))
    return step if step.model.op in TAKE_SHELL_DTYPES or not shell_dtypes_of(step) else None


def case_of(step: Step, seen: Replayed, backward: bool) -> Case:
    """Of several results, the backward pass takes the first."""
    result = seen.parts.get("y") or seen.parts.get("y[0]")
    dtype = dtypes.BY_NAME.get((result.dtype or "").removeprefix("torch.")) if result else None
    if not (backward and result and dtype):
        return Case.of(step)
    weights = np.arange(1, math.prod(result.shape or ()) + 1) % 7 / 4
    seed = Input.of(weights.reshape(result.shape or ()), dtype)
    return Case.of(Step("Tensor.backward", (step if "y" in seen.parts else Item(step, 0), seed)))
