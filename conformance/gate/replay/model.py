"""Asks the model whether a build is right about a replayed call."""

import math
from typing import Any

import numpy as np

from torchconform.gate.replay.observing import Replayed
from torchconform.gate.replay.script import Script
from torchconform.reference.core import dtypes
from torchconform.reference.core.case import DEVICE, Case, Constant, Input, Step, leaves, mapped
from torchconform.reference.core.semantics import Model
from torchconform.search.trial import attempt
from torchconform.spec.bench import Bench
from torchconform.spec.registry import Registry

_MOST_CELLS = 2**16  # the model is written to be read, not to be fast


def conforms(bench: Bench, script: Script, old: Replayed) -> bool | None:
    """None if the model has no say. `old` shapes the case, so both builds get the same one."""
    spelling = _spelling(script, bench.registry)
    if spelling is None or not _fits(script, old):
        return None
    try:
        case = _case(spelling, bench.registry.own.get(spelling), script, old)
        outcome = attempt(bench, case, bench.patience).ruling.outcome
    except (ArithmeticError, AssertionError, AttributeError, LookupError, TypeError, ValueError):
        return None  # an argument that the model does not know
    return {"passed": True, "failed": False}.get(outcome)


def _spelling(script: Script, registry: Registry) -> str | None:
    name = script.call.name
    last = name.rpartition(".")[2].strip("_")
    if not name.startswith("torch.Tensor."):
        candidates = [name.replace("torch.nn.functional.", "F.")]
    elif script.call.form == "get":
        candidates = [f"attribute.{last}"]
    elif name.endswith("__"):
        candidates = [f"operator.{last}", f"builtins.{last}"]
    else:
        candidates = [name.removeprefix("torch.")] * (script.call.form == "method")
    return next((each for each in candidates if each in registry.models), None)


def _fits(script: Script, old: Replayed) -> bool:
    arguments = (script.args, script.kwargs)
    if script.call.autocast or any(each != DEVICE for each in leaves(arguments, Constant)):
        return False
    cells = sum(tensor.numel() for tensor in script.inputs.values())
    if old.returned:
        cells += sum(math.prod(part.shape or ()) for part in old.parts.values())
    elif old.error and (old.error.type == "hang" or "alloc" in old.error.text):
        return False
    else:  # its integers may be the sizes of a result
        cells += math.prod(max(abs(n), 1) for n in leaves(arguments, int))
    return cells <= _MOST_CELLS


def _case(spelling: str, own: Model | None, script: Script, old: Replayed) -> Case:
    def operand(value: Any) -> Any:
        is_copied = isinstance(value, Input) and value in script.copied
        return Step("Tensor.clone", (value,)) if is_copied else value

    args, kwargs = mapped((tuple(script.args), script.kwargs), operand)
    step = Step(spelling, args, kwargs, no_grad=script.call.grad_mode != "enabled", own=own)
    result = old.parts.get("y")
    dtype = dtypes.BY_NAME.get((result.dtype or "").removeprefix("torch.")) if result else None
    if result and dtype and any(name.endswith(".grad") for name in old.parts):
        weights = np.arange(1, math.prod(result.shape or ()) + 1) % 7 / 4
        seed = Input.of(weights.reshape(result.shape or ()), dtype)
        step = Step("Tensor.backward", (step, seed))
    return Case.of(step)
