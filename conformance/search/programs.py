"""The programs that are compiled for an operation. Each costs as much as hundreds of cases."""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from itertools import islice
from math import ceil
from random import Random

from torchconform.judge.compiled.prediction import predict
from torchconform.reference.core.case import Case, Input
from torchconform.reference.core.fills import Fill
from torchconform.registry import built_in
from torchconform.reports.results import Selection
from torchconform.search.generation import explore, seed_of
from torchconform.spec.operation import Operation
from torchconform.strategies.core.choices import Decisions
from torchconform.strategies.core.draw import Draw
from torchconform.strategies.core.features import features
from torchconform.strategies.core.forms import Generator
from torchconform.strategies.core.fusion import in_context

_CASES_PER_PROGRAM = {"inductor": 200, "aot_eager": 125}
#: The families for which a compiler writes and fuses its own loops get so many times more.
_FAVOURED = {
    "pointwise_arithmetic": 4,
    "reduction": 4,
    "reduction_minmax": 6,
    "reduction_norm": 4,
    "sorting": 6,
    "views_chains": 10,
}
#: How often a case with such a feature is taken. Compilers mostly hand those to eager kernels.
_TAKEN = {
    "dtype:complex": 0.2, "form:out": 0.15, "form:requires-grad": 0.3, "layout:lazy-bit": 0.3,
    "size:0-dim": 0.4, "size:empty": 0.25, "size:large": 0.15,
}  # fmt: skip
_MOST_BATCHES = 6  # for an operation of which few cases can be judged when compiled


@dataclass(frozen=True)
class _InContext(Generator):
    def case(self, draw: Draw) -> Case:
        return in_context(draw, super().case(draw))


def programs(operation: Operation, selection: Selection, budget: float) -> Iterator[Case]:
    """Each with several sets of values. `budget` is counted in eager cases."""
    family = next((name for name, each in built_in().families.items() if operation in each), "")
    count = ceil(budget * _FAVOURED.get(family, 1) / _CASES_PER_PROGRAM[selection.mode])
    return (case for alike in islice(_drawn(operation, selection, count), count) for case in alike)


def _drawn(operation: Operation, selection: Selection, count: int) -> Iterator[list[Case]]:
    assert operation.generator is not None
    generator = _InContext(*(getattr(operation.generator, f.name) for f in fields(Generator)))
    device = selection.device.partition(":")[0]
    for batch in range(_MOST_BATCHES):
        seed = seed_of(selection.seed, operation.name, "compiled", batch)
        drawn: list[tuple[Case, Decisions]] = []
        explore(generator.examples(), seed, count // 2 + 2, drawn.extend)
        random = Random(seed)
        random.shuffle(drawn)
        for case, _ in drawn:
            if all(random.random() < _TAKEN.get(each, 1) for each in sorted(features(case))):
                sets = (_refilled(case, number) for number in range(4))
                if judged := [each for each in sets if predict(each, device)]:
                    yield judged


def _refilled(case: Case, number: int) -> Case:
    """The last two sets are small numbers, whose arithmetic is exact."""

    def refilled(x: Input) -> Input:
        if not number or not isinstance(fill := x.contents, Fill):
            return x
        fill = replace(fill, seed=fill.seed + 101 * number)
        if number > 1 and fill.pattern not in ("between", "distinct", "positive", "negative"):
            fill = Fill("small" if number == 2 else "eighths", fill.seed)
        return replace(x, contents=fill)

    return case.with_inputs(refilled)
