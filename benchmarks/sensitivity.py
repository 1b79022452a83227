"""Spoils the model's own results and gradients, and counts the cases in which the judge notices.

    python benchmarks/sensitivity.py [OP]... [--device cpu|cuda] [--seed N] [--rows N]

It needs no torch. The cases are those of a standard run. The error is 5% in half precision and
0.1% in float32, in one tensor at a time. The rows that notice it least often come first.
"""

import argparse
import inspect
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from torchconform.judge.allowance import allowance_for
from torchconform.judge.gradients import check_gradient
from torchconform.judge.mismatch import Mismatch
from torchconform.judge.values import check_values
from torchconform.reference.core import dtypes
from torchconform.reference.core.case import Case, Input, Step, leaves
from torchconform.reference.core.derivatives import Objective
from torchconform.reference.core.dtypes import Array, DType
from torchconform.reference.core.outcomes import Refused, Terms, Unspecified
from torchconform.reference.core.program import Program
from torchconform.reference.core.tensor import Tensor
from torchconform.registry import built_in
from torchconform.reports.results import Selection
from torchconform.search.cases import cases_for
from torchconform.spec.operation import Operation

ERRORS = {dtypes.bfloat16: 0.05, dtypes.float16: 0.05, dtypes.float32: 0.001}
MOST_ELEMENTS = 100  # of a leaf: the model's gradient takes one evaluation for each


class Row(NamedTuple):
    op: str
    tensor: str  # "result", or a parameter with ".grad"
    dtype: str


def measure(operation: Operation, selection: Selection) -> dict[Row, list[bool]]:
    """For each case in which the error changes a finite number, whether the judge noticed."""
    rows = defaultdict(list)
    for generated in cases_for(operation, selection):
        with np.errstate(all="ignore"):
            for tensor, dtype, noticed in _trials(generated.case, selection.device):
                rows[Row(operation.name, tensor, dtype.name)].append(noticed)
    return dict(rows)


def _trials(case: Case, device: str) -> Iterator[tuple[str, DType, bool]]:
    program = Program(Terms(device))
    try:
        result = [program.run(step) for step in case.steps][-1]
        is_backward = case.steps[-1].model.op == "backward"
        objective = Objective(case, case.steps, device) if is_backward else None
    except (Refused, Unspecified):
        return
    if objective:
        yield from _gradient_trials(objective, program)
    elif not case.steps[-1].model.opaque:
        yield from _value_trials(result)


def _value_trials(result: object) -> Iterator[tuple[str, DType, bool]]:
    tensor = next(leaves(result, Tensor), None)
    if tensor and tensor.dtype in ERRORS and not tensor.promise:
        spoilt = _spoilt(tensor.values, tensor.dtype)
        if spoilt is not None:
            yield "result", tensor.dtype, _fails(check_values, "", tensor, spoilt)


def _gradient_trials(objective: Objective, program: Program) -> Iterator[tuple[str, DType, bool]]:
    case = objective.case
    on_the_way = {tensor.dtype for _, tensor in program.tensors(case) if tensor.dtype.is_inexact}
    dtype = max(on_the_way, key=lambda each: each.eps)

    def check(leaf: Input, grad: Array) -> None:
        allowance = allowance_for(objective, program, leaf, grad, on_the_way)
        check_gradient(objective, leaf, "", grad, allowance)

    for leaf in case.inputs if dtype in ERRORS else ():
        if leaf.requires_grad and leaf.dtype.is_floating_point and leaf.numel() <= MOST_ELEMENTS:
            grad = _gradient(objective, leaf)
            spoilt = _spoilt(grad, dtype)
            if spoilt is not None and not _fails(check, leaf, grad):  # as it may, where values tie
                yield f"{_parameter(case, leaf)}.grad", dtype, _fails(check, leaf, spoilt)


def _gradient(objective: Objective, leaf: Input) -> Array:
    units = np.eye(leaf.numel()).reshape(leaf.numel(), *leaf.shape)
    slopes = [next(objective.slopes(leaf, unit)) for unit in units]
    # What is lost in the differences' own error is no derivative, but zero.
    values = [s.low * (abs(s.low) > 100 * s.noise) if s else np.nan for s in slopes]
    return np.reshape(values, leaf.shape)


def _parameter(case: Case, leaf: Input) -> str:
    calls = [step for step in case.steps[:-1] if step.model.op not in ("clone", "backward")]
    if len(calls) != 1:
        return "input"
    kwargs = {name: value for name, value in calls[0].kwargs.items() if name != "inplace"}
    given = inspect.signature(calls[0].model.function).bind(*calls[0].args, **kwargs).arguments
    return next((k for k, v in given.items() if leaf in Case.of(Step("", (v,))).inputs), "input")


def _spoilt(values: Array, dtype: DType) -> Array | None:
    right, wrong = dtype.round(values), dtype.round(values * (1 + ERRORS[dtype]))
    changed = np.isfinite(right) & (wrong != right)
    return np.where(changed, wrong, right) if changed.any() else None


def _fails(check: Callable[..., object], *arguments: object) -> bool:
    try:
        check(*arguments)
    except Mismatch:
        return True
    return False


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ops", nargs="*", metavar="OP", default=list(built_in().operations))
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--rows", type=int, help="how many to print; by default all")
    options = parser.parse_args()
    selection = Selection(device=options.device, seed=options.seed)
    operations = [built_in().operations[op] for op in options.ops]
    rows = [row for each in operations for row in measure(each, selection).items()]
    rows.sort(key=lambda each: sum(each[1]))
    print(f"{sum(all(noticed) for _, noticed in rows)} of {len(rows)} rows notice every time.")
    for row, noticed in rows[: options.rows]:
        print(f"{row.op:30} {row.tensor:16} {row.dtype:9} {sum(noticed):4} of {len(noticed)}")


if __name__ == "__main__":
    main()
