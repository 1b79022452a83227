"""Connectionist temporal classification."""

from collections.abc import Sequence

import numpy as np

from torchconform.reference.core import dtypes
from torchconform.reference.core.accuracy import (
    EITHER_ZERO,
    allow_in_gradient,
    finite_size,
    ulps,
    unspecified_where,
)
from torchconform.reference.core.dtypes import Array, DType
from torchconform.reference.core.losses import reduced, reduction_of
from torchconform.reference.core.outcomes import may_refuse_if, require, unspecified_if
from torchconform.reference.core.semantics import models
from torchconform.reference.core.tensor import Tensor

Lengths = Tensor | Sequence[int]

_ROUNDINGS = 4  # of a step's logarithm of a sum of three exponentials, in eps


@models("F.ctc_loss")
def ctc_loss(
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: Lengths,
    target_lengths: Lengths,
    blank: int = 0,
    reduction: str = "mean",
    zero_infinity: bool = False,
) -> Tensor:
    reduction, dtype = reduction_of(None, None, reduction), log_probs.dtype
    unspecified_if(log_probs.ndim not in (2, 3) or not log_probs.numel(), "no frames or classes")
    unspecified_if(not dtype.is_floating_point, "a dtype that is not real floating-point")
    logs = log_probs.values if log_probs.ndim == 3 else log_probs.values[:, None]
    frames, lengths = integers(input_lengths), integers(target_lengths)
    require(0 <= blank < logs.shape[2], "rejects-blank")
    require(len(frames) == len(lengths) == logs.shape[1], "rejects-lengths")
    require(frames.max() <= len(logs), "rejects-lengths")
    require(min(frames.min(), lengths.min()) >= 0, "rejects-negative-length")
    labels = _padded(targets, lengths, logs.shape[2], blank)
    seen = np.where(np.arange(len(logs))[:, None, None] < frames[:, None], logs, 0)
    losses = -_log_likelihoods(seen, labels, frames, lengths, blank)
    slack = _slack(seen, frames, dtype)
    if zero_infinity:
        losses = np.where(np.isposinf(losses), 0, losses)
    shares = 1 / np.maximum(lengths, 1) if reduction == "mean" else np.ones(len(losses))
    _allow_in_gradient(log_probs, seen, slack * shares, len(losses) if reduction == "mean" else 1)
    losses, slack = losses * shares, slack * shares + ulps(losses * shares, dtype, 1)
    shape = log_probs.shape[1:-1]
    return reduced(losses.reshape(shape), slack.reshape(shape), np.ones(shape), reduction, dtype)


def integers(lengths: Lengths) -> Array:
    is_inexact = isinstance(lengths, Tensor) and not lengths.dtype.is_integer
    unspecified_if(is_inexact, "lengths that are not integers")
    return np.ravel(lengths.values if isinstance(lengths, Tensor) else lengths).astype(np.int64)


def _padded(targets: Tensor, lengths: Array, classes: int, blank: int) -> Array:
    """Each sample's labels in a row, with blanks after them."""
    unspecified_if(not targets.dtype.is_integer, "labels that are not integers")
    may_refuse_if(targets.dtype not in (dtypes.int64, dtypes.int32))
    used = np.arange(lengths.max()) < lengths[:, None]
    if targets.ndim == 1:
        require(targets.shape == (lengths.sum(),), "rejects-lengths")
        given = targets.values
    else:
        fits = targets.ndim == 2 and len(lengths) == targets.shape[0]
        require(fits and lengths.max() <= targets.shape[1], "rejects-lengths")
        given = targets.values[:, : lengths.max()][used]
    require(((given >= 0) & (given < classes)).all(), "rejects-out-of-range")
    unspecified_if((given == blank).any(), "a blank among the labels")
    labels = np.full(used.shape, blank)
    labels[used] = given
    return labels


def _log_likelihoods(
    logs: Array, labels: Array, frames: Array, lengths: Array, blank: int
) -> Array:
    """The forward recursion, over the labels with a blank before, between and after them."""
    states = np.full((len(labels), 2 * labels.shape[1] + 1), blank)
    states[:, 1::2] = labels
    skips = np.full(states.shape, -np.inf)  # over a blank, between two labels that differ
    skips[:, 2:][states[:, 2:] != states[:, :-2]] = 0
    alpha = np.full((len(states), 2 + states.shape[1]), -np.inf)  # after two that nothing reaches
    alpha[:, 2] = 0
    for frame, emitted in enumerate(np.take_along_axis(logs, states[None], 2)[: frames.max()]):
        arriving = np.logaddexp(np.logaddexp(alpha[:, 2:], alpha[:, 1:-1]), alpha[:, :-2] + skips)
        alpha[:, 2:] = np.where(frame < frames[:, None], arriving + emitted, alpha[:, 2:])
    samples, last = np.arange(len(states)), 2 + 2 * lengths
    return np.asarray(np.logaddexp(alpha[samples, last], alpha[samples, last - 1]))


def _slack(logs: Array, frames: Array, dtype: DType) -> Array:
    """Each frame rounds numbers that are no larger than all its sample's worst logarithms."""
    size = finite_size(logs).max(2).sum(0) + frames * np.log(3)
    slack = (frames + 1) * dtype.eps * (_ROUNDINGS + size) + EITHER_ZERO
    undefined = (np.isnan(logs) | np.isposinf(logs)).any((0, 2)) | (2 * size > dtype.max)
    return unspecified_where(undefined, slack)


def _allow_in_gradient(log_probs: Tensor, logs: Array, slack: Array, count: int) -> None:
    """A derivative is the exponential of a forward and a backward sum, less the loss."""
    size = (3 * slack / log_probs.dtype.eps)[:, None] * (1 + np.exp(logs)) / count
    allow_in_gradient(log_probs, size.reshape(log_probs.shape), log_probs.dtype)
