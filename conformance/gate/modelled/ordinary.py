"""Which cases an ordinary program could meet."""

import numpy as np

from torchconform.gate.classify import Outcome
from torchconform.reference.core.case import Case
from torchconform.strategies.core.features import features

_UNUSUAL = {
    *("size:0-dim", "size:empty", "value:wide", "value:not-finite", "form:second-derivative"),
    *("layout:stepped", "layout:expanded", "layout:overlapping", "layout:reversed"),
    *("layout:odd-unit-strides", "layout:lazy-bit"),
}
_EXTREME = 1e4


def is_ordinary(case: Case, old: Outcome) -> bool:
    """A valid call that needs no extreme value, no empty or 0-dim size and no exotic layout."""
    if old.ending == "raises" or old.standing == "unspecified" or features(case) & _UNUSUAL:
        return False
    return all(np.abs(x.cells.astype(complex)).max(initial=0) <= _EXTREME for x in case.inputs)
