"""Known divergences in functions of one operand."""

from types import SimpleNamespace

import numpy as np

from torchconform.reference.core.dtypes import Array
from torchconform.spec.divergence import Divergence
from torchconform.spec.symptoms import (
    wrong_elements,
)


def _exp_overflows(call: SimpleNamespace) -> Array:
    dtype = call.input.dtype
    return np.asarray(dtype.is_complex & (-1.0 * call.input.values.real > np.log(dtype.max)))


def _overflows_off_axis(call: SimpleNamespace) -> Array:
    return np.asarray(_exp_overflows(call) & (call.input.values.imag != 0))


DIVERGENCES = [
    Divergence(
        "sigmoid-complex-overflow-nan",
        "Off the real axis, a complex sigmoid is NaN instead of 0 where exp(-input) overflows.",
        rules=["sigmoid.values"],
        when=lambda call, _: _overflows_off_axis(call).any(),
        symptoms=[wrong_elements(gives=np.nan, where=_overflows_off_axis)],
        reproducer="tensor([-500 + 1j]).sigmoid()",
    ),
    Divergence(
        "sigmoid-complex-vector-nan",
        "In its vectorised loop, the complex sigmoid of a very negative real number is NaN.",
        rules=["sigmoid.values"],
        when=lambda call, _: _exp_overflows(call).any(),
        symptoms=[wrong_elements(gives=np.nan, where=_exp_overflows)],
        reproducer=f"tensor({[-500 + 0j] * 32}).sigmoid()",
        releases="<2.7",
        devices=["cpu"],
        upstream="https://github.com/pytorch/pytorch/issues/135777",
    ),
]
