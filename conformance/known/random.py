"""Known divergences in random tensors."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from torchconform.judge.mismatch import Mismatch
from torchconform.reference.core.dtypes import Array
from torchconform.reference.core.tensor import Tensor, new
from torchconform.reference.random import randint_arguments
from torchconform.spec.divergence import Condition, Divergence
from torchconform.spec.symptoms import (
    Symptom,
    computes,
    modelled,
    raises,
)


def _low_and_count(call: SimpleNamespace) -> tuple[int, int]:
    low, high, _ = randint_arguments(call.args, dict(call.options))
    return low, high - low


def _wraps_unevenly(bits: int) -> Condition:
    """Whether randint's range is so near 2**bits that a remainder by it is visibly biased."""

    def condition(call: SimpleNamespace, _: Mismatch) -> bool:
        count = _low_and_count(call)[1]
        return 0 < count < 2**bits and 2**bits % count > 2**bits / 100

    return condition


def _remainders(bits: int) -> Symptom:
    """The values are uniform once each is moved to its quantile among such remainders."""

    def faulty(call: SimpleNamespace) -> Any:
        result, (low, count) = modelled(call), _low_and_count(call)
        (rounds, favoured), is_uniform = map(float, divmod(2**bits, count)), result.promise

        def evened(values: Array) -> Array:
            places = values.astype(float) - low
            shares = (rounds * places + np.minimum(places, favoured)) / 2.0**bits
            return np.asarray(values + (shares * count - places).astype(np.int64))

        result.promise = lambda values: is_uniform(evened(values))
        return result

    return computes(faulty)


def _adds_mean_to_empty(call: SimpleNamespace) -> Tensor:
    return new(call.out.values + call.mean.values, call.out.dtype)


DIVERGENCES = [
    Divergence(
        "normal-does-not-resize-out",
        "With a tensor of means and a number for std, an empty out= is refused or left empty.",
        rules=["normal.accepts-valid", "normal.shape", "normal.out"],
        when=lambda call, _: (
            isinstance(call.mean, Tensor)
            and not isinstance(call.std, Tensor)
            and call.out is not None
            and call.out.shape != call.mean.shape
        ),
        symptoms=[
            raises("must match the size of tensor b|doesn't match the broadcast shape"),
            computes(_adds_mean_to_empty),
        ],
        reproducer="torch.normal(counting(2), 1.0, out=tensor([]))",
    ),
    Divergence(
        "randint-32-bit-modulo-bias",
        "A range under 2**32 is drawn as a remainder of 32 bits, which favours low values: in "
        "randint(10**9), those below 294,967,296 are a quarter more likely.",
        rules=["randint.distribution", "randint_like.distribution"],
        when=_wraps_unevenly(32),
        symptoms=[_remainders(32)],
        reproducer="torch.manual_seed(0)\ntorch.randint(10**8, 10**9, (20000,), device=device)",
        releases="<2.7",
        upstream="https://github.com/pytorch/pytorch/issues/148175",
        ordinary=True,
    ),
    Divergence(
        "randint-64-bit-modulo-bias",
        "A range just under 2**64 is drawn as a remainder of 64 bits, which favours low values.",
        rules=["randint.distribution", "randint_like.distribution"],
        when=_wraps_unevenly(64),
        symptoms=[_remainders(64)],
        reproducer="torch.manual_seed(0)\ntorch.randint(-(2**63), 2**62, (20000,), device=device)",
    ),
]
