"""Known divergences in indexing."""

from typing import Any

import numpy as np

from torchconform.divergence import Divergence
from torchconform.reference.core.tensor import Tensor

_ANY_WRONG_ANSWER = "refuses-valid accepts-invalid wrong-shape wrong-value stray-write aliasing"


def _rules(*aspects: str) -> str:
    return " ".join(f"{op}.{aspect}" for op in ("getitem", "setitem") for aspect in aspects)


def _is_ndarray(entry: Any) -> bool:
    return isinstance(entry, Tensor) and entry.place == "numpy"


def _is_converted_mask(entry: Any) -> bool:
    """Whether it is a mask of several dims that torch must first make a tensor of."""
    if _is_ndarray(entry):
        return entry.ndim > 1 and entry.dtype.name in ("bool", "uint8")
    return isinstance(entry, list) and np.ndim(entry) > 1 and np.asarray(entry).dtype == bool


DIVERGENCES = [
    Divergence(
        "ellipsis-miscounts-ndarray-mask",
        "A mask of several dims, given as an ndarray or a list, is counted as taking one dim, so "
        "a ... beside it takes too many.",
        rules=_rules("accepts-valid", "shape", "values"),
        kinds=_ANY_WRONG_ANSWER,
        when=lambda call, _: (
            isinstance(call.index, tuple)
            and ... in call.index
            and any(map(_is_converted_mask, call.index))
        ),
        reproducer="counting(2, 2)[..., array([[True, False], [False, True]])]",
    ),
    Divergence(
        "ndarray-index-read-as-tuple",
        "An ndarray of several dims and under 32 rows, as the whole index, is unpacked into one "
        "index per row.",
        rules=_rules("accepts-valid", "shape", "values"),
        kinds=_ANY_WRONG_ANSWER,
        when=lambda call, _: (
            _is_ndarray(call.index) and call.index.ndim > 1 and call.index.shape[0] < 32
        ),
        reproducer="counting(2, 2)[array([[True, False], [False, True]])]",
        releases="<2.2",
        upstream="https://github.com/pytorch/pytorch/pull/108954",
    ),
    Divergence(
        "setitem-refuses-numpy-scalar",
        "A NumPy scalar cannot be assigned unless it is an integer, a float64 or a complex128.",
        rules="setitem.accepts-valid",
        kinds="refuses-valid",
        when=lambda _, mismatch: "can't assign a numpy." in mismatch.message,
        reproducer="counting(3)[0] = np.float32(1.5)",
    ),
]
