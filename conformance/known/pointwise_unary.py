"""Known divergences in functions of one operand."""

from types import SimpleNamespace

import numpy as np

from torchconform.judge.mismatch import Mismatch
from torchconform.spec.divergence import Condition, Divergence


def _nan_where_exp_overflows(on_real_axis: bool) -> Condition:
    """Whether each wrong element is NaN for a complex input far to the left."""

    def condition(call: SimpleNamespace, mismatch: Mismatch) -> bool:
        if not call.input.dtype.is_complex or mismatch.elements is None:
            return False
        wrong = mismatch.elements.wrong
        argument = call.input.values[wrong]
        overflows = -argument.real > np.log(call.input.dtype.max)
        suspect = overflows & (on_real_axis | (argument.imag != 0))
        return bool(np.all(suspect & np.isnan(mismatch.elements.actual[wrong])))

    return condition


def _only_at_infinities(call: SimpleNamespace, mismatch: Mismatch) -> bool:
    if not call.input.dtype.is_complex or mismatch.elements is None:
        return False
    return bool(np.isinf(call.input.values[mismatch.elements.wrong]).all())


DIVERGENCES = [
    Divergence(
        "sigmoid-complex-overflow-nan",
        "Off the real axis, a complex sigmoid is NaN instead of 0 where exp(-input) overflows.",
        rules=["sigmoid.values"],
        kinds=["wrong-value"],
        when=_nan_where_exp_overflows(on_real_axis=False),
        reproducer="tensor([-500 + 1j]).sigmoid()",
    ),
    Divergence(
        "sigmoid-complex-vector-nan",
        "In its vectorised loop, the complex sigmoid of a very negative real number is NaN.",
        rules=["sigmoid.values"],
        kinds=["wrong-value"],
        when=_nan_where_exp_overflows(on_real_axis=True),
        reproducer=f"tensor({[-500 + 0j] * 32}).sigmoid()",
        releases="<2.7",
        devices=["cpu"],
        upstream="https://github.com/pytorch/pytorch/issues/135777",
    ),
    Divergence(
        "reciprocal-complex-infinity-nan",
        "In its vectorised loop, the reciprocal of a complex infinity is NaN instead of 0.",
        rules=["reciprocal.values"],
        kinds=["wrong-value"],
        when=_only_at_infinities,
        reproducer=f"tensor([{'complex(inf, 0), ' * 16}]).reciprocal()",
        releases="<2.7",
        devices=["cpu"],
        upstream="https://github.com/pytorch/pytorch/issues/106845",
    ),
]
