"""Known divergences in minima, maxima and medians."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np

from torchconform.reference.core.dtypes import Array
from torchconform.reference.core.shapes import replaced
from torchconform.reference.core.tensor import Storage, Tensor
from torchconform.reference.reduction import lanes_of
from torchconform.spec.divergence import Divergence
from torchconform.spec.symptoms import CRASH, computes, garbage, modelled


def _as_read(call: SimpleNamespace) -> Tensor:
    """Zeros stand for the memory beyond the storage."""
    x: Tensor = call.input
    storage = Storage(np.pad(x.cells, (0, x.shape[call.dim])))
    return replace(x, storage=storage, strides=replaced(x.strides, call.dim % x.ndim, 1))


def _overruns(call: SimpleNamespace) -> Array:
    beyond = _as_read(call).positions >= len(call.input.cells)
    return np.asarray(lanes_of(beyond, call.dim, call.keepdim).any(-1))


DIVERGENCES = [
    Divergence(
        "median-expanded-dim",
        "median along a dim that was expanded gives the median of the elements that follow in "
        "memory. Where those lie beyond the storage, it is garbage.",
        rules=["median.values", "median.accepts-valid"],
        when=lambda call, _: (
            call.dim is not None
            and -call.input.ndim <= call.dim < call.input.ndim
            and call.input.shape[call.dim] > 1
            and call.input.strides[call.dim] == 0
        ),
        symptoms=[
            computes(lambda call: modelled(call, input=_as_read(call))),
            garbage("result[0]", where=_overruns),
            CRASH,
        ],
        reproducer="counting(2, 3)[:, :1].expand(2, 3).median(1)",
        ordinary=True,
        devices=["cpu"],
    ),
]
