"""Makes a user's declaration an operation with rules."""

import inspect
from dataclasses import dataclass, replace
from functools import cached_property

from torchconform.custom.adapter import Adapter
from torchconform.custom.declaration import Declaration
from torchconform.custom.strategy import draw_call
from torchconform.custom.witnesses import witnesses_of
from torchconform.reference.core.case import Step
from torchconform.reference.core.semantics import Model
from torchconform.spec.operation import Operation
from torchconform.spec.rule import Rule
from torchconform.strategies.core.draw import Draw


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
        return replace(draw_call(declared.arguments, draw), function=spelling, own=model)

    witnesses = witnesses_of(declared, strategy)
    example = witnesses[None]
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
