"""Recognises a bug that any operation can meet: torch acts as if it were given another case."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from torchconform.judge.mismatch import Mismatch
from torchconform.judge.observation import Observation
from torchconform.judge.ruling import judge
from torchconform.reference.core.case import Case, Input, leaves
from torchconform.reference.core.dtypes import Array, DType
from torchconform.spec.divergence import Sighting


def as_if(misread: Callable[[Any], Any], *beside: DType) -> Sighting:
    """Whether all that torch did is right for the case with each input and argument `misread`.

    With `beside`, the case must also have a tensor or an argument of one of those dtypes.
    """

    def sighting(case: Case, seen: Observation, mismatch: Mismatch) -> bool:
        named = leaves([(step.args, step.kwargs) for step in case.steps], DType)
        if beside and not {*named, *(x.dtype for x in case.inputs)}.intersection(beside):
            return False
        try:
            outcome = judge(case.with_leaves(misread), seen).outcome
        except (ArithmeticError, LookupError, TypeError, ValueError):  # it is no call at all
            return False
        # A case whose values are left open would explain any wrong value.
        return outcome == "passed" or (outcome != "failed" and mismatch.kind != "wrong-value")

    return sighting


def cells_of(sources: tuple[DType, ...], change: Callable[[Array], Array]) -> Callable[[Any], Any]:
    """Changes the elements of tensors that have one of these dtypes, and such Python numbers."""
    kinds = {type(dtype.wide.type(0).item()) for dtype in sources}

    def misread(value: Any) -> Any:
        if isinstance(value, Input) and value.dtype in sources:
            return replace(value, contents=value.dtype.round(change(value.cells)))
        return type(value)(change(np.asarray(value))) if type(value) in kinds else value

    return misread
