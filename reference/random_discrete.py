"""Random choices: of bits, of an order, and of classes."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from torchconform.reference.activation import log_probabilities, softmax
from torchconform.reference.core import dtypes
from torchconform.reference.core.accuracy import (
    EITHER_ZERO,
    UNSPECIFIED,
    accumulator,
    allow_in_gradient,
    finite_size,
)
from torchconform.reference.core.destination import check_overlap
from torchconform.reference.core.dtypes import Array, DType
from torchconform.reference.core.outcomes import held, may_refuse_if, require, terms, unspecified_if
from torchconform.reference.core.semantics import models
from torchconform.reference.core.shapes import broadcasts_to, wrap_dim
from torchconform.reference.core.statistics import Trials
from torchconform.reference.core.tensor import Breach, Tensor, new
from torchconform.reference.creation import created, created_like, shape_of
from torchconform.reference.random import drawn, stray

_GRAIN = 2.0**-23  # of a uniform number in float32


@models("torch.bernoulli Tensor.bernoulli")
def bernoulli(input: Tensor, *, generator: None = None) -> Tensor:
    blank = created_like(input, new(np.zeros(input.shape), input.dtype, UNSPECIFIED))
    return _bits(blank, input)


@models("Tensor.bernoulli_", op="bernoulli", mutates=True)
def bernoulli_(input: Tensor, p: Tensor | float = 0.5, *, generator: None = None) -> Tensor:
    if isinstance(p, Tensor):
        unspecified_if(not broadcasts_to(p.shape, input.shape), "probabilities of another shape")
        check_overlap(input, [p], "in-place", elementwise=False)
    return _bits(input.write(0, UNSPECIFIED), p)


def _bits(blank: Tensor, p: Tensor | float) -> Tensor:
    tensors = (p,) if isinstance(p, Tensor) else ()
    is_real = all(each.dtype.is_floating_point for each in tensors) and not blank.dtype.is_complex
    unspecified_if(not is_real, "probabilities that are not real floats, or complex bits")
    given = np.asarray(getattr(p, "values", p))
    is_valid = ((given >= 0) & (given <= 1)).all()
    unspecified_if(not (is_valid or blank.numel()), "probabilities that nothing is drawn from")
    require(is_valid, "rejects-probability")
    chances = np.broadcast_to(given, blank.shape)
    laws = [_trials(lambda bits: bits == 1, "{} == 1", chances, _GRAIN)]
    if tensors and given.size:  # each bit must follow its own probability
        is_high = chances > (mean := float(given.mean()))
        code = f"({{}} == 1) & ({{0}}.double() > {mean!r})"
        laws += [_trials(lambda b: (b == 1) & is_high, code, chances * is_high, _GRAIN, tensors)]

    def impossible(bits: Array) -> Breach | None:
        return (
            stray((bits == 0) | (bits == 1), bits, "0 or 1", "v in (0, 1)")
            or stray((bits == 0) | (chances > 0), bits, "0, as p is", "v == 0")
            or stray((bits == 1) | (chances < 1), bits, "1, as p is", "v == 1")
        )

    return drawn(blank, ("bernoulli", p), laws, impossible)


@models("torch.randperm")
def randperm(
    n: int, *, generator: None = None, dtype: DType | None = None, **options: Any
) -> Tensor:
    shape, dtype = shape_of(n), dtype or dtypes.int64
    unspecified_if(dtype.is_complex or dtype is dtypes.bool_, "a dtype that does not count")
    require(dtype.holds(max(n - 1, 0)) and (n - 1) * dtype.eps <= 2, "rejects-overflow")
    may_refuse_if(not dtype.holds(n))
    blank = created(new(np.zeros(shape), dtype, UNSPECIFIED), **options)
    # Bernstein's bound holds without replacement too.
    lower = _trials(lambda order: order < n // 2, f"{{}} < {n // 2}", np.array(0.5), 2 / max(n, 1))

    def incomplete(order: Array) -> Breach | None:
        if np.array_equal(np.sort(order), np.arange(n)):
            return None
        message = f"{{}} does not hold each integer below {n} once"
        return Breach(message, f"sorted({{}}.tolist()) == list(range({n}))")

    return drawn(blank, ("randperm",), [lower], incomplete)


@models("torch.multinomial Tensor.multinomial")
def multinomial(
    input: Tensor, num_samples: int, replacement: bool = False, *, generator: None = None
) -> Tensor:
    require(input.ndim in (1, 2), "rejects-rank")
    require(input.dtype.is_floating_point, "rejects-non-float")
    weights, classes = input.values, input.shape[-1]
    unspecified_if(not weights.size or not num_samples, "no weights or no samples")
    require(num_samples > 0 and (replacement or num_samples <= classes), "rejects-count")
    totals = weights.sum(-1, keepdims=True)
    is_valid = (np.isfinite(weights) & (weights >= 0)).all() and totals.all()
    require(is_valid, "rejects-weights")
    is_short = not replacement and (np.count_nonzero(weights, axis=-1) < num_samples).any()
    unspecified_if(is_short, "more samples than weights that are not 0")
    unspecified_if((totals > accumulator(input.dtype).max / 2).any(), "a sum that may overflow")
    blank = new(np.zeros((*input.shape[:-1], num_samples)), dtypes.int64, UNSPECIFIED)
    # Without replacement, only each row's first sample has the weights' own distribution.
    laws = _of_classes(
        lambda samples: samples[..., : None if replacement else 1],
        "{}" if replacement else "{}[..., :1]",
        (weights / totals)[..., None, :],
        2 * input.dtype.eps + (classes + 1) * max(accumulator(input.dtype).eps, _GRAIN),
    )
    parameters = ("multinomial", input, replacement)
    impossible = partial(_impossible_class, weights, replacement)
    return drawn(created_like(input, blank), parameters, laws, impossible)


def _impossible_class(weights: Array, replacement: bool, samples: Array) -> Breach | None:
    classes = weights.shape[-1]
    inside = (samples >= 0) & (samples < classes)
    if breach := stray(inside, samples, f"below {classes}", f"0 <= v < {classes}"):
        return breach
    if not (weighty := np.take_along_axis(weights, samples, -1) > 0).all():
        return stray(
            weighty, samples, "a class whose weight is not 0", f"v != {samples[~weighty][0]}"
        )
    if replacement or np.diff(np.sort(samples)).all():
        return None
    return Breach("a row of {} holds a class twice", "{}.sort().values.diff().all()")


@models("F.gumbel_softmax")
def gumbel_softmax(
    logits: Tensor, tau: float = 1, hard: bool = False, eps: float = 1e-10, dim: int = -1
) -> Tensor:
    """The softmax of the logits plus Gumbel noise, over `tau`; if `hard`, its argmax, one-hot."""
    dtype, dim = logits.dtype, wrap_dim(dim, logits.ndim)
    unspecified_if(not (dtype.is_floating_point and logits.ndim and logits.numel()), "no classes")
    unspecified_if(tau <= 0, "a temperature that is not positive")
    values, largest = logits.values, finite_size(logits.values).max()
    logs = np.moveaxis(log_probabilities(values, dim), dim, -1)
    unspecified_if(np.isnan(logs).any(), "a row that is no distribution")
    unspecified_if((largest + 100) / min(tau, 1) > dtype.max, "scaled logits that may overflow")
    if not terms().rounding:
        unspecified_if(hard, "the gradient of a soft sample that is not returned")
        sample = terms().given
        noise = held(0.0 if sample is None else np.log(sample) - values / tau)
        return softmax(new(values / tau + noise, dtype), dim)
    allow_in_gradient(logits, 2 / tau, dtype)
    doubt = dtype.eps * (4 + largest + tau + np.log(logs.shape[-1])) + _GRAIN
    laws = _of_classes(lambda y: y.argmax(dim), f"{{}}.argmax({dim})", np.exp(logs), doubt)
    if not hard and logs.shape[-1] > 1:
        laws += [_of_ratio(logs, dim, tau, ratio, doubt, dtype) for ratio in (3.0, 1 / 3)]
    possible = np.isfinite(values)
    blank = new(possible / 2, dtype, possible * (0.5 + 2 * dtype.eps) + EITHER_ZERO)
    unfit = partial(_no_distribution, dim, hard, dtype)
    return drawn(created_like(logits, blank), ("gumbel", logits, tau, hard, dim), laws, unfit)


def _of_ratio(
    logs: Array, dim: int, tau: float, ratio: float, doubt: float, dtype: DType
) -> Trials:
    """How far the first class leads the second shows `tau`: their noises differ logistically."""
    chances = np.nan_to_num(1 / (1 + np.exp(logs[..., 1] - logs[..., 0]) * ratio**tau))
    underflows = np.minimum((logs.shape[-1] * dtype.tiny) ** tau / np.exp(logs[..., 0]), 1)
    return _trials(
        lambda y: y.take(0, dim) > ratio * y.take(1, dim),
        f"{{}}.select({dim}, 0).double() > {ratio!r} * {{}}.select({dim}, 1).double()",
        chances,
        doubt + np.nan_to_num(underflows, nan=1),
    )


def _no_distribution(dim: int, hard: bool, dtype: DType, sample: Array) -> Breach | None:
    """A hard sample is the soft one plus the difference, which may round."""
    reach = 2 * dtype.eps + (sample.shape[dim] + 4) * accumulator(dtype).eps
    if not (np.abs(sample.sum(dim) - 1) <= reach).all():
        test = f"(({{}}.double().sum({dim}) - 1).abs() <= {reach!r}).all()"
        return Breach(f"{{}} does not add up to 1 along dim {dim}", test)
    if hard and (np.count_nonzero(sample, axis=dim) != 1).any():
        return Breach("{} is not one-hot", f"({{}}.count_nonzero({dim}) == 1).all()")
    return stray(sample >= 0, sample, "at least 0", "v >= 0")


def _of_classes(
    chosen: Callable[[Array], Array], code: str, chances: Array, doubt: float
) -> list[Trials]:
    """Whether the class that is `chosen` lies below a few cuts. `chances` has the classes last."""
    classes, below = chances.shape[-1], chances.cumsum(-1)
    cuts = {1, classes // 4, classes // 2, 3 * classes // 4, classes - 1} - {0, classes}

    def trials(cut: int) -> Trials:
        return _trials(lambda y: chosen(y) < cut, f"{code} < {cut}", below[..., cut - 1], doubt)

    return list(map(trials, sorted(cuts)))


def _trials(
    happened: Callable[[Array], Array],
    code: str,
    chances: Array,
    doubt: Array | float,
    others: tuple[Tensor, ...] = (),
) -> Trials:
    return Trials(happened, code, chances - doubt, chances + doubt, others)
