"""The declaration of an operation: its strategy, its rules and their witnesses."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from functools import cached_property

from torchconform.reference.core import dtypes as all_dtypes
from torchconform.reference.core.case import Case
from torchconform.reference.core.dtypes import DType
from torchconform.reference.core.parse import parse
from torchconform.reference.core.semantics import Models, is_in_place, spellings_of
from torchconform.spec.contexts import CONTEXTS, ContextRule
from torchconform.spec.rule import Device, Rule
from torchconform.strategies.core.choices import Odometer
from torchconform.strategies.core.contexts import ContextGenerator
from torchconform.strategies.core.draw import Draw
from torchconform.strategies.core.forms import Generator, Strategy, with_backward, with_out

DOCS = "https://docs.pytorch.org/docs/stable"

#: What a result shares with the inputs: the rule's name and its statement.
Sharing = tuple[str, str]
COPY: Sharing = ("returns-copy", "The result shares no memory with the inputs.")
VIEWS: Sharing = ("returns-views", "The result is a view: it shares the input's memory.")

#: An operation whose only in-place form is `inplace=True` says this itself, and pins a witness.
IN_PLACE = (
    "The in-place form returns its target, writes to the target's elements alone and moves its "
    "version counter. A target that cannot take the result is refused."
)

_STATEMENTS = {
    "accepts-valid": "A valid call returns. No call crashes, hangs or trips an internal assert.",
    "dtype": "The result has the input's dtype and device.",
    "shape": "The result has the input's shape.",
    "keeps-inputs": "The inputs' values, layouts and version counters stay as they are.",
    "requires-grad": "The result joins autograd's graph exactly when it is differentiable in an "
    "input that requires grad.",
    "gradient": "The gradient is the derivative of the documented function.",
    "out": "With out=, the result goes to that tensor's elements and nowhere else, and its "
    "version counter moves. A destination that cannot take it is refused.",
    "in-place": IN_PLACE,
}
_REFUSALS = {
    "bad-dim": "A dim outside the tensor's rank is refused.",
    "repeated-dim": "A dim that is named twice is refused.",
    "mismatch": "Shapes that do not broadcast are refused.",
    "devices": "A host tensor is refused beside a device tensor, unless it is 0-dim.",
}
_ONLY_ON: dict[str, Sequence[Device]] = {
    "rejects-devices": ("accelerator",),
    "rejects-zero-divisor": ("cpu",),
}
_STRUCTURAL = ("accepts-valid", "dtype", "shape", "requires-grad", "sharing", "strides")


@dataclass(frozen=True, eq=False)
class Operation:
    """A name that no model has is a scenario: programs of other operations, under one rule."""

    name: str
    strategy: Strategy | None
    #: A valid call, as `reference/core/parse.py` reads it. It witnesses the rules of valid calls.
    example: str
    #: Statements by aspect: "values" always; "dtype", "shape" or any other where the usual one
    #: is not so; "strides" where the docs promise them; any `promise_aspect` of the model.
    says: Mapping[str, str]
    #: Rules `rejects-NAME`: a witness, after its statement unless the usual one will do.
    rejects: Mapping[str, str | tuple[str, str]] = field(default_factory=dict)
    sharing: Sharing | None = COPY  # None if the result is no tensor
    dtypes: Sequence[DType] = all_dtypes.ALL
    out: bool = False
    gradient: bool = False
    docs: str = ""  # a page under DOCS; by default that of the first spelling
    releases: Mapping[str, str] = field(default_factory=dict)  # by aspect, where not all
    devices: Sequence[Device] = ()  # those that can run it, where not all
    pinned: Sequence[str] = ()  # more fixed cases
    effort: float = 1.0  # its share of cases, where they cost much more or less than usual
    own: Models = field(default_factory=dict)  # its model, if a user declared it

    @cached_property
    def spellings(self) -> list[str]:
        return list(self.own) or spellings_of(self.name)

    @cached_property
    def generator(self) -> Generator | None:
        if self.strategy is None:
            return None
        return Generator(self.spellings, self.strategy, self.dtypes, self.out, self.gradient)

    @cached_property
    def contexts(self) -> dict[str, ContextRule]:
        """By name. Nothing says that a user's own operation works in any."""
        if self.own or not (self.spellings and self.strategy):
            return {}
        possible = (each for each in CONTEXTS if self.sharing or not each.needs_tensors)
        return {each.name: each for each in possible if each.covers(self._example, self.gradient)}

    def generator_in(self, context: str) -> ContextGenerator:
        assert self.generator is not None
        return self.contexts[context].generator.like(self.generator)

    @cached_property
    def rules(self) -> dict[str, Rule]:
        """By aspect."""
        aspects = {"values": True}
        if self.spellings:
            pure = not all(map(is_in_place, self.spellings))
            aspects |= dict.fromkeys(("dtype", "shape", "requires-grad"), self.sharing is not None)
            aspects |= {
                "accepts-valid": True,
                "sharing": self.sharing is not None and pure,
                "strides": "strides" in self.says,
                "keeps-inputs": bool(self._example.inputs),
                "gradient": self.gradient,
                "out": self.out,
                "in-place": "in-place" in self.says or any(map(is_in_place, self.spellings)),
            }
        name, sharing = self.sharing or COPY
        usual = {**_STATEMENTS, "sharing": sharing, **self.says}
        statements = {aspect: usual[aspect] for aspect, applies in aspects.items() if applies}
        statements |= {a: s for a, s in self.says.items() if a not in {*aspects, *_STATEMENTS}}
        for reason, refusal in self.rejects.items():
            statement = _REFUSALS[reason] if isinstance(refusal, str) else refusal[0]
            statements[f"rejects-{reason}"] = statement
        plain = {
            aspect: Rule(
                f"{self.name}.{name if aspect == 'sharing' else aspect}",
                statement,
                f"{DOCS}/{self.docs or self._page()}",
                self.releases.get(aspect, ""),
                _ONLY_ON.get(aspect, self.devices),
                umbrella=not self.spellings,
                needs_values=aspect not in _STRUCTURAL and aspect not in self._refused,
                refused=self._refused.get(aspect, ""),
                is_eager=not self.spellings and bool(self._example.context),
            )
            for aspect, statement in statements.items()
        }
        return plain | {name: self._rule_in(each) for name, each in self.contexts.items()}

    def _rule_in(self, context: ContextRule) -> Rule:
        return Rule(
            f"{self.name}.{context.name}",
            context.statement,
            f"{DOCS}/{context.docs}",
            self.releases.get(context.name, self.releases.get("values", "")),
            self.devices or context.devices,
            context=context.name,
        )

    def rule_for(self, aspect: str) -> Rule:
        if aspect.startswith("rejects-") and aspect not in self.rules:
            raise LookupError(f"the model of {self.name} needs the undeclared rule {aspect}")
        return self.rules.get(aspect, self.rules["values"])

    def rules_met(self, judged: Set[tuple[str, str]]) -> list[str]:
        """The ids of this operation's rules that a case was judged on."""
        aspects = {aspect for op, aspect in judged if op == self.name}
        if not self.spellings and judged:
            aspects = {"values"}
        met = (each for each in aspects if each in self.rules or each.startswith("rejects-"))
        return sorted(self.rule_for(aspect).id for aspect in met)

    @cached_property
    def witnesses(self) -> list[Case]:
        """Fixed cases that between them exercise every rule but those of contexts."""
        texts = (self.example, *self._refused.values(), *self.pinned)
        cases = [parse(text, self.own) for text in texts]
        if not self.spellings:
            return cases
        call, simplest = cases[0].steps[-1], Draw(Odometer(1))
        spellings = call.model.spellings
        if self.gradient and self.name != "backward":
            cases.append(with_backward(call, simplest))
        if self.out:
            function = self.spellings[0] if call.script else spellings[0]
            cases.append(with_out(replace(call, function=function), simplest))
        for spelling in [spelling for spelling in spellings if is_in_place(spelling)][:1]:
            cases.append(Case.of(replace(call, function=spelling)))
        return cases

    def witness_in(self, context: str) -> Case:
        return self.generator_in(context).entered(self._example, Draw(Odometer(1)))

    @cached_property
    def _example(self) -> Case:
        return parse(self.example, self.own)

    @cached_property
    def _refused(self) -> dict[str, str]:
        """The witnesses of refusals, by aspect."""
        return {
            f"rejects-{reason}": each if isinstance(each, str) else each[1]
            for reason, each in self.rejects.items()
        }

    def _page(self) -> str:
        owner, _, name = self.spellings[0].partition(".")
        module = {"torch": "torch", "F": "torch.nn.functional"}.get(owner, "torch.Tensor")
        return f"generated/{module}.{name}.html"
