"""What the suite knows of an operation, as text."""

from collections import defaultdict
from collections.abc import Iterator
from textwrap import dedent, fill, indent

import numpy as np

from torchconform.checks import catalogue
from torchconform.checks.examples.misconceptions import MISCONCEPTIONS
from torchconform.checks.examples.worked import EXAMPLES, Each
from torchconform.reference.core.accuracy import UNSPECIFIED
from torchconform.reference.core.case import mapped
from torchconform.reference.core.outcomes import Terms
from torchconform.reference.core.parse import parse
from torchconform.reference.core.program import Program
from torchconform.reference.core.tensor import Tensor
from torchconform.spec.check import Check
from torchconform.spec.divergence import Divergence
from torchconform.spec.operation import Operation
from torchconform.spec.registry import Registry


def overview(registry: Registry) -> str:
    families = defaultdict(list)
    for check in catalogue.checks(registry).values():
        families[check.family].append(check.name)
    width = max(map(len, families)) + 2
    lines = [
        fill(
            " ".join(names), 100, initial_indent=family.ljust(width), subsequent_indent=" " * width
        )
        for family, names in families.items()
    ]
    rules = sum(len(check.rules) for check in catalogue.checks(registry).values())
    return "\n".join([*lines, "", f"{rules} rules. `torchconform explain NAME` shows one entry."])


def entry(registry: Registry, name: str) -> str:
    return "\n\n".join(_entry(registry, check) for check in catalogue.select(registry, [name]))


def _entry(registry: Registry, check: Check) -> str:
    ids = {rule.id for rule in check.rules}
    operation = registry.operations.get(check.name)
    listed = () if operation and operation.own else registry.divergences
    known = [each for each in listed if ids.intersection(each.rules)]
    sections = {
        "Spellings": operation.spellings if operation else [],
        "Rules": [_item(rule.id + _scope(rule.releases), rule.statement) for rule in check.rules],
        "Examples (`counting` makes a tensor of 0, 1, 2, ...)": list(
            _examples(check.name, operation)
        ),
        "Misconceptions": [
            _item(f"Not so: {each.belief}", each.truth) + "\n" + indent(each.counterexample, "    ")
            for each in MISCONCEPTIONS
            if each.rule in ids
        ],
        "Known divergences on ordinary inputs": [_known(each) for each in known if each.ordinary],
        "Known divergences at the edge": [_known(each) for each in known if not each.ordinary],
        "Documentation": list(dict.fromkeys(rule.docs for rule in check.rules)),
    }
    parts = (
        f"{title}\n{indent(chr(10).join(items), '  ')}"
        for title, items in sections.items()
        if items
    )
    return "\n\n".join([f"{check.name} ({check.family})", *parts])


def _known(known: Divergence) -> str:
    item = _item(known.id + _scope(known.releases), f"{known.summary} {known.upstream or ''}")
    reproducer = indent(dedent(known.reproducer).strip(), "    ")
    return f"{item}\n{reproducer}" if known.ordinary else item


def _scope(releases: str) -> str:
    return f" (torch {releases})" if releases else ""


def _item(heading: str, text: str) -> str:
    return f"{heading}\n{indent(fill(text, 94, break_on_hyphens=False), '  ')}"


def _examples(name: str, operation: Operation | None) -> Iterator[str]:
    if operation:
        program = Program(Terms("cuda" if operation.devices else "cpu"))
        text = dedent(operation.example).strip()
        result = [program.run(step) for step in parse(text, operation.own).steps][-1]
        yield f"{text}\n  gives {mapped(result, _shown)}"
    for example in (each for each in EXAMPLES if each.op == name):
        several = example.answer.answers if isinstance(example.answer, Each) else [example.answer]
        yield _item(example.text, f"gives {', '.join(map(str, several))}")


def _shown(value: object) -> object:
    if not isinstance(value, Tensor):
        return value
    if value.slack is not None and (value.slack == UNSPECIFIED).any():
        return f"a tensor of shape {value.shape}"
    return np.round(value.values, 4).tolist() if value.dtype.is_inexact else value.values.tolist()
