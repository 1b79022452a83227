"""Cases for random tensors. Each seeds the generator itself, so that its reproducer repeats."""

from collections.abc import Callable
from dataclasses import replace
from functools import wraps

from torchconform.reference.core import dtypes
from torchconform.reference.core.case import Case, Step, call, step
from torchconform.reference.core.dtypes import DType
from torchconform.reference.core.shapes import Shape
from torchconform.strategies.copying import anywhere, shape_and_format
from torchconform.strategies.core.draw import Draw
from torchconform.strategies.core.forms import Strategy, takes_out, with_backward, with_out
from torchconform.strategies.creation import options, perhaps_negative, sized

_RANGES = (
    (0, 10), (0, 2), (0, 1), (3, 5), (0, 100), (0, 128), (0, 256), (-5, 5), (-7, -2), (-128, 128),
    (1, 1000), (0, 2**24), (0, 2**31), (0, 3 * 2**30), (-(2**40), 2**40), (0, 2**63 - 1),
    (2**40, 2**40 + 3), (-(2**63), 2**62),
)  # fmt: skip
_UNSIGNED_RANGES = (
    (0, 2**16), (2**15, 2**16 - 1), (0, 2**32), (2**31, 2**32 - 1), (0, 2**63 - 1), (0, 2**63),
    (0, 2**64 - 1), (0, 2**64), (2**63, 2**64 - 1),
)  # fmt: skip


def _seed(draw: Draw) -> int:
    return draw.varied([0, 0, 0, 2**31, 2**40, 2**63, -1000]) + draw.varied(range(500))


def manual_seed(draw: Draw) -> Case:
    seed = draw.one_of([2**64, -(2**63) - 1]) if draw.breaks() else _seed(draw)
    return Case.of(step("torch.manual_seed", seed), step("torch.initial_seed"))


def seeded(strategy: Callable[[Draw], Step]) -> Strategy:
    """The call once, or again: straight after, under the same seed, or under the next."""

    @wraps(strategy)
    def program(draw: Draw) -> Case:
        made, seed = replace(strategy(draw), function=draw.spelling), _seed(draw)
        plan = draw.varied({"once": 5, "out": 2, "again": 1, "same seed": 2, "next seed": 1})
        start = step("torch.manual_seed", seed)
        if draw.smooth:
            return Case.of(start, *with_backward(made, draw).steps)
        if plan == "out" and _can_have_out(made):
            return Case.of(start, *with_out(made, draw).steps)
        if plan in ("once", "out"):
            return Case.of(start, made)
        restart = step("torch.manual_seed", seed + (plan == "next seed"))
        return Case.of(start, made, *([] if plan == "again" else [restart]), _repeated(made, draw))

    return program


def _can_have_out(made: Step) -> bool:
    has_none = "like" in made.function or "dropout" in made.function
    return takes_out(made.function) and not has_none and "requires_grad" not in made.kwargs


def _repeated(made: Step, draw: Draw) -> Step:
    """One that writes gets a twin of its target, so that the first result is still there."""
    if draw.in_place:
        return replace(made, args=(replace(made.args[0]), *made.args[1:]))
    return replace(made)


def sample_shape(draw: Draw) -> Shape:
    """Often large enough to show a distribution."""
    if draw.sometimes(0.15):
        return draw.varied([(5000,), (70, 71), (40_001,), (3, 100, 120), (2000, 3)])
    return draw.shape()


@seeded
def standard(draw: Draw) -> Step:
    """For `rand` and `randn`."""
    sizes = sized(draw, sample_shape(draw))
    return call(*sizes.args, **sizes.kwargs, **options(draw))


def _like(draw: Draw) -> Step:
    shape, layout = shape_and_format(draw, 0.3) if draw.chance(0.7) else (sample_shape(draw), {})
    chosen = draw.optional(**options(draw, 0.5))
    source = draw.tensor(shape, draw.other_dtype(0.7) if "dtype" in chosen else None)
    return call(anywhere(draw, draw.tracking(source)), **layout, **chosen)


#: For `rand_like` and `randn_like`.
standard_like = seeded(_like)


@seeded
def normal(draw: Draw) -> Step:
    shape = sample_shape(draw)
    mean = draw.varied([0, 1.5, -3, 10.0])
    std = -1.0 if draw.breaks() else draw.varied([1, 4, 0.5, 2.0, 0.25, 30.0, 0.0])
    form = draw.one_of(["numbers", "means", "stds", "tensors"])
    if form == "numbers":
        sizes = perhaps_negative(draw, shape)
        by_name = draw.sometimes(0.4)
        size = call(size=sizes) if by_name else call(sizes)
        return call(mean, std, *size.args, **size.kwargs, **options(draw))
    means = draw.tensor(shape, values=("eighths", "uniform", "constant"))
    if form == "means":
        return draw.varied([call(means, std), call(mean=means, std=std), call(means)])
    spreads = ("negative",) if std < 0 else ("positive", "constant") if std else ("sparse",)
    if form == "stds":
        return call(mean, draw.tensor(shape, values=spreads))
    return call(means, draw.tensor(draw.broadcastable(shape), values=spreads))


def _range(draw: Draw, dtype: DType) -> tuple[int, int]:
    fitting = [
        (low, high)
        for low, high in (_RANGES[:6] + _UNSIGNED_RANGES if dtype.is_shell else _RANGES)
        if dtype.holds(low) and dtype.holds(high - 1) and max(-low, high) * dtype.eps <= 2
    ]
    low, high = draw.varied(fitting)
    if draw.breaks(0.08):
        low, high = draw.varied([(low, low), (high, low), (0, 300), (-200, 0), (0, 2**31 + 1)])
    return low, high


@seeded
def randint_like(draw: Draw) -> Step:
    like, (low, high) = _like(draw), _range(draw, draw.dtype)
    spelt = [call(low, high), call(low=low, high=high)]
    bounds = draw.varied(spelt if low else [call(high), call(high=high), *spelt])
    return call(*like.args, *bounds.args, **bounds.kwargs, **like.kwargs)


@seeded
def randint(draw: Draw) -> Step:
    size, chosen = perhaps_negative(draw, sample_shape(draw)), options(draw)
    low, high = _range(draw, chosen.get("dtype", dtypes.int64))
    spelt = [call(low, high, size), call(low, high, size=size), call(low=low, high=high, size=size)]
    made = draw.varied(spelt if low else [call(high, size), call(high, size=size), *spelt])
    return call(*made.args, **made.kwargs, **chosen)
