"""Every check of the suite, and which of them a selection names."""

import difflib
from collections.abc import Sequence
from functools import cache

from torchconform.check import Check
from torchconform.declared import families
from torchconform.examples.check import Counterexamples, WorkedExamples
from torchconform.mnist.smoke import SmokeTest
from torchconform.reference.core.semantics import spellings_of
from torchconform.reports.errors import UserError
from torchconform.search import OperationCheck


@cache
def checks() -> dict[str, Check]:
    found: list[Check] = [
        OperationCheck(operation, family)
        for family, operations in families().items()
        for operation in operations
    ]
    fixed: list[Check] = [WorkedExamples(), Counterexamples()]
    return {check.name: check for check in [SmokeTest(), *found, *fixed]}


def select(names: Sequence[str]) -> list[Check]:
    """The checks with these names, or with these spellings (`clip`, `add_`). None means all."""
    by_name: dict[str, list[Check]] = {}
    for check in checks().values():
        spelled = (spelling.rpartition(".")[2] for spelling in spellings_of(check.name))
        for name in {check.name, *spelled, *(rule.op for rule in check.rules if rule.op)}:
            by_name.setdefault(name, []).append(check)
    wanted = []
    for name in names:
        if (plain := name if name in by_name else name.rpartition(".")[2]) not in by_name:
            close = difflib.get_close_matches(plain, by_name)
            hint = f"did you mean {' or '.join(close)}?" if close else "see `torchconform explain`"
            raise UserError(f"unknown operation {name!r}; {hint}")
        wanted += by_name[plain]
    return [check for check in checks().values() if check in wanted or not names]
