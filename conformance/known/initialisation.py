"""Known divergences in filling a tensor with random values."""

from statistics import NormalDist
from types import SimpleNamespace
from typing import Any

import numpy as np

from torchconform.judge.mismatch import Mismatch
from torchconform.reference.core.accuracy import accumulator
from torchconform.reference.core.dtypes import Array
from torchconform.reference.core.statistics import LEVELS, Distribution
from torchconform.reference.random import normal_cdf
from torchconform.spec.divergence import Divergence
from torchconform.spec.symptoms import computes, modelled, wrong_elements


def _few_are_wrong(call: SimpleNamespace, mismatch: Mismatch) -> bool:
    """The least uniform number has a chance of eps / 2. The bound is far above that."""
    expected = call.tensor.numel() * call.tensor.dtype.eps
    return bool(mismatch.elements and mismatch.elements.wrong.sum() < 2 * expected + 6)


def _coarse_quantiles(call: SimpleNamespace) -> Any:
    """A value's quantile in the whole normal distribution is as coarse as the dtype."""
    first, last = map(NormalDist(call.mean, call.std).cdf, (call.a, call.b))

    def quantiles(values: Array) -> Array:
        return (normal_cdf((values - call.mean) / call.std) - first) / (last - first)

    blur = call.tensor.dtype.eps * (1 + abs(call.mean) / call.std) / (last - first)
    result = modelled(call)
    result.promise = Distribution(lambda u: np.clip(u, 0, 1), LEVELS, blur, quantiles).misfit
    return result


DIVERGENCES = [
    Divergence(
        "trunc-normal-outliers-at-lower-bound",
        "trunc_normal_ turns the least uniform number into the lower bound itself, however many "
        "standard deviations away that is. With std=0.02, one in 256 bfloat16 weights is -2.",
        rules=["trunc_normal_.values"],
        when=_few_are_wrong,
        symptoms=[wrong_elements(gives=lambda call: call.tensor.dtype.round(call.a))],
        reproducer="""
            torch.manual_seed(0)
            torch.nn.init.trunc_normal_(zeros(2000, dtype=torch.bfloat16), std=0.02)
        """,
        ordinary=True,
        releases="<2.12",
        upstream="https://github.com/pytorch/pytorch/issues/145498",
    ),
    Divergence(
        "trunc-normal-half-coarse-tails",
        "In half precision, trunc_normal_ inverts the distribution function in that dtype, so a "
        "tail has few distinct values and the wrong weight.",
        rules=["trunc_normal_.distribution"],
        when=lambda call, _: accumulator(call.tensor.dtype) is not call.tensor.dtype,
        symptoms=[computes(_coarse_quantiles)],
        reproducer="""
            torch.manual_seed(0)
            torch.nn.init.trunc_normal_(zeros(40_001, dtype=torch.bfloat16), a=1.0, b=3.0)
        """,
        releases="<2.12",
    ),
]
