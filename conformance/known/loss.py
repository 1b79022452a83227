"""Known divergences in losses over classes."""

from types import SimpleNamespace

import numpy as np

from torchconform.reference.core import dtypes
from torchconform.reference.core.accuracy import EITHER_ZERO, finite_size
from torchconform.reference.core.tensor import new
from torchconform.spec.divergence import Divergence
from torchconform.spec.symptoms import UNCHECKED, Symptom, computes, modelled, only_if, raises

_NEAR_OVERFLOW = dtypes.float16.max / 2  # since rounded partial sums may run ahead


def _is_half_mean(call: SimpleNamespace) -> bool:
    is_legacy = call.size_average is not None or call.reduce is not None
    is_mean = (
        False not in (call.size_average, call.reduce) if is_legacy else call.reduction == "mean"
    )
    return call.input.dtype is dtypes.float16 and is_mean


def _sum_may_overflow(call: SimpleNamespace) -> bool:
    return bool(finite_size(modelled(call, reduce=False).values).sum() > _NEAR_OVERFLOW)


def _count_may_overflow(call: SimpleNamespace) -> bool:
    largest = finite_size(call.weight.values).max() if call.weight else 1
    return bool(call.target.numel() * largest > _NEAR_OVERFLOW)


def _gives(mean: float) -> Symptom:
    """The judge holds such a mean to a promise, and names no wrong element."""
    return computes(lambda _: new(mean, dtypes.float16, EITHER_ZERO))


_SUM_OVERFLOWS = [only_if(_sum_may_overflow, _gives(each)) for each in (np.inf, -np.inf, np.nan)]

DIVERGENCES = [
    Divergence(
        "cross-entropy-empty-ignores-target-dtype",
        "cross_entropy and nll_loss take floating-point class labels when there are none.",
        rules=["cross_entropy.rejects-target-dtype", "nll_loss.rejects-target-dtype"],
        when=lambda call, _: not call.target.numel(),
        symptoms=[UNCHECKED],
        reproducer="F.cross_entropy(counting(0, 2), counting(0))",
        releases="<2.13",
    ),
    Divergence(
        "nll-loss-backward-needs-contiguous",
        "The backward pass of nll_loss raises for an input of four dims that is permuted, as a "
        "channels-last one is.",
        rules=["nll_loss.gradient"],
        when=lambda call, _: call.input.ndim == 4 and not call.input.is_contiguous(),
        symptoms=[raises("grad_input must be contiguous")],
        reproducer="""
            x = counting(1, 1, 2, 2, requires_grad=True).permute(0, 3, 1, 2)
            F.nll_loss(x, tensor([[[0, 1]]])).backward()
        """,
        ordinary=True,
        upstream="https://github.com/pytorch/pytorch/issues/175084",
    ),
    Divergence(
        "nll-loss-half-mean-overflows",
        "In float16, nll_loss and cross_entropy keep the sum of the losses and their count in "
        "that dtype, so a mean over many pixels or tokens becomes infinite, NaN or 0.",
        rules=["nll_loss.values", "cross_entropy.values"],
        when=lambda call, _: _is_half_mean(call) and call.target.shape != call.input.shape,
        symptoms=[*_SUM_OVERFLOWS, only_if(_count_may_overflow, _gives(0))],
        reproducer="""
            scores = torch.full((1, 2, 128, 128), -5.0, dtype=torch.float16, device=device)
            F.nll_loss(scores, torch.zeros(1, 128, 128, dtype=torch.int64, device=device))
        """,
        ordinary=True,
        releases=">=2.4",
        upstream="https://github.com/pytorch/pytorch/issues/85791",
    ),
    Divergence(
        "cross-entropy-half-probabilities-mean-overflows",
        "In float16, with probabilities as the target, cross_entropy rounds the sum of the losses "
        "to that dtype before it divides, so the mean of a large batch becomes infinite.",
        rules=["cross_entropy.values"],
        when=lambda call, _: _is_half_mean(call) and call.target.shape == call.input.shape,
        symptoms=_SUM_OVERFLOWS,
        reproducer="""
            logits = tensor([[0.0, -20.0]], dtype=torch.float16).expand(4096, 2)
            F.cross_entropy(logits, tensor([[0.0, 1.0]], dtype=torch.float16).expand(4096, 2))
        """,
        ordinary=True,
        releases=">=2.2",
    ),
]
