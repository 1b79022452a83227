"""Makes a user's declaration an operation with rules."""

import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from random import Random

from torchconform.base.errors import UserError
from torchconform.custom.adapter import Adapter
from torchconform.custom.declaration import Declaration
from torchconform.reference.core.case import Case, Constant, Input, Step, mapped
from torchconform.reference.core.outcomes import Refused, Unspecified
from torchconform.reference.core.program import Program
from torchconform.reference.core.semantics import Model
from torchconform.reference.core.source import literal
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


def operation_of(declared: Declaration) -> Operation:
    spelling = declared.function.replace("torch.nn.functional.", "F.")
    model = Model(declared.name, Adapter(declared), (spelling,), module=declared.module)

    def strategy(draw: Draw) -> Step:
        return replace(declared.arguments.strategy(draw), function=spelling, own=model)

    witnesses = _witnesses(declared, strategy)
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
        strategy,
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
        own={spelling: model},
    )


def _summary(function: object) -> str:
    text = inspect.getdoc(function) if inspect.isfunction(function) else None
    return " ".join((text or "").partition("\n\n")[0].split())


def _witnesses(declared: Declaration, strategy: Callable[[Draw], Step]) -> dict[str | None, str]:
    """The smallest call under each rule of refusal, and a valid one under None."""
    found: dict[str | None, str] = {}
    for call in sorted(_probes(declared, strategy), key=lambda each: _size(each, declared)):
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


def _probes(declared: Declaration, strategy: Callable[[Draw], Step]) -> Iterator[Step]:
    random = Random(0).random
    for k in range(_PROBES):
        draw = Draw(Drawn(Structure(iter(random, None)), 0))
        draw.smooth = k % 2 == 0
        draw.main_dtype(declared.dtypes)
        yield strategy(draw)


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
