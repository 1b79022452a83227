"""Known divergences in remainders."""

from types import SimpleNamespace

import numpy as np

from torchconform.known.pointwise_arithmetic import lowest_by_minus_one
from torchconform.reference.core.accuracy import accumulator
from torchconform.reference.core.dtypes import Array
from torchconform.reference.core.elementwise import promoted
from torchconform.reference.core.tensor import Tensor
from torchconform.spec.divergence import Divergence
from torchconform.spec.symptoms import (
    CRASH,
    raises,
    wrong_elements,
)


def _quotient_may_overflow(call: SimpleNamespace) -> Array:
    dtype, (a, b) = promoted(call.input, call.other)
    return np.asarray(dtype.is_inexact & (np.abs(a / b) > accumulator(dtype).max / 2))


DIVERGENCES = [
    Divergence(
        "fmod-int-min-by-minus-one",
        "fmod of the lowest int32 or int64 by -1 kills the process.",
        rules=["fmod.accepts-valid", "fmod.rejects-zero-divisor"],
        when=lowest_by_minus_one(),
        symptoms=[CRASH],
        reproducer="tensor([-(2**63)]).fmod(tensor([-1]))",
        releases="<2.10",
        devices=["cpu"],
        upstream="https://github.com/pytorch/pytorch/issues/120597",
    ),
    Divergence(
        "remainder-int-min-by-minus-one",
        "The remainder of the lowest int32 or int64 by -1 kills the process.",
        rules=["remainder.accepts-valid", "remainder.rejects-zero-divisor"],
        when=lowest_by_minus_one(),
        symptoms=[CRASH],
        reproducer="tensor([-(2**63)]) % tensor([-1])",
        releases="<2.10",
        devices=["cpu"],
        upstream="https://github.com/pytorch/pytorch/issues/153919",
    ),
    Divergence(
        "fmod-vector-overflow-nan",
        "fmod and remainder give NaN in their vectorised loops where the quotient overflows.",
        rules=["fmod.values", "remainder.values"],
        when=lambda call, _: _quotient_may_overflow(call).any(),
        symptoms=[wrong_elements(gives=np.nan, where=_quotient_may_overflow)],
        reproducer="counting(64, offset=8).fmod(2.0**-126)",
        devices=["cpu"],
        upstream="https://github.com/pytorch/pytorch/issues/193753",
    ),
    Divergence(
        "remainder-grad-number-dividend",
        "The backward pass of number % tensor raises.",
        rules=["remainder.gradient"],
        when=lambda call, _: not isinstance(call.input, Tensor),
        symptoms=[raises("derivative for aten::remainder is not implemented")],
        reproducer="(5.0 % tensor([3.0], requires_grad=True)).backward(tensor([1.0]))",
        ordinary=True,
    ),
]
