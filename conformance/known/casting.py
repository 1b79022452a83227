"""Known divergences in casts, whether by `to`, its shorthands or a write."""

from collections.abc import Callable
from types import SimpleNamespace

import numpy as np

from torchconform.judge.mismatch import Mismatch
from torchconform.reference.core import dtypes
from torchconform.reference.core.dtypes import Array, DType
from torchconform.reference.core.tensor import Tensor
from torchconform.spec.divergence import Condition, Divergence
from torchconform.spec.symptoms import as_if, cells_of

_CASTS = [
    "to.values",
    "type.values",
    "type_as.values",
    "copy_.values",
    "fill_.values",
    "tensor.values",
    "as_tensor.values",
    "asarray.values",
    "masked_fill.values",
    "index_fill.values",
]
_SOURCES = ("src", "value", "data", "input")
_DOUBLE = (dtypes.float64, dtypes.complex128)


def _gives(faulty: Callable[[Array], Array], *sources: DType) -> Condition:
    """Whether the source has one of these dtypes, and `faulty` explains every wrong element."""

    def condition(call: SimpleNamespace, mismatch: Mismatch) -> bool:
        source = next(vars(call)[name] for name in _SOURCES if name in vars(call))
        if not (isinstance(source, Tensor) and source.dtype in sources and mismatch.elements):
            return False
        wrong, actual = mismatch.elements.wrong, mismatch.elements.actual
        explained = faulty(np.broadcast_to(source.values, wrong.shape))
        return np.array_equal(explained[wrong], actual[wrong])

    return condition


def _through_float32(dtype: DType) -> Callable[[Array], Array]:
    return lambda values: dtype.round(dtypes.float32.round(values))


def _in_float32(integers: Array) -> Array:
    """But for those that may round to beyond their dtype's range."""
    rounded = dtypes.float32.round(integers)
    return np.where(np.isin(rounded, (2.0**31, 2.0**63)), integers, dtypes.int64.round(rounded))


DIVERGENCES = [
    Divergence(
        "double-to-half-rounds-twice",
        "A cast from float64 to float16 is rounded to float32 first, which can make a false tie.",
        rules=[*_CASTS, "half.values"],
        reproducer="tensor([1 + 2**-11 + 2**-30], dtype=torch.float64).to(torch.float16)",
        releases="<2.16",
        symptoms=[as_if(cells_of(_DOUBLE, dtypes.float32.round), dtypes.float16)],
        anywhere=True,
    ),
    Divergence(
        "double-to-bfloat16-rounds-twice",
        "A cast from float64 to bfloat16 is rounded to float32 first, which can make a false tie.",
        rules=[*_CASTS, "bfloat16.values"],
        reproducer="tensor([1 + 2**-8 + 2**-30], dtype=torch.float64).to(torch.bfloat16)",
        releases="<2.16",
        symptoms=[as_if(cells_of(_DOUBLE, dtypes.float32.round), dtypes.bfloat16)],
        anywhere=True,
    ),
    Divergence(
        "integer-to-bfloat16-rounds-twice",
        "A cast from an integer to bfloat16 goes through float32, which can make a false tie.",
        rules=[*_CASTS, "bfloat16.values"],
        reproducer="tensor([2**30 + 2**22 + 1]).to(torch.bfloat16)",
        symptoms=[as_if(cells_of((dtypes.int32, dtypes.int64), _in_float32), dtypes.bfloat16)],
        anywhere=True,
    ),
    Divergence(
        "complex-to-bool-drops-imag",
        "A purely imaginary number is cast to False.",
        rules=[*_CASTS, "bool.values"],
        reproducer="tensor([2j]).to(torch.bool)",
        releases="<2.5",
        upstream="https://github.com/pytorch/pytorch/pull/121803",
        symptoms=[as_if(cells_of(dtypes.COMPLEX, np.real), dtypes.bool_)],
        anywhere=True,
    ),
]
