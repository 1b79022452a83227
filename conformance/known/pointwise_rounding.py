"""Known divergences in remainders."""

from types import SimpleNamespace

import numpy as np

from torchconform.judge.mismatch import Mismatch
from torchconform.known.pointwise_arithmetic import lowest_by_minus_one, only_where
from torchconform.reference.core.accuracy import accumulator
from torchconform.reference.core.tensor import Tensor
from torchconform.spec.divergence import Divergence

_OVERFLOWS = only_where(lambda a, b, dtype: np.abs(a / b) > accumulator(dtype).max / 2)


def _nan_where_quotient_overflows(call: SimpleNamespace, mismatch: Mismatch) -> bool:
    found = mismatch.elements
    all_nan = found is not None and np.isnan(found.actual[found.wrong]).all()
    return bool(all_nan and _OVERFLOWS(call, mismatch))


DIVERGENCES = [
    Divergence(
        "fmod-int-min-by-minus-one",
        "fmod of the lowest int32 or int64 by -1 kills the process.",
        rules=["fmod.accepts-valid", "fmod.rejects-zero-divisor"],
        kinds=["crash"],
        when=lowest_by_minus_one(),
        reproducer="tensor([-(2**63)]).fmod(tensor([-1]))",
        releases="<2.10",
        devices=["cpu"],
        upstream="https://github.com/pytorch/pytorch/issues/120597",
    ),
    Divergence(
        "remainder-int-min-by-minus-one",
        "The remainder of the lowest int32 or int64 by -1 kills the process.",
        rules=["remainder.accepts-valid", "remainder.rejects-zero-divisor"],
        kinds=["crash"],
        when=lowest_by_minus_one(),
        reproducer="tensor([-(2**63)]) % tensor([-1])",
        releases="<2.10",
        devices=["cpu"],
        upstream="https://github.com/pytorch/pytorch/issues/153919",
    ),
    Divergence(
        "fmod-vector-overflow-nan",
        "fmod and remainder give NaN in their vectorised loops where the quotient overflows.",
        rules=["fmod.values", "remainder.values"],
        kinds=["wrong-value"],
        when=_nan_where_quotient_overflows,
        reproducer="counting(64, offset=8).fmod(2.0**-126)",
        devices=["cpu"],
        upstream="https://github.com/pytorch/pytorch/issues/193753",
    ),
    Divergence(
        "remainder-grad-number-dividend",
        "The backward pass raises when the dividend is a number.",
        rules=["remainder.gradient"],
        kinds=["refuses-valid"],
        when=lambda call, _: not isinstance(call.input, Tensor),
        reproducer="(5.0 % tensor(3.0, requires_grad=True)).backward()",
    ),
]
