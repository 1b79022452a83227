"""Known divergences in casts, whether by `to`, its shorthands, promotion or a write."""

from types import SimpleNamespace

import numpy as np

from torchconform.judge.mismatch import Mismatch
from torchconform.reference.core import dtypes
from torchconform.reference.core.dtypes import Array, DType
from torchconform.reference.core.promotion import result_type
from torchconform.spec.divergence import Divergence
from torchconform.spec.symptoms import UNCHECKED, Symptom, as_if, cells_of

_FILLS = ("full", "fill_", "fill_diagonal_")
_CASTS = [
    f"{op}.values"
    for op in (
        *("to", "type", "type_as", "tensor", "as_tensor", "asarray", *_FILLS),
        *("copy_", "setitem", "masked_fill", "index_fill"),
        *("sum", "prod", "cumsum", "cumprod"),
    )
]
_PROMOTIONS = [
    f"{op}.values"
    for op in ("clamp", "maximum", "minimum", "where", "eq", "ne", "gt", "ge", "lt", "le")
]
_DOUBLE = (dtypes.float64, dtypes.complex128)


def _rounds_twice(sources: tuple[DType, ...], half: DType) -> Symptom:
    def false_ties(values: Array) -> Array:
        single = dtypes.float32.round(values)
        matters = half.round(single) != half.round(values)
        return np.where(matters, single.astype(values.dtype), values)

    return as_if(cells_of(sources, false_ties), half)


def _fills_one_half_element(call: SimpleNamespace, _: Mismatch) -> bool:
    """`where` and an assignment make a 0-dim tensor of their number."""
    match call.as_written.model.op:
        case "where":
            dtype, count = result_type(call.input, call.other), 1
        case "setitem":
            dtype, count = call.input.dtype, 1
        case "full":
            dtype, count = call.dtype, np.prod(call.size)
        case "fill_diagonal_":
            dtype, count = call.input.dtype, min(call.input.shape)
        case _:
            dtype, count = call.input.dtype, call.input.numel()
    return dtype in (dtypes.float16, dtypes.bfloat16) and count == 1


DIVERGENCES = [
    Divergence(
        "double-to-half-rounds-twice",
        "A cast from float64 to float16 or bfloat16 is rounded to float32 first, which can make a "
        "false tie.",
        rules=[*_CASTS, *_PROMOTIONS, "mean.values", "half.values", "bfloat16.values"],
        symptoms=[_rounds_twice(_DOUBLE, dtypes.float16), _rounds_twice(_DOUBLE, dtypes.bfloat16)],
        reproducer="tensor([1 + 2**-11 + 2**-30], dtype=torch.float64).to(torch.float16)",
        releases="<2.16",
        anywhere=True,
    ),
    Divergence(
        "integer-to-bfloat16-rounds-twice",
        "A cast from an integer to bfloat16 goes through float32, which can make a false tie.",
        rules=[*_CASTS, *_PROMOTIONS, "mean.values", "bfloat16.values"],
        symptoms=[_rounds_twice((dtypes.int32, dtypes.int64), dtypes.bfloat16)],
        reproducer="tensor([2**30 + 2**22 + 1]).to(torch.bfloat16)",
        anywhere=True,
    ),
    Divergence(
        "complex-to-bool-drops-imag",
        "A purely imaginary number is cast to False.",
        rules=[*_CASTS, "bool.values"],
        symptoms=[as_if(cells_of(dtypes.COMPLEX, lambda z: np.where(z.real, z, 0)), dtypes.bool_)],
        reproducer="tensor([2j]).to(torch.bool)",
        releases="<2.5",
        upstream="https://github.com/pytorch/pytorch/pull/121803",
        anywhere=True,
    ),
    Divergence(
        "where-half-scalar-overflow",
        "A number too large for float16 or bfloat16, such as a mask's -1e9, becomes an infinity in "
        "where, in an assignment and in a fill of one element. A longer fill refuses it.",
        rules=[f"{op}.rejects-overflow" for op in ("where", "setitem", *_FILLS)],
        when=_fills_one_half_element,
        symptoms=[UNCHECKED],
        reproducer="torch.where(tensor([True]), -1e6, counting(1, dtype=torch.float16))",
        releases=">=2.8",
        upstream="https://github.com/pytorch/pytorch/issues/187429",
    ),
]
