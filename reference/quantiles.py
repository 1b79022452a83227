"""Elements that are chosen by their rank in a lane, or by how often they occur there."""

import numpy as np

from torchconform.reference.core import dtypes
from torchconform.reference.core.accuracy import (
    EITHER_ZERO,
    UNSPECIFIED,
    allow_in_gradient,
    finite_size,
    forward_error,
    unspecified_where,
)
from torchconform.reference.core.dtypes import Array, DType
from torchconform.reference.core.estimates import Estimate, any_of
from torchconform.reference.core.outcomes import held, may_refuse_if, require, terms, unspecified_if
from torchconform.reference.core.semantics import models
from torchconform.reference.core.source import literal
from torchconform.reference.core.tensor import Breach, Tensor, new
from torchconform.reference.core.ties import as_any_of, equal, first_of, selecting, tied_zeros
from torchconform.reference.reduction import lanes_of
from torchconform.reference.reduction_minmax import Ranked, ordered

#: How each interpolation rounds a rank to those of the two elements that it takes.
_NEIGHBOURS = {
    "linear": (np.floor, np.ceil),
    "midpoint": (np.floor, np.ceil),
    "lower": (np.floor, np.floor),
    "higher": (np.ceil, np.ceil),
    "nearest": (np.rint, np.rint),
}


@models("torch.kthvalue Tensor.kthvalue")
def kthvalue(input: Tensor, k: int, dim: int = -1, keepdim: bool = False) -> Ranked:
    lanes = lanes_of(ordered(input), dim, keepdim)
    require(1 <= k <= lanes.shape[-1], "rejects-bad-k")
    kth = np.sort(lanes)[..., k - 1 : k]
    return one_of(lanes, equal(lanes, kth), input)


@models("torch.mode Tensor.mode")
def mode(input: Tensor, dim: int = -1, keepdim: bool = False) -> Ranked:
    lanes = lanes_of(ordered(input), dim, keepdim)
    require(lanes.shape[-1], "rejects-empty")
    return one_of(lanes, commonest(lanes), input)


def commonest(lanes: Array) -> Array:
    """Which elements are modes. No doc says whether NaNs are one value or each its own."""
    counts, nan = _occurrences(lanes), np.isnan(lanes)
    most = counts.max(-1, keepdims=True)
    return np.asarray((counts == most) | (nan & (nan.sum(-1, keepdims=True) >= most)))


def _occurrences(lanes: Array) -> Array:
    """How often each element is in its lane."""
    order = lanes.argsort(-1)
    rising = np.take_along_axis(lanes, order, -1)
    starts = np.ones(lanes.shape, bool)
    starts[..., 1:] = rising[..., 1:] != rising[..., :-1]
    runs, counts = starts.cumsum().reshape(lanes.shape), np.empty(lanes.shape, np.int64)
    np.put_along_axis(counts, order, np.bincount(runs.ravel())[runs], -1)
    return counts


def one_of(lanes: Array, allowed: Array, input: Tensor) -> Ranked:
    """Any allowed element of each lane, and an index of it."""
    indices = allowed.argmax(-1, keepdims=True)
    firsts = np.take_along_axis(lanes, indices, -1)
    chosen = firsts[..., 0]
    if input.requires_grad and not terms().rounding:
        return new(as_any_of(chosen, lanes, allowed), input.dtype), new(
            indices[..., 0], dtypes.int64
        )

    def is_allowed(actual: Array) -> Breach | None:
        nonlocal chosen
        chosen = actual
        if (at := first_of(~(equal(lanes, actual[..., None]) & allowed).any(-1))) is None:
            return None
        element, options = f"{{}}{list(at) if at else ''}", np.unique(lanes[at][allowed[at]])
        return Breach(
            f"{element} is {actual[at]}, should be one of {literal(options.tolist()):.80}",
            f"repr({element}.item() + 0) in [repr(v + 0) for v in {literal(options.tolist())}]",
        )

    several = (allowed & ~equal(lanes, firsts)).any(-1)
    slack = unspecified_where(several, tied_zeros(firsts, lanes, -1)[..., 0])
    return (
        new(chosen, input.dtype, slack, promise=is_allowed if several.any() else None),
        new(
            indices[..., 0],
            dtypes.int64,
            UNSPECIFIED,
            promise=lambda actual: selecting(chosen, lanes)(actual),
        ),
    )


@models("torch.quantile Tensor.quantile")
def quantile(
    input: Tensor,
    q: Tensor | float,
    dim: int | None = None,
    keepdim: bool = False,
    *,
    interpolation: str = "linear",
) -> Tensor:
    require(interpolation in _NEIGHBOURS, "rejects-interpolation")
    unspecified_if(not input.dtype.is_floating_point, "the dtype of a quantile of other numbers")
    may_refuse_if(input.dtype not in (dtypes.float32, dtypes.float64) or not input.numel())
    lanes, shares = lanes_of(input.values, dim, keepdim), _shares(q, input, interpolation)
    unspecified_if(not lanes.shape[-1], "a quantile of no elements")
    if not terms().rounding:
        return new(_to_differentiate(lanes, shares, interpolation, input.dtype), input.dtype)
    # The rank's rounding moves the weights.
    allow_in_gradient(input, 2 * lanes.shape[-1] * shares.size, input.dtype)
    rising = np.moveaxis(np.sort(lanes), -1, 0)
    rising = np.where(np.isnan(rising[-1]), np.nan, rising)
    estimates = []
    for rank in _ranks(shares, len(rising), input.dtype):
        a, b, fraction = _around(rising, rank, interpolation)
        slack = _interpolation_slack(a, b, fraction, interpolation, input.dtype)
        estimates.append(Estimate(_between(a, b, fraction), slack))
    return any_of(estimates, input.dtype)


def _shares(q: Tensor | float, input: Tensor, interpolation: str) -> Array:
    shares = q.values if isinstance(q, Tensor) else np.asarray(float(q))
    inside = ((shares >= 0) & (shares <= 1)).all()
    if isinstance(q, Tensor):
        require(q.ndim <= 1, "rejects-rank")
        may_refuse_if(q.dtype is not input.dtype or q.place != input.place)
        unspecified_if(not inside and terms().device != "cpu", "a device need not look at q")
        alone = q.requires_grad and not input.requires_grad
        unspecified_if(alone and interpolation != "linear", "whether steps in q have a gradient")
    require(inside, "rejects-out-of-range")
    return shares


def _around(rising: Array, rank: Array, interpolation: str) -> tuple[Array, Array, Array]:
    """The elements on both sides of each rank, and how far it lies from the first."""
    low, high = (side(rank).astype(np.int64) for side in _NEIGHBOURS[interpolation])
    fraction = (high - low) * (rank - low if interpolation == "linear" else 0.5)
    return rising[low], rising[high], np.reshape(fraction, rank.shape + (1,) * (rising.ndim - 1))


def _between(a: Array, b: Array, fraction: Array) -> Array:
    return np.where(fraction == 0, a, a * (1 - fraction) + b * fraction)


def _to_differentiate(lanes: Array, shares: Array, interpolation: str, dtype: DType) -> Array:
    start = held(shares.copy())
    ranks = _ranks(start, lanes.shape[-1], dtype)
    sides = [[side(rank) for side in _NEIGHBOURS[interpolation]] for rank in ranks]
    unspecified_if(np.ptp(sides, axis=0).any(), "which elements a rounded rank falls between")
    rank = shares * (lanes.shape[-1] - 1) if interpolation == "linear" else ranks[0]
    *ends, fraction = _around(np.moveaxis(np.sort(lanes), -1, 0), rank, interpolation)
    unspecified_if(
        any(((lanes == end[..., None]).sum(-1) > 1).any() for end in ends),
        "which tie gets the gradient",
    )
    return _between(ends[0], ends[1], fraction)


def _ranks(shares: Array, count: int, dtype: DType) -> list[Array]:
    """q and its product with the last index may each be rounded to the dtype."""
    exact, rounded = (np.asarray(each * (count - 1)) for each in (shares, dtype.round(shares)))
    return [exact, rounded, np.asarray(np.minimum(dtype.round(rounded), count - 1))]


def _interpolation_slack(
    a: Array, b: Array, fraction: Array, interpolation: str, dtype: DType
) -> Array:
    """From minus infinity, the documented `a + (b - a) * fraction` is NaN, and its limit is not."""
    size = finite_size(a) + finite_size(b)
    is_open = (size > dtype.max / 2) | (np.isneginf(a) & (interpolation == "linear"))
    slack = unspecified_where(is_open, forward_error(size, 2, dtype))
    return np.where(fraction == 0, EITHER_ZERO, slack)
