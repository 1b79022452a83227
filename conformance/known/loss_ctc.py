"""Known divergences in connectionist temporal classification."""

from types import SimpleNamespace

import numpy as np

from torchconform.reference.core.dtypes import Array
from torchconform.reference.core.outcomes import held
from torchconform.reference.core.tensor import Tensor, new
from torchconform.reference.loss_ctc import integers
from torchconform.spec.divergence import Divergence
from torchconform.spec.symptoms import CRASH, differentiates, garbage, modelled


def _plus_probabilities(call: SimpleNamespace) -> Tensor:
    """Each loss that is finite, plus the probabilities of all classes in its frames."""
    frames, lengths = integers(call.input_lengths), integers(call.target_lengths)
    logs = call.log_probs.values.reshape(len(call.log_probs.values), len(frames), -1)
    used = np.arange(len(logs))[:, None] < frames
    is_finite = held(np.isfinite(modelled(call, reduction="none", zero_infinity=False).values))
    added = np.where(used, np.exp(logs).sum(2), 0).sum(0) * is_finite
    added = {"none": added, "sum": added.sum(), "mean": (added / np.maximum(lengths, 1)).mean()}
    loss = modelled(call)
    return new(loss.values + np.reshape(added[call.reduction], loss.shape), loss.dtype)


def _misplaced(call: SimpleNamespace) -> Array:
    """For each sample, whether its labels are looked for in the wrong place."""
    lengths, targets = integers(call.target_lengths), call.targets
    is_strided = targets.ndim == 1 and targets.strides != (1,)
    return np.asarray(is_strided & (lengths > 0) & (lengths.cumsum() > lengths))


def _has_no_frames(call: SimpleNamespace) -> Array:
    return np.asarray(integers(call.input_lengths) == 0)


def _losses_of(call: SimpleNamespace, samples: Array) -> Array:
    """The elements of the result that these samples bear on."""
    is_reduced = call.reduction != "none"
    return np.asarray(samples.any() if is_reduced else samples.reshape(call.log_probs.shape[1:-1]))


DIVERGENCES = [
    Divergence(
        "ctc-loss-grad-adds-probabilities",
        "ctc_loss's gradient has exp(log_probs) added to it. That cancels in the backward pass of "
        "a log_softmax, and nowhere else.",
        rules=["ctc_loss.gradient"],
        symptoms=[differentiates(_plus_probabilities)],
        reproducer="""
            logs = tensor([[[-1.5, -0.25]]], requires_grad=True)
            F.ctc_loss(logs, tensor([[1]]), [1], [1]).backward()
        """,
        ordinary=True,
        upstream="https://github.com/pytorch/pytorch/issues/52241",
    ),
    Divergence(
        "ctc-loss-strided-targets",
        "Where concatenated targets are not contiguous, ctc_loss looks for each sample's labels "
        "as if they were. What it finds there may take its backward pass out of bounds.",
        rules=["ctc_loss.values", "ctc_loss.gradient"],
        when=lambda call, _: _misplaced(call).any(),
        symptoms=[
            garbage(where=lambda call: _losses_of(call, _misplaced(call))),
            garbage("log_probs.grad"),
            CRASH,
        ],
        reproducer="""
            logs = tensor([[[-3.0, -2.0, -0.25], [-3.0, -2.0, -0.25]]])
            F.ctc_loss(logs, tensor([1, 1, 2], shape=(2,), strides=(2,)), [1, 1], [1, 1])
        """,
        corrupts=True,
    ),
    Divergence(
        "ctc-loss-unchecked-labels",
        "ctc_loss takes a label that is no class, and reads log_probs out of bounds.",
        rules=["ctc_loss.rejects-out-of-range"],
        symptoms=[garbage(kind="accepts-invalid")],
        reproducer="F.ctc_loss(-ones(2, 1, 2), tensor([[2]]), [1], [1])",
        upstream="https://github.com/pytorch/pytorch/issues/193794",
    ),
    Divergence(
        "ctc-loss-no-frames",
        "For a sample with an input length of 0, ctc_loss reads its loss from before that sample's "
        "memory.",
        rules=["ctc_loss.values", "ctc_loss.gradient"],
        when=lambda call, _: _has_no_frames(call).any(),
        symptoms=[
            garbage(where=lambda call: _losses_of(call, _has_no_frames(call))),
            garbage("log_probs.grad", where=lambda call: _has_no_frames(call)[:, None]),
        ],
        reproducer="F.ctc_loss(-ones(2, 2, 2), tensor([[1], [1]]), [2, 0], [1, 0])",
        releases="<2.4",
        upstream="https://github.com/pytorch/pytorch/pull/123193",
        erratic=True,
    ),
    Divergence(
        "ctc-loss-unchecked-negative-length",
        "ctc_loss takes a negative length, and reads out of bounds.",
        rules=["ctc_loss.rejects-negative-length"],
        symptoms=[garbage(kind="accepts-invalid")],
        reproducer="F.ctc_loss(-ones(2, 2, 2), tensor([[1], [1]]), [2, -1], [1, 1])",
        upstream="https://github.com/pytorch/pytorch/issues/51732",
        releases="<2.5",
    ),
]
