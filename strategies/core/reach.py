"""Counts features for each argument, since a case's own say nothing of which operand has them."""

import inspect
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from torchconform.reference.core.case import Case, Input, Step, leaves, plain
from torchconform.reference.core.outcomes import Refused, Terms, Unspecified
from torchconform.reference.core.program import Program
from torchconform.strategies.core.features import of_tensor

#: An argument that is seen with the first feature could have the others.
_POSSIBLE = {
    "rank:1": ("size:empty", "size:long", "layout:stepped", "layout:offset", "layout:expanded"),
    "rank:2": ("layout:permuted", "layout:overlapping", "layout:odd-unit-strides"),
    "rank:4": ("layout:channels-last",),
    "batch:beside-another": ("batch:broadcast", "batch:missing", "batch:expanded", "batch:empty"),
    "dtype:beside-another": ("dtype:other",),
    "dtype:beside-another-in-backward": ("dtype:other-in-backward",),
    "dtype:floating": ("value:not-finite", "value:wide", "value:negative-nan"),
    "dtype:complex": ("layout:lazy-bit",),
    "dtype:int64": ("value:beyond-2**53",),
    "number": ("number:negative", "number:zero", "number:numpy"),
    "number:float": ("number:not-finite",),
    "number:beside-int64": ("number:beyond-2**53",),
}
#: What tells nothing of a tensor that is only written to.
_NOT_OF_OUT = ("value:", "layout:expanded", "layout:overlapping", "batch:")

Reach = Counter[tuple[str, str]]  # cases, by argument and feature


def reach(op: str, cases: Iterable[Case]) -> tuple[Reach, Reach]:
    """Of the calls whose result the model gives, and of those that it refuses."""
    valid: Reach = Counter()
    refused: Reach = Counter()
    for case in cases:
        program = Program(Terms())
        for step in [step for step in case.steps if step.model.op != "backward"]:
            found = set(argument_features(case, step)) if step.model.op == op else set()
            try:
                program.run(step)
            except (Refused, Unspecified) as ending:
                refused.update(found if isinstance(ending, Refused) else ())
                break
            valid.update(found)
    return valid, refused


def holes(valid: Reach, refused: Reach, least: int) -> Reach:
    """What an argument could have and gets less often. What is only ever refused, it cannot."""
    possible = {
        (argument, feature)
        for (argument, seen), count in valid.items()
        for feature in _POSSIBLE.get(seen, ())
        if count >= least and not (argument == "out" and feature.startswith(_NOT_OF_OUT))
    }
    rare: Reach = Counter()
    for argument, feature in sorted(possible):
        count = valid[argument, feature]
        is_refused = refused[argument, feature.removesuffix("-in-backward")]  # before that pass
        if count < least and (count or not is_refused):
            rare[argument, feature] = count
    return rare


def argument_features(case: Case, step: Step) -> Iterator[tuple[str, str]]:
    signature = inspect.signature(step.model.function)
    given = {name: value for name, value in step.kwargs.items() if name not in ("out", "inplace")}
    arguments = signature.bind(*step.args, **given).arguments
    tensors = list(leaves(arguments, Input))
    has_backward = case.steps[-1].model.op == "backward"
    for name, value in arguments.items():
        for tensor in leaves(value, Input):
            others = [other for other in tensors if other is not tensor]
            yield from ((name, feature) for feature in _of_operand(tensor, others, has_backward))
            if not step.model.elementwise:
                yield from ((name, feature) for feature in _of_batch(tensor, others))
        takes_numbers = "complex" in str(signature.parameters[name].annotation)
        if takes_numbers and isinstance(plain(value), int | float | complex):
            yield from ((name, feature) for feature in _of_number(value, tensors))
    for out in leaves(step.kwargs.get("out"), Input):
        yield from (("out", feature) for feature in _of_operand(out, tensors, has_backward))


def _of_operand(tensor: Input, others: list[Input], has_backward: bool) -> Iterator[str]:
    own = set(of_tensor(tensor))
    yield from own
    yield from (f"rank:{rank}" for rank in range(1, tensor.ndim + 1))
    kin = {other.dtype for other in others if other.dtype.category == tensor.dtype.category}
    is_other = bool(kin - {tensor.dtype})
    is_long = bool(own & {"size:long", "size:large"})
    values = tensor.values.real
    has_negative_nan = np.signbit(values[np.isnan(values)]).any()
    yield from _those(
        {
            "dtype:beside-another": kin,
            "dtype:other": is_other,
            "dtype:floating": tensor.dtype.is_floating_point,
            "dtype:int64": tensor.dtype.name == "int64",
            "dtype:beside-another-in-backward": has_backward and kin and tensor.dtype.is_inexact,
            "dtype:other-in-backward": has_backward and is_other,
            "value:negative-nan": has_negative_nan,
            "value:negative-nan-in-long": has_negative_nan and is_long,
            "value:beyond-2**53": tensor.dtype.is_integer and (abs(values) > 2**53).any(),
        }
    )


def _of_batch(tensor: Input, others: list[Input]) -> Iterator[str]:
    """Batch dims are all but the last two."""
    batch, beside = tensor.shape[:-2], [other.shape[:-2] for other in others]
    pairs = [pair for other in beside for pair in zip(batch[::-1], other[::-1])]
    return _those(
        {
            "batch:empty": 0 in batch,
            "batch:expanded": any(n > 1 and not stride for n, stride in zip(batch, tensor.strides)),
            "batch:beside-another": pairs,
            "batch:broadcast": any(own == 1 < other for own, other in pairs),
            "batch:missing": any(len(batch) < len(other) for other in beside),
        }
    )


def _of_number(value: Any, tensors: list[Input]) -> Iterator[str]:
    number = plain(value)
    is_exact = isinstance(number, int) and all(x.dtype.name == "int64" for x in tensors[:1])
    return _those(
        {
            "number": True,
            "number:float": isinstance(number, float),
            "number:negative": number.real < 0,
            "number:zero": number == 0,
            "number:numpy": number is not value,
            "number:not-finite": not np.isfinite(complex(number)),
            "number:beside-int64": is_exact,
            "number:beyond-2**53": is_exact and float(number) != number,
        }
    )


def _those(conditions: dict[str, object]) -> Iterator[str]:
    return (feature for feature, holds in conditions.items() if holds)
