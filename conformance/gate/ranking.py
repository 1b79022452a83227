"""Puts first the changes that ordinary programs meet."""

import numpy as np

from torchconform.gate.classify import Outcome
from torchconform.reference.core.case import Case
from torchconform.reports.results import Change
from torchconform.reports.upgrade import URGENCY
from torchconform.strategies.core.features import features

_UNUSUAL = {
    *("size:0-dim", "size:empty", "value:wide", "value:not-finite", "form:second-derivative"),
    *("layout:stepped", "layout:expanded", "layout:overlapping", "layout:reversed"),
    *("layout:odd-unit-strides", "layout:lazy-bit"),
}
_EXTREME = 1e4
#: What nearly every training script uses, the commonest first.
_EVERYDAY = """
    load torch.optim.lr_scheduler torch.optim dropout torch.nn torch.nn.functional torch
    torch.Tensor linear cross_entropy scaled_dot_product_attention conv2d layer_norm batch_norm
    embedding softmax matmul relu gelu add mul div sum mean cat to clamp randn rand randint
    randperm DataLoader torch.utils.data torch.amp torch.cuda torch.jit torch.onnx torch.distributed
""".split()  # noqa: SIM905
_USUAL_DTYPES = ("float32", "int64", "bfloat16", "float16", "bool", "float64")


def is_ordinary(case: Case, old: Outcome) -> bool:
    """A valid call that needs no extreme value, no empty or 0-dim size and no exotic layout."""
    if old.ending == "raises" or old.standing == "unspecified" or features(case) & _UNUSUAL:
        return False
    return all(np.abs(x.cells.astype(complex)).max(initial=0) <= _EXTREME for x in case.inputs)


def rank(change: Change) -> tuple[object, ...]:
    use = _EVERYDAY.index(change.op) if change.op in _EVERYDAY else len(_EVERYDAY)
    dtypes = (_USUAL_DTYPES.index(x) if x in _USUAL_DTYPES else 9 for x in change.ordinary_dtypes)
    urgency = URGENCY.index(change.demands)
    reach = not change.ordinary, use, min(dtypes, default=0), -change.cases
    return not change.sites, urgency, *reach, change.id
