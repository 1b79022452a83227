"""Known divergences in losses."""

from math import prod
from types import SimpleNamespace

from torchconform.judge.mismatch import Mismatch
from torchconform.reference.core import dtypes
from torchconform.spec.divergence import Divergence


def _half_sum_overflowed(call: SimpleNamespace, mismatch: Mismatch) -> bool:
    return call.input.dtype is dtypes.float16 and "as if a sum overflowed" in mismatch.message


DIVERGENCES = [
    Divergence(
        "cross-entropy-empty-ignores-target-dtype",
        "cross_entropy and nll_loss take floating-point class labels when there are none.",
        rules=["cross_entropy.rejects-target-dtype", "nll_loss.rejects-target-dtype"],
        kinds=["accepts-invalid"],
        when=lambda call, _: not call.target.numel(),
        reproducer="F.cross_entropy(counting(0, 2), counting(0))",
        releases="<2.13",
    ),
    Divergence(
        "cross-entropy-bfloat16-other-maximum",
        "In half precision, with 16 or more positions after the class dim, cross_entropy shifts "
        "some positions' logits by another's maximum, which overflows or underflows.",
        rules=["cross_entropy.values"],
        kinds=["wrong-value"],
        when=lambda call, _: (
            call.input.dtype in (dtypes.float16, dtypes.bfloat16)
            and prod(call.input.shape[2:]) >= 16
            and not (abs(call.input.values) < 40).all()
        ),
        reproducer="""
            logits = torch.zeros(1, 2, 32, dtype=torch.bfloat16, device=device)
            logits[0, 0, 0] = 1000
            labels = torch.zeros(1, 32, dtype=torch.int64, device=device)
            F.cross_entropy(logits, labels, reduction="none")
        """,
        releases="<2.9",
        devices=["cpu"],
    ),
    Divergence(
        "nll-loss-backward-needs-contiguous",
        "The backward pass of nll_loss raises for an input of four dims that is permuted, as a "
        "channels-last one is.",
        rules=["nll_loss.gradient"],
        kinds=["refuses-valid"],
        when=lambda call, mismatch: (
            call.input.ndim == 4
            and not call.input.is_contiguous()
            and "grad_input must be contiguous" in mismatch.message
        ),
        reproducer="""
            x = counting(1, 2, 1, 2, strides=(4, 1, 4, 2), requires_grad=True)
            F.nll_loss(x, tensor([[[0, 1]]])).backward()
        """,
        upstream="https://github.com/pytorch/pytorch/issues/175084",
    ),
    Divergence(
        "nll-loss-half-mean-overflows",
        "In float16, nll_loss and cross_entropy keep the sum of the losses and their count in that "
        "dtype, so a mean that fits becomes infinite, NaN or 0.",
        rules=["nll_loss.values", "cross_entropy.values"],
        kinds=["wrong-value"],
        when=lambda call, mismatch: (
            _half_sum_overflowed(call, mismatch) and call.target.shape != call.input.shape
        ),
        reproducer="""
            scores = tensor([[[[-30000.0, -30000.0, -30000.0]]]], dtype=torch.float16)
            F.nll_loss(scores, tensor([[[0, 0, 0]]]))
        """,
        releases=">=2.4",
        upstream="https://github.com/pytorch/pytorch/issues/85791",
    ),
    Divergence(
        "cross-entropy-half-probabilities-mean-overflows",
        "In float16, with probabilities as the target, cross_entropy rounds the sum of the losses "
        "to that dtype before it divides, so a mean that fits becomes infinite.",
        rules=["cross_entropy.values"],
        kinds=["wrong-value"],
        when=lambda call, mismatch: (
            _half_sum_overflowed(call, mismatch) and call.target.shape == call.input.shape
        ),
        reproducer="""
            logits = tensor([[0.0, -3e4], [0.0, -3e4], [0.0, -3e4]], dtype=torch.float16)
            target = tensor([[0.0, 1.0], [0.0, 1.0], [0.0, 1.0]], dtype=torch.float16)
            F.cross_entropy(logits, target)
        """,
        releases=">=2.2",
    ),
]
