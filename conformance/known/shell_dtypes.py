"""Known divergences in uint16, uint32, uint64 and the float8 dtypes."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from torchconform.known.casting import CASTS, Change, false_ties, miscasts
from torchconform.reference.core import dtypes
from torchconform.reference.core.case import leaves
from torchconform.reference.core.dtypes import Array
from torchconform.reference.random import randint_arguments
from torchconform.reference.shell_dtypes import shell_dtypes_of
from torchconform.spec.divergence import Divergence
from torchconform.spec.symptoms import computes, modelled, raises, wrong_elements


def _lowest_rounded_up(values: Array) -> Array:
    if values.dtype.kind not in "fc":
        return values
    tiny, single = dtypes.float8_e8m0fnu.tiny, dtypes.float32.round(values)
    return np.where((tiny < single) & (values.real < 1.5 * tiny), 2 * tiny, values)


_FROM_LISTS = [f"{op}.shell-dtypes" for op in ("tensor", "as_tensor", "asarray")]


def _meets_float8(call: SimpleNamespace) -> bool:
    return any(dtype.is_float8 for dtype in shell_dtypes_of(call.as_written))


def _miscasts(**changes: Change) -> dict[str, Any]:
    """As `miscasts`, whose condition is too costly to ask of every call."""
    found = miscasts(**changes)
    return found | {"when": lambda call, each: _meets_float8(call) and found["when"](call, each)}


def _range(call: SimpleNamespace) -> tuple[int, int]:
    return randint_arguments(call.args, dict(call.options))[:2]


def _dtype_asked(call: SimpleNamespace) -> Any:
    if "input" in vars(call):
        return call.options.get("dtype") or call.input.dtype
    return call.dtype


def _draws_32_bits(call: SimpleNamespace) -> Any:
    options = dict(call.options)
    low, _, size = randint_arguments(call.args, options)
    sizes = () if "input" in vars(call) else (size,)
    return modelled(call, args=(low, low + 2**32, *sizes), options=options)


def _given(call: SimpleNamespace) -> list[Any]:
    return list(leaves((call.as_written.args, call.as_written.kwargs), object))


def _has_item_that_is_no_int(call: SimpleNamespace, _: object) -> bool:
    items = list(leaves(call.as_written.args[0], object))
    dtypes_met = {call.dtype, *(getattr(item, "dtype", None) for item in items)}
    is_uint64 = any(getattr(each, "name", "") == "uint64" for each in dtypes_met)
    return is_uint64 and not all(isinstance(item, int) for item in items)


DIVERGENCES = [
    Divergence(
        "randint-uint64-high",
        "randint refuses a high of 2**63 or more, so it cannot draw from the upper half of uint64.",
        rules=["randint.shell-dtypes", "randint_like.shell-dtypes"],
        when=lambda call, _: _range(call)[1] >= 2**63,
        symptoms=[raises("Overflow when unpacking long")],
        reproducer="with Shell():\n    torch.randint(2**64 - 1, (3,), dtype=torch.uint64)",
        releases=">=2.3",
        upstream="https://github.com/pytorch/pytorch/issues/157707",
    ),
    Divergence(
        "randint-uint64-draws-32-bits",
        "In uint64, randint gives nothing beyond low + 2**32, however wide the range is.",
        rules=["randint.shell-dtypes", "randint_like.shell-dtypes"],
        when=lambda call, _: _range(call)[1] > 2**32 and _dtype_asked(call) is dtypes.uint64,
        symptoms=[computes(_draws_32_bits)],
        reproducer="torch.manual_seed(0)\n"
        "with Shell():\n    torch.randint(2**40, (500,), dtype=torch.uint64, device=device)",
        releases=">=2.3,<2.7",
        devices=["cpu"],
    ),
    Divergence(
        "double-to-float8-rounds-twice",
        "A cast from float64 to float8 goes through float32, which can make a false tie.",
        rules=CASTS,
        **_miscasts(**{each.name: false_ties("fc", each) for each in dtypes.FLOAT8}),
        reproducer="tensor([1.125 + 2**-40], dtype=torch.float64).to(torch.float8_e5m2)",
        releases="<2.16",
        anywhere=True,
    ),
    Divergence(
        "integer-to-float8-rounds-twice",
        "A cast from an integer to float8_e8m0fnu goes through float32, and can meet a false tie.",
        rules=CASTS,
        **_miscasts(float8_e8m0fnu=false_ties("iu", dtypes.float8_e8m0fnu)),
        reproducer="tensor([3 * 2**30 - 1]).to(torch.float8_e8m0fnu)",
        releases=">=2.7",
        anywhere=True,
    ),
    Divergence(
        "float8-e8m0-rounds-lowest-up",
        "A cast to float8_e8m0fnu rounds all that is above its smallest number, 2**-127, up.",
        rules=CASTS,
        **_miscasts(float8_e8m0fnu=_lowest_rounded_up),
        reproducer="tensor([1.25 * 2**-127]).to(torch.float8_e8m0fnu)",
        releases=">=2.7,<2.16",
        anywhere=True,
    ),
    Divergence(
        "float8-promotes-to-no-dtype",
        "An operation on two float8 tensors of one dtype, such as cat, works out an invalid dtype.",
        rules=[f"{op}.shell-dtypes" for op in ("cat", "stack", "roll", "where", "equal", "isnan")],
        when=lambda call, _: _meets_float8(call),
        symptoms=[raises("Unsupported TypeMeta in ATen")],
        reproducer="x = tensor([1.0], dtype=torch.float8_e5m2)\n"
        "with Shell():\n    torch.cat([x, x])",
        releases="<2.3",
        anywhere=True,
    ),
    Divergence(
        "uint64-data-must-be-int",
        "As data of a uint64 tensor, a float or a NumPy scalar is refused, even a np.uint64.",
        rules=_FROM_LISTS,
        when=_has_item_that_is_no_int,
        symptoms=[raises("an integer is required")],
        reproducer="with Shell():\n    torch.tensor([np.uint64(1)])",
        releases=">=2.3",
    ),
    Divergence(
        "numpy-uint64-number-refused",
        "As a number to fill with, a np.uint64 of 2**63 or more is refused. A Python int is not.",
        rules=["fill_.shell-dtypes"],
        when=lambda call, _: any(isinstance(x, np.uint64) and x >= 2**63 for x in _given(call)),
        symptoms=[raises("an integer is required")],
        reproducer="with Shell():\n    tensor([1], dtype=torch.uint64).fill_(np.uint64(2**63))",
        releases=">=2.3",
        anywhere=True,
    ),
    Divergence(
        "setitem-uint64-high",
        "An assignment to a uint64 tensor refuses a number of 2**63 or more.",
        rules=["setitem.shell-dtypes"],
        when=lambda call, _: isinstance(call.value, int) and call.value >= 2**63,
        symptoms=[raises("Overflow when unpacking long")],
        reproducer="with Shell():\n    tensor([1], dtype=torch.uint64)[0] = 2**63",
        releases=">=2.3,<2.16",
        upstream="https://github.com/pytorch/pytorch/issues/191458",
    ),
    Divergence(
        "setitem-uint64-refuses-numpy",
        "An assignment to a uint64 tensor refuses a NumPy integer.",
        rules=["setitem.shell-dtypes"],
        when=lambda call, _: (
            call.input.dtype is dtypes.uint64 and isinstance(call.as_written.args[2], np.integer)
        ),
        symptoms=[raises("an integer is required")],
        reproducer="with Shell():\n    tensor([1], dtype=torch.uint64)[0] = np.uint64(2)",
        releases=">=2.16",
    ),
    Divergence(
        "isfinite-float8-e8m0-nan",
        "isfinite takes the NaN of float8_e8m0fnu for finite.",
        rules=["isfinite.shell-dtypes"],
        when=lambda call, _: call.input.dtype is dtypes.float8_e8m0fnu,
        symptoms=[wrong_elements(gives=True, where=lambda call: np.isnan(call.input.values))],
        reproducer="with Shell():\n    tensor([nan, 1.0], dtype=torch.float8_e8m0fnu).isfinite()",
        releases=">=2.7,<2.16",
    ),
    Divergence(
        "int-of-uint64-overflows",
        "int() and bool() refuse a uint64 tensor of 2**63 or more, which item() gives.",
        rules=["item.shell-dtypes"],
        when=lambda call, _: (
            call.input.dtype is dtypes.uint64 and (call.input.values >= 2**63).all()
        ),
        symptoms=[raises("int64_t without overflow")],
        reproducer="with Shell():\n    int(tensor(2**63, dtype=torch.uint64))",
        releases=">=2.3",
    ),
]
