"""Known divergences in random choices."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from torchconform.judge.mismatch import Mismatch
from torchconform.reference.core import dtypes
from torchconform.reference.core.accuracy import UNSPECIFIED
from torchconform.reference.core.dtypes import Array
from torchconform.reference.core.tensor import Breach, Tensor, new
from torchconform.reference.creation import created
from torchconform.spec.divergence import Divergence
from torchconform.spec.symptoms import computes, modelled, wrong_elements


def _rounded_order(call: SimpleNamespace) -> Tensor:
    """Each swap of the shuffle moves a rounded integer."""
    rounded = call.dtype.round(np.arange(call.n))

    def promise(order: Array) -> Breach | None:
        return None if np.array_equal(np.sort(order), rounded) else Breach("", "")

    return created(new(rounded, call.dtype, UNSPECIFIED, promise=promise), **call.options)


def _spoils_a_row(call: SimpleNamespace, mismatch: Mismatch) -> bool:
    found = mismatch.elements
    is_half = call.logits.dtype is dtypes.float16
    return bool(is_half and found and found.wrong.sum() == call.logits.shape[call.dim])


def _races_in_float16(call: SimpleNamespace) -> bool:
    """Then the sample is the class whose weight over an exponential number is largest."""
    return call.input.dtype is dtypes.float16 and (call.num_samples == 1 or not call.replacement)


def _one_weightless_winner(call: SimpleNamespace) -> Any:
    def promise(samples: Array) -> Breach | None:
        weights = call.input.values.copy()
        rows = weights.reshape(-1, weights.shape[-1])
        firsts = samples.reshape(len(rows), -1)[:, 0] % rows.shape[1]
        row = int(rows[np.arange(len(rows)), firsts].argmin())
        rows[row, firsts[row]] = rows[row, firsts[row]] or dtypes.float16.tiny
        found: Breach | None = modelled(call, input=new(weights, dtypes.float16)).promise(samples)
        return found

    result = modelled(call)
    result.promise = promise
    return result


def _overflowed_quotients(call: SimpleNamespace) -> Any:
    """The first class whose quotient is infinite wins. If none is, the largest does."""
    weights = call.input.values
    rates = weights / dtypes.float16.max
    before, total = rates.cumsum(-1) - rates, rates.sum(-1, keepdims=True)
    chances = np.exp(-before) * -np.expm1(-rates) + np.exp(-total) * rates / total
    result = modelled(call, input=new(chances, dtypes.float16, 0.0))
    if call.num_samples > 1 and not call.replacement:  # ties among the largest go in any order
        shares = result.promise
        result.promise = lambda samples: next(
            (each for each in [shares(samples)] if each and "share" not in each.message), None
        )
    return result


DIVERGENCES = [
    Divergence(
        "randperm-bfloat16-repeats",
        "randperm takes an n that bfloat16 cannot count to, and returns some values twice.",
        rules=["randperm.rejects-overflow"],
        when=lambda call, _: call.dtype is dtypes.bfloat16,
        symptoms=[computes(_rounded_order)],
        reproducer="torch.randperm(258, dtype=torch.bfloat16, device=device)",
    ),
    Divergence(
        "gumbel-softmax-float16-nan",
        "In float16, about one in 30 million of gumbel_softmax's exponential numbers is rounded "
        "to 0, and its whole row becomes NaN.",
        rules=["gumbel_softmax.values"],
        when=_spoils_a_row,
        symptoms=[wrong_elements(gives=np.nan)],
        reproducer="""
            torch.manual_seed(20)
            F.gumbel_softmax(zeros(2917, 2, dtype=torch.float16))
        """,
        ordinary=True,
        devices=["cpu"],
        erratic=True,
    ),
    Divergence(
        "multinomial-float16-draws-weightless-class",
        "For one sample or without replacement, multinomial divides float16 weights by "
        "exponential numbers. About one in 30 million is rounded to 0, and then its class wins "
        "even with a weight of 0.",
        rules=["multinomial.values", "multinomial.distribution"],
        when=lambda call, _: _races_in_float16(call),
        symptoms=[computes(_one_weightless_winner)],
        reproducer="""
            weights = tensor([1.0, 0.0], dtype=torch.float16).expand(2917, 2).contiguous()
            torch.manual_seed(20)
            torch.multinomial(weights, 1)
        """,
        ordinary=True,
        devices=["cpu"],
        erratic=True,
        releases="<2.16",
    ),
    Divergence(
        "multinomial-float16-large-weights-overflow",
        "For one sample or without replacement, multinomial favours the first classes if float16 "
        "weights add up to thousands, since their quotients by exponential numbers overflow.",
        rules=["multinomial.distribution"],
        when=lambda call, _: _races_in_float16(call) and call.input.values.sum(-1).max() > 10_000,
        symptoms=[computes(_overflowed_quotients)],
        reproducer="""
            weights = tensor([2000.0], shape=(1000, 100), strides=(0, 0), dtype=torch.float16)
            torch.manual_seed(0)
            torch.multinomial(weights, 1)
        """,
        releases="<2.16",
    ),
]
