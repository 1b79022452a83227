"""Rules for conversions to another dtype or device."""

from typing import Any

from torchconform.reference.casting import SHORTHANDS
from torchconform.reference.core import dtypes
from torchconform.reference.core.dtypes import DType
from torchconform.rules.copying import CAST, COPY_STRIDES, FORMAT_RANK
from torchconform.spec.operation import Operation
from torchconform.strategies import casting
from torchconform.strategies.core.forms import Strategy

_INPUT = "counting(2, 3, strides=(1, 2), dtype=torch.float64)"
_COMMON = ("float", "int", "long")


def _conversion(
    name: str, strategy: Strategy, example: str, gives: str, formats: bool = True, **options: Any
) -> Operation:
    misformatted = f"{_INPUT}.{name}(memory_format=torch.channels_last)"
    return Operation(
        name,
        strategy,
        example=example,
        says={
            "values": f"The result has the input's values, {CAST}",
            "dtype": f"The result has {gives}.",
            "strides": COPY_STRIDES,
        },
        rejects={"format-rank": (FORMAT_RANK, misformatted)} if formats else {},
        sharing=(
            "returns-self-or-copy",
            "The input itself is returned if nothing is to change, and otherwise a copy.",
        ),
        **{"gradient": True, **options},
    )


def _shorthand(name: str, dtype: DType) -> Operation:
    source = dtypes.float32 if dtype is dtypes.float64 else dtypes.float64
    return _conversion(
        name,
        casting.shorthand,
        f"counting(2, 3, dtype={source}).{name}()",
        f"the dtype {dtype.name} and the input's device",
        gradient=dtype.is_inexact,
        effort=0.6 if name in _COMMON else 0.25,
    )


OPERATIONS = [
    _conversion(
        "to",
        casting.to,
        f"{_INPUT}.to(torch.float32)",
        "the dtype and device that are asked for, and otherwise the input's",
        effort=2.0,
    ),
    *(_shorthand(name, dtype) for name, dtype in SHORTHANDS.items()),
    _conversion(
        "type",
        casting.type_,
        f"{_INPUT}.type(torch.float32)",
        "the given dtype, or the dtype and device of the given tensor type",
        formats=False,
        effort=0.25,
    ),
    _conversion(
        "type_as",
        casting.type_as,
        f"{_INPUT}.type_as(counting(1))",
        "the other tensor's dtype and device",
        formats=False,
        effort=0.25,
    ),
    _conversion(
        "cpu",
        casting.cpu,
        "counting(2, 2, 2, 2).cpu(memory_format=torch.channels_last)",
        "the input's dtype, and is on the host",
        effort=0.4,
    ),
    _conversion(
        "cuda",
        casting.cuda,
        "counting(2, 3, place='cpu').cuda()",
        "the input's dtype, and is on the CUDA device",
        devices=["cuda"],
        effort=0.4,
    ),
]
