"""Known divergences in tensors from sizes, numbers and nested lists."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from torchconform.judge.mismatch import Mismatch
from torchconform.reference.core import dtypes
from torchconform.reference.core.case import leaves
from torchconform.reference.core.tensor import Tensor
from torchconform.spec.divergence import Divergence


def _starts_empty(data: Any) -> bool:
    return isinstance(data, list | tuple) and (not data or _starts_empty(data[0]))


def _int64_from_fractions(call: SimpleNamespace) -> list[Any]:
    """The arguments of an int64 `arange` that have a fraction."""
    numbers = leaves((call.as_written.args, call.as_written.kwargs), float)
    return [number for number in numbers if number % 1] if call.dtype is dtypes.int64 else []


def _length_overflows(call: SimpleNamespace, _: Mismatch) -> bool:
    step = call.as_written.kwargs.get(
        "step", (*call.as_written.args, 1, 1, 1)[2]
    )  # as the case has it
    return bool(abs((call.end or 0) - call.start) + abs(step) >= 2**63)


def _span_overflows(call: SimpleNamespace, _: Mismatch) -> bool:
    dtype = (call.dtype or dtypes.float32).real
    return dtype.is_inexact and bool(np.isinf(dtype.round((call.end - call.start).real)))


def _only_long_ends_are_wrong(call: SimpleNamespace, mismatch: Mismatch) -> bool:
    if not (call.dtype and call.dtype.is_integer) or mismatch.elements is None:
        return False
    ends = {call.steps - 1: call.end, 0: call.start}
    wrong = np.flatnonzero(mismatch.elements.wrong).tolist()
    return all(abs(ends.get(place, 0)) > 2**24 for place in wrong)


def _deeper_rows_hold_no_more(call: SimpleNamespace, _: Mismatch) -> bool:
    rows = list(leaves(call.data, Tensor))
    return bool(rows) and all(
        row.shape[: rows[0].ndim] == rows[0].shape and row.numel() == rows[0].numel()
        for row in rows
    )


DIVERGENCES = [
    Divergence(
        "tensor-ragged-after-empty",
        "Ragged lists give an empty tensor if the first innermost list is empty.",
        rules=[
            "tensor.rejects-ragged",
            "Tensor.rejects-ragged",
            "FloatTensor.rejects-ragged",
            "as_tensor.rejects-ragged",
            "asarray.rejects-ragged",
        ],
        kinds=["accepts-invalid"],
        when=lambda call, _: _starts_empty(call.as_written.args[0]),
        reproducer="torch.tensor([[], [1]])",
    ),
    Divergence(
        "linspace-half-step-underflows",
        "The step is rounded to float16, so a subnormal one puts the elements far off.",
        rules=["linspace.values"],
        kinds=["wrong-value"],
        when=lambda call, _: (
            call.dtype is dtypes.float16
            and 0 < abs(call.end - call.start) < call.dtype.tiny * (call.steps - 1)
        ),
        reproducer="torch.linspace(0, 0.001, 32769, dtype=torch.float16)",
        releases="<2.16",
        devices=["cpu"],
    ),
    Divergence(
        "arange-int64-fractional-length",
        "With dtype int64, fractional arguments are truncated before the length is worked out.",
        rules=["arange.shape", "arange.out"],
        kinds=["wrong-shape", "input-changed"],
        when=lambda call, _: _int64_from_fractions(call),
        reproducer="torch.arange(0, 3.5, 1, dtype=torch.int64)",
        releases="<2.16",
        upstream="https://github.com/pytorch/pytorch/issues/107701",
    ),
    Divergence(
        "arange-int64-small-step-fpe",
        "With dtype int64, a step below 1 kills the process with a division by zero.",
        rules=["arange.accepts-valid", "arange.rejects-integer-grad"],
        kinds=["crash"],
        when=lambda call, _: any(abs(number) < 1 for number in _int64_from_fractions(call)),
        reproducer="torch.arange(0, 2, 0.25, dtype=torch.int64)",
        releases=">=2.8,<2.13",
        upstream="https://github.com/pytorch/pytorch/issues/182663",
    ),
    Divergence(
        "arange-int64-length-overflows",
        "The length of an int64 range overflows when its span and step add up to 2**63 or more.",
        rules=["arange.shape", "arange.accepts-valid", "arange.out"],
        kinds=["wrong-shape", "refuses-valid", "input-changed"],
        when=_length_overflows,
        reproducer="torch.arange(0, 5, 2**63 - 1)",
    ),
    Divergence(
        "linspace-span-overflows",
        "Finite ends whose difference overflows the dtype give NaN, even at the ends.",
        rules=["linspace.values"],
        kinds=["wrong-value"],
        when=_span_overflows,
        reproducer="torch.linspace(-3e38, 3e38, 3)",
    ),
    Divergence(
        "linspace-integer-ends-rounded",
        "Integer ends pass through floating point, so a long one is rounded or wraps.",
        rules=["linspace.values"],
        kinds=["wrong-value"],
        when=_only_long_ends_are_wrong,
        reproducer="torch.linspace(0, 2**53 + 1, 2, dtype=torch.int64)",
    ),
    Divergence(
        "tensor-ragged-single-elements",
        "An array of one element is taken for a number, so rows of unequal depth are accepted.",
        rules=["tensor.rejects-ragged"],
        kinds=["accepts-invalid"],
        when=_deeper_rows_hold_no_more,
        reproducer="torch.tensor([tensor(1.0), tensor([2.0])])",
    ),
]
