"""What is different in judging a step that runs in a context."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from torchconform.judge.mismatch import Mismatch
from torchconform.judge.observation import Error
from torchconform.judge.state import State
from torchconform.judge.values import check_values
from torchconform.reference.core.context import Context

#: How torch says that it has no formula or batching rule, or that a call is beyond a transform.
_LIMITS = {
    "forward-mode": re.compile(r"forward AD with \S+ that does not support it"),
    "vmap": re.compile(
        r"^vmap: .*(not support|not possible|\.item\(\)|data-dependent|random op)"
        r"|Batching rule not implemented|NYI: .*inside (of )?vmap|vmap-?p?ing"
    ),
}


def is_beyond(context: Context, error: Error) -> bool:
    return context.name in _LIMITS and bool(_LIMITS[context.name].search(error.text))


def as_in(context: Context, state: State, result: str) -> list[Mismatch]:
    """The step's mismatches: a wrong tangent is a wrong gradient, and each sample has its own."""
    found: list[Mismatch] = []
    for each in state.mismatches:
        if not each.elements or each.tensor.partition("[")[0] != result:
            found.append(each)
        elif context.stacks:
            found += list(_by_sample(each, state)) or [each]
        else:
            found.append(replace(each, kind="wrong-grad") if context.differentiates else each)
    return found


def _by_sample(whole: Mismatch, state: State) -> Iterator[Mismatch]:
    assert whole.elements is not None
    stack = state.live[whole.tensor]
    for k, actual in enumerate(whole.elements.actual):
        sample = stack.as_strided(stack.shape[1:], stack.strides[1:], k * stack.strides[0])
        try:
            check_values(f"{whole.tensor}[{k}]", sample, np.asarray(actual))
        except Mismatch as mismatch:
            yield replace(mismatch, tensor=whole.tensor, sample=k)
