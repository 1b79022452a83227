"""Finds the fixed cases of a user's operation, by trying its model on drawn calls."""

from collections.abc import Callable, Iterator
from random import Random

from torchconform.base.errors import UserError
from torchconform.custom.declaration import Declaration
from torchconform.reference.core.case import Case, Constant, Input, Step, mapped
from torchconform.reference.core.outcomes import Refused, Unspecified
from torchconform.reference.core.program import Program
from torchconform.reference.core.source import literal
from torchconform.strategies.core.choices import Drawn, Structure
from torchconform.strategies.core.draw import Draw

_PROBES = 200  # calls that the model is tried on at once, to find witnesses and its own errors


def witnesses_of(declared: Declaration, strategy: Callable[[Draw], Step]) -> dict[str | None, str]:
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
    if None not in found:
        raise UserError(
            f"{declared.place}: all {_PROBES} calls of {declared.name} that were tried are "
            "rejected or unspecified; narrow its arguments"
        )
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
