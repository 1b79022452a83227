"""Random tensors. No stream is promised: only range, distribution, and that a seed repeats."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from statistics import NormalDist
from typing import Any

import numpy as np

from torchconform.reference.core import dtypes
from torchconform.reference.core.accuracy import EITHER_ZERO, UNSPECIFIED
from torchconform.reference.core.case import Constant
from torchconform.reference.core.dtypes import Array, DType
from torchconform.reference.core.outcomes import may_refuse_if, require, terms, unspecified_if
from torchconform.reference.core.semantics import models
from torchconform.reference.core.shapes import Sizes, broadcast_shapes
from torchconform.reference.core.statistics import LEVELS, Distribution, Law
from torchconform.reference.core.tensor import Breach, Promise, Tensor, new
from torchconform.reference.creation import created, created_like, shape_of
from torchconform.reference.creation_like import filled_like

_TELLING = 200  # values; fewer say next to nothing of their distribution
FARTHEST = 11  # standard deviations; one value in 1e27 lies beyond
NORMAL_CUTS = np.array([NormalDist().inv_cdf(level) for level in LEVELS])
_GRID = np.linspace(-8, 8, 4001)
_CDF = np.array([NormalDist().cdf(z) for z in _GRID])


@models("torch.manual_seed")
def manual_seed(seed: int) -> Constant:
    require(-(2**63) <= seed < 2**64, "rejects-overflow")
    terms().stream = (seed % 2**64,)
    return Constant("torch.default_generator")


@models("torch.initial_seed", op="manual_seed")
def initial_seed() -> int:
    unspecified_if(not terms().stream, "the seed that torch starts with")
    return int(terms().stream[0])


@models("torch.rand")
def rand(*sizes: Sizes, size: Sizes = (), dtype: DType | None = None, **options: Any) -> Tensor:
    blank = new(np.zeros(shape_of(*sizes, size)), dtype or dtypes.float32, UNSPECIFIED)
    return _standard_uniform(created(blank, **options))


@models("torch.rand_like", differentiable=False)
def rand_like(input: Tensor, **options: Any) -> Tensor:
    return _standard_uniform(filled_like(input, 0, UNSPECIFIED, **options))


def _standard_uniform(blank: Tensor) -> Tensor:
    dtype = blank.dtype
    unspecified_if(not dtype.is_inexact, "fractions in a dtype that holds none")
    uniform = of_parts(Distribution(lambda u: np.clip(u, 0, 1), LEVELS, dtype.eps), dtype)
    return drawn(blank, ("rand",), [uniform], partial(_outside, uniform, 0, 1))


@models("torch.randn")
def randn(*sizes: Sizes, size: Sizes = (), dtype: DType | None = None, **options: Any) -> Tensor:
    blank = new(np.zeros(shape_of(*sizes, size)), dtype or dtypes.float32, FARTHEST)
    return _standard_normal(created(blank, **options))


@models("torch.randn_like", differentiable=False)
def randn_like(input: Tensor, **options: Any) -> Tensor:
    return _standard_normal(filled_like(input, 0, FARTHEST, **options))


def normal_cdf(z: Array) -> Array:
    return np.asarray(np.interp(z, _GRID, _CDF))


def _standard_normal(blank: Tensor) -> Tensor:
    """The two parts of a complex value share the variance."""
    scale = 2**0.5 if blank.dtype.is_complex else 1
    law = Distribution(lambda x: normal_cdf(x * scale), NORMAL_CUTS / scale, 4 * blank.dtype.eps)
    return drawn(blank, ("randn",), [of_parts(law, blank.dtype)])


@models("torch.normal")
def normal(
    mean: Tensor | float,
    std: Tensor | float = 1.0,
    size: Sizes = (),
    *,
    dtype: DType | None = None,
    **options: Any,
) -> Tensor:
    tensors = tuple(each for each in (mean, std) if isinstance(each, Tensor))
    centre, spread = (np.asarray(getattr(each, "values", each)) for each in (mean, std))
    require((spread >= 0).all(), "rejects-negative-std")
    shape = broadcast_shapes(centre.shape, spread.shape) if tensors else shape_of(size)
    dtype = tensors[0].dtype if tensors else dtype or dtypes.float32
    slack = np.where(spread > 0, FARTHEST * spread + dtype.eps * abs(centre), EITHER_ZERO)
    blank = new(np.broadcast_to(centre, shape), dtype, slack)
    blank = created_like(tensors[0], blank) if tensors else created(blank, **options)
    if not spread.all():
        return blank
    first, second = (
        f"{{{tensors.index(each)}}}" if isinstance(each, Tensor) else each for each in (mean, std)
    )
    law = Distribution(
        normal_cdf,
        NORMAL_CUTS,
        blur=dtype.eps * (4 + np.max(abs(centre) / spread, initial=0)),
        standardise=lambda values: (values - centre) / spread,
        code=f"(({{}}.double() - {first}) / {second})",
        others=tensors,
    )
    return drawn(blank, ("normal", mean, std), [law])


@models("torch.randint")
def randint(*args: Any, dtype: DType | None = None, **options: Any) -> Tensor:
    low, high, size = randint_arguments(args, options)
    blank = new(np.zeros(shape_of(size)), dtype or dtypes.int64, UNSPECIFIED)
    return _whole_numbers(created(blank, **options), low, high)


@models("torch.randint_like", differentiable=False)
def randint_like(input: Tensor, *args: Any, **options: Any) -> Tensor:
    low, high, _ = randint_arguments(args, options)
    return _whole_numbers(filled_like(input, 0, UNSPECIFIED, **options), low, high)


def _whole_numbers(blank: Tensor, low: int, high: int) -> Tensor:
    shape, dtype = blank.shape, blank.dtype
    require(low < high, "rejects-empty-range")
    fits = dtype.holds(low) and dtype.holds(high - 1)
    require(fits or 0 in shape, "rejects-overflow")
    may_refuse_if(not fits)
    unspecified_if(max(-low, high) * dtype.eps > 2, "integers that the dtype must round")
    count = float(high - low)
    cuts = low + np.unique(np.append(np.ceil(LEVELS * count), [1, count - 1])) - 0.5
    law = Distribution(lambda x: np.clip((np.ceil(x) - low) / count, 0, 1), cuts)
    return drawn(
        blank,
        ("randint", low, high),
        [law],
        lambda values: _outside(law, low, high, values) or _fractional(values),
    )


def randint_arguments(args: tuple[Any, ...], options: dict[str, Any]) -> tuple[int, int, Sizes]:
    """Takes the named ones out of `options`. `low` comes first, yet may be left out.

    `randint_like` has no size, which is then ().
    """
    named = [options.pop(name) for name in ("low", "high", "size") if name in options]
    given: tuple[Any, ...] = (0, *args, *named)
    given += () if isinstance(given[-1], Sequence) else ((),)
    low, high, size = given[-3:]
    return low, high, size


def of_parts(law: Distribution, dtype: DType) -> Distribution:
    if not dtype.is_complex:
        return law
    return replace(
        law,
        standardise=lambda values: np.stack([values.real, values.imag], axis=-1),
        code="torch.view_as_real({})",
    )


def drawn(
    blank: Tensor,
    parameters: tuple[Any, ...],
    laws: Sequence[Law],
    in_range: Promise = lambda values: None,
) -> Tensor:
    """Moves the stream on, and promises what follows from the laws and from earlier draws."""
    state = terms()
    request = (*parameters, blank.shape, blank.strides, blank.dtype, blank.place)
    state.stream += (request,)
    # An earlier result has no slack once the judge has taken over torch's values.
    alike = {at: t for at, t in state.drawn.items() if at[-1] == request and t.slack is None}
    state.drawn.setdefault(state.stream, blank)
    moved_on = [t for at, t in alike.items() if _own_part(at) != _own_part(state.stream)]
    check: Promise = partial(_misfit, laws)
    if state.stream in alike:
        blank.promise_aspect, check = "repeatable", partial(_differs, alike[state.stream])
    elif unlike := [t for t in moved_on if _is_rare(laws, t.values)]:
        blank.promise_aspect, check = "repeatable", partial(_repeats, unlike)
    elif blank.numel() >= _TELLING:
        blank.promise_aspect = "distribution"
    blank.promise = lambda values: in_range(values) or check(values)
    return blank


def _misfit(laws: Sequence[Law], values: Array) -> Breach | None:
    return next(filter(None, (law.misfit(values) for law in laws)), None)


def _is_rare(laws: Sequence[Law], values: Array) -> bool:
    return not all(law.recurs_by_chance(values) for law in laws)


def _own_part(stream: tuple[Any, ...]) -> list[Any]:
    """The seed, and the draws from the last one's generator. Host and device have one each."""
    return [each for each in stream if isinstance(each, int) or each[-1] == stream[-1][-1]]


def _differs(earlier: Tensor, values: Array) -> Breach | None:
    if np.array_equal(earlier.values, values, equal_nan=True):
        return None
    message = "{} differs from {0}, though seed and calls were the same"
    return Breach(message, "repr({}.tolist()) == repr({0}.tolist())", (earlier,))


def _repeats(earlier: list[Tensor], values: Array) -> Breach | None:
    same = tuple(each for each in earlier if np.array_equal(each.values, values))
    message = "{} equals {0}, though the generator's state was another"
    return Breach(message, "{}.tolist() != {0}.tolist()", same) if same else None


def _outside(law: Distribution, low: int, high: int, values: Array) -> Breach | None:
    parts = np.ravel(law.standardise(values))
    ends = (parts.min().item(), parts.max().item()) if parts.size else ()
    for end in (end for end in ends if not low <= end < high):
        assertion = f"all({low} <= v < {high} for v in {law.code}.flatten().tolist())"
        return Breach(f"{{}} holds {end!r}, outside [{low}, {high})", assertion)
    return None


def stray(allowed: Array, values: Array, wanted: str, test: str) -> Breach | None:
    """Names the first element that is not allowed. `test` is true of a `v` that would be."""
    if allowed.all():
        return None
    index = tuple(np.argwhere(~allowed)[0])
    element = "{}.tolist()" + "".join(f"[{k}]" for k in index)
    message = f"{element} is {values[index].item()!r}, should be {wanted}"
    return Breach(message, f"all({test} for v in [{element}])")


def _fractional(values: Array) -> Breach | None:
    return Breach("{} holds a fraction", "not ({} % 1).any()") if np.any(values % 1) else None
