"""Known divergences in losses that compare an input with a target, element by element."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from torchconform.reference.core import dtypes
from torchconform.reference.core.accuracy import finite_size, ulps
from torchconform.reference.core.tensor import Tensor, new
from torchconform.spec.divergence import Divergence
from torchconform.spec.symptoms import computes, modelled, raises

_FOUND_DTYPE = raises(r"Found dtype \w+ but expected \w+")


def _nan_at_minus_infinity(call: SimpleNamespace) -> Any:
    logits = np.where(np.isneginf(call.input.values), np.nan, call.input.values)
    return modelled(call, input=new(logits, call.input.dtype))


def _divided_by_batch(call: SimpleNamespace) -> Tensor:
    loss, samples = modelled(call), call.input.shape[0]
    values, slack = loss.values / samples, 0.0 if loss.slack is None else loss.slack
    rounded = ulps(loss.values, loss.dtype, 1)
    return new(
        values, loss.dtype, (slack + rounded) / max(samples, 1) + ulps(values, loss.dtype, 1)
    )


def _has_flags(call: SimpleNamespace) -> bool:
    return call.size_average is not None or call.reduce is not None


def _total(call: SimpleNamespace) -> Any:
    return modelled(call, reduction="sum")


def _infinite(call: SimpleNamespace) -> Tensor:
    return new(np.inf * _total(call).values, dtypes.float16)


DIVERGENCES = [
    Divergence(
        "mse-loss-mixed-dtypes-backward",
        "mse_loss takes an input and a target of two float dtypes, such as a float64 target from "
        "NumPy, and then its backward pass raises.",
        rules=["mse_loss.gradient"],
        when=lambda call, _: call.input.dtype is not call.target.dtype,
        symptoms=[_FOUND_DTYPE],
        reproducer="""
            x = counting(2, requires_grad=True)
            F.mse_loss(x, counting(2, dtype=torch.float64)).backward()
        """,
        ordinary=True,
        releases="<2.13",
        upstream="https://github.com/pytorch/pytorch/issues/94086",
    ),
    Divergence(
        "huber-loss-mixed-dtypes-backward",
        "huber_loss takes an input and a target of two float dtypes, and then its backward pass "
        "raises.",
        rules=["huber_loss.gradient"],
        when=lambda call, _: call.input.dtype is not call.target.dtype,
        symptoms=[_FOUND_DTYPE],
        reproducer="""
            x = counting(2, dtype=torch.float64, requires_grad=True)
            F.huber_loss(x, counting(2)).backward()
        """,
        ordinary=True,
        releases="<2.16",
    ),
    Divergence(
        "bce-with-logits-nan-at-minus-infinity",
        "For a logit of -inf, binary_cross_entropy_with_logits gives NaN where its formula gives "
        "inf.",
        rules=["binary_cross_entropy_with_logits.values"],
        when=lambda call, _: np.isneginf(call.input.values).any(),
        symptoms=[computes(_nan_at_minus_infinity)],
        reproducer="F.binary_cross_entropy_with_logits(tensor([-inf]), tensor([0.5]))",
        upstream="https://github.com/pytorch/pytorch/issues/135359",
    ),
    Divergence(
        "kl-div-flags-keep-batchmean",
        "size_average and reduce override kl_div's reduction, yet beside batchmean their result "
        "is still divided by the batch size.",
        rules=["kl_div.values", "kl_div.gradient"],
        when=lambda call, _: call.reduction == "batchmean" and _has_flags(call) and call.input.ndim,
        symptoms=[computes(_divided_by_batch)],
        reproducer="F.kl_div(-ones(2), ones(2), size_average=False, reduction='batchmean')",
    ),
    Divergence(
        "kl-div-half-batchmean-overflows",
        "In float16, kl_div rounds the sum of the losses to that dtype before batchmean divides "
        "it, so the mean of a large batch becomes infinite.",
        rules=["kl_div.values"],
        when=lambda call, _: (
            call.reduction == "batchmean"
            and _total(call).dtype is dtypes.float16
            and finite_size(_total(call).values) > dtypes.float16.max * 0.99
        ),
        symptoms=[computes(_infinite)],
        reproducer="""
            logs = tensor([[-20.0]], dtype=torch.float16).expand(4096, 1)
            F.kl_div(logs, ones(4096, 1, dtype=torch.float16), reduction="batchmean")
        """,
        ordinary=True,
    ),
]
