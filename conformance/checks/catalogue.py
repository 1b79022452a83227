"""Every check of the suite, and which of them a selection names."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from types import MappingProxyType

from torchconform.base.errors import UserError
from torchconform.base.text import unknown
from torchconform.checks.examples.check import Counterexamples, WorkedExamples
from torchconform.checks.mnist.smoke import SmokeTest
from torchconform.search.compiled import CompiledSearch
from torchconform.search.eager import Search
from torchconform.spec.bench import Bench
from torchconform.spec.check import Check, Report
from torchconform.spec.operation import Operation
from torchconform.spec.registry import Registry
from torchconform.spec.rule import Rule


@dataclass(frozen=True, eq=False)
class OperationCheck:
    operation: Operation
    family: str

    @property
    def name(self) -> str:
        return self.operation.name

    @property
    def rules(self) -> list[Rule]:
        return list(self.operation.rules.values())

    def run(self, bench: Bench) -> Report:
        search = CompiledSearch if bench.compiles else Search
        return search(self.operation, self.family, bench).run()


@cache
def checks(registry: Registry) -> Mapping[str, Check]:
    found: list[Check] = [
        OperationCheck(operation, family)
        for family, members in registry.families.items()
        for operation in members
    ]
    fixed: list[Check] = [SmokeTest(), WorkedExamples(), Counterexamples()]
    for own in filter(None, (registry.operations.get(check.name) for check in fixed)):
        raise UserError(f"{own.docs}: the name {own.name} is taken; rename the model")
    return MappingProxyType({check.name: check for check in [fixed[0], *found, *fixed[1:]]})


def select(registry: Registry, names: Sequence[str]) -> list[Check]:
    """The checks with these names, or with these spellings (`clip`, `add_`). None means all."""
    by_name: dict[str, list[Check]] = {}
    for check in checks(registry).values():
        spellings = check.operation.spellings if isinstance(check, OperationCheck) else ()
        spelled = (spelling.rpartition(".")[2] for spelling in spellings)
        for name in {check.name, *spelled, *(rule.op for rule in check.rules if rule.op)}:
            by_name.setdefault(name, []).append(check)
    wanted = []
    for name in names:
        if (plain := name if name in by_name else name.rpartition(".")[2]) not in by_name:
            raise UserError(unknown("operation", plain, by_name))
        wanted += by_name[plain]
    return [check for check in checks(registry).values() if check in wanted or not names]
