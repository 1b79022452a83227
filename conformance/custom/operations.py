"""Reads a user's module, and makes each of its declarations an operation with rules."""

import importlib
import importlib.util
import inspect
import os
import runpy
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from random import Random

from torchconform.base.errors import UserError
from torchconform.custom.adapter import Adapter, one_line, raised_at
from torchconform.custom.declaration import DECLARATIONS, Declaration, place
from torchconform.reference.core.case import Case, Constant, Input, Step, mapped
from torchconform.reference.core.outcomes import Refused, Unspecified
from torchconform.reference.core.program import Program
from torchconform.reference.core.semantics import BY_SPELLING, models, spelling_of
from torchconform.reference.core.source import MODULES, literal
from torchconform.spec.operation import Operation
from torchconform.spec.rule import Rule
from torchconform.strategies.core.choices import Drawn, Structure
from torchconform.strategies.core.draw import Draw

_PROBES = 200  # calls that the model is tried on at once, to find witnesses and its own errors


@dataclass(frozen=True, eq=False)
class OwnOperation(Operation):
    """Its rules point to the declaration, which `docs` holds the place of."""

    @cached_property
    def rules(self) -> dict[str, Rule]:
        return {
            aspect: replace(rule, docs=self.docs)
            for aspect, rule in super().rules.items()
            if self.gradient or aspect != "requires-grad"
        }


def declarations_in(module: str) -> list[Declaration]:
    """`module` is a file's path or a module's name."""
    earlier = len(DECLARATIONS)
    is_path = module.endswith(".py") or os.sep in module
    file = str(Path(module).absolute())
    if is_path and not os.path.isfile(file):
        raise UserError(f"--declare {module}: there is no such file")
    if (folder := os.path.dirname(file)) not in sys.path:
        sys.path.append(folder)
    try:
        if is_path:
            runpy.run_path(file, run_name=Path(file).stem)
        else:
            spec = importlib.util.find_spec(module)
            file = (spec and spec.origin) or file
            importlib.import_module(module)
    except SyntaxError as error:
        where = place(error.filename or file, error.lineno or 1)
        raise UserError(f"{where}: SyntaxError: {error.msg}") from None
    except (Exception, SystemExit) as error:
        where = raised_at(error, file) or f"--declare {module}"
        raise UserError(f"{where}: {one_line(error)}") from None
    # A module that was imported before declares nothing anew.
    found = DECLARATIONS[earlier:] or [each for each in DECLARATIONS if each.file == file]
    if not found:
        raise UserError(f"--declare {module}: it declares nothing; see torchconform.declare")
    return found


def operation_of(declared: Declaration) -> Operation:
    """It registers the model, too."""
    if taken := BY_SPELLING.get(spelling_of(declared.function)):
        raise UserError(f"{declared.place}: {declared.function} has a model already: {taken.op}")
    spelling = declared.function.replace("torch.nn.functional.", "F.")
    models(spelling, op=declared.name)(Adapter(declared))
    if declared.module:
        MODULES[spelling] = declared.module
    witnesses = _witnesses(declared, spelling)
    if (example := witnesses.get(None)) is None:
        raise UserError(
            f"{declared.place}: all {_PROBES} calls of {declared.name} that were tried are "
            "rejected or unspecified; narrow its arguments"
        )
    # A refusal that no probe met is left to the search, and to its count of idle rules.
    rejects: dict[str, str | tuple[str, str]] = {
        reason: (
            _summary(condition) or f"A call that meets the condition {reason!r} is refused.",
            witnesses.get(f"rejects-{reason}", example),
        )
        for reason, condition in declared.rejects.items()
    }
    if declared.arguments.dims:
        rejects["bad-dim"] = witnesses.get("rejects-bad-dim", example)
    values = _summary(declared.model) or "The result has the model's values."
    return OwnOperation(
        declared.name,
        declared.arguments.strategy,
        example,
        says={
            "values": values + f" It may be off by {declared.ulps:g} ulp." * bool(declared.ulps),
            "dtype": "The result has the declared dtype, and the input's device.",
            "shape": "The result has the model's shape.",
            "gradient": "The gradient is the derivative of the model.",
        },
        rejects=rejects,
        dtypes=declared.dtypes,
        gradient=declared.gradient,
        docs=declared.place,
    )


def _summary(function: object) -> str:
    text = inspect.getdoc(function) if inspect.isfunction(function) else None
    return " ".join((text or "").partition("\n\n")[0].split())


def _witnesses(declared: Declaration, spelling: str) -> dict[str | None, str]:
    """The smallest call under each rule of refusal, and a valid one under None."""
    found: dict[str | None, str] = {}
    for call in sorted(_probes(declared, spelling), key=lambda each: _size(each, declared)):
        rule = None
        try:
            Program().run(call)
        except Refused as refused:
            rule = refused.rule
        except Unspecified:
            continue
        if rule not in found:
            found[rule] = _text(call)
    return found


def _probes(declared: Declaration, spelling: str) -> Iterator[Step]:
    random = Random(0).random
    for k in range(_PROBES):
        draw = Draw(Drawn(Structure(iter(random, None)), 0))
        draw.smooth = k % 2 == 0
        draw.main_dtype(declared.dtypes)
        yield replace(declared.arguments.strategy(draw), function=spelling)


def _size(call: Step, declared: Declaration) -> tuple[int, ...]:
    """A witness should be short, but have elements enough to show something."""
    inputs = Case.of(call).inputs
    cells, first = sum(x.numel() for x in inputs), inputs[0]
    idle = declared.gradient and not first.dtype.is_inexact
    return idle, not 2 <= cells <= 40, first.dtype is not declared.dtypes[0], cells


def _text(call: Step) -> str:
    """As `parse` reads it."""

    def written(value: object) -> object:
        if not isinstance(value, Input):
            return value
        if not value.numel():
            return Constant(f"counting({', '.join(map(str, value.shape))}, dtype={value.dtype})")
        return Constant(f"tensor({literal(value.values.tolist())}, dtype={value.dtype})")

    args, kwargs = mapped((call.args, call.kwargs), written)
    listed = [*map(literal, args), *(f"{name}={literal(x)}" for name, x in kwargs.items())]
    return f"{call.function}({', '.join(listed)})"
