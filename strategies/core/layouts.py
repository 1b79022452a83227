"""Ways to lay a shape out in a storage."""

from collections.abc import Callable
from itertools import permutations
from math import factorial, prod

from torchconform.reference.core.shapes import Shape, channels_last_order, dense_strides

#: Strides for a shape. The integer picks among the layouts of one kind.
Layout = Callable[[Shape, int], Shape]

_MOST_CELLS = 20_000
_ORDERS = [list(permutations(range(rank))) for rank in range(6)]


def permuted(shape: Shape, pick: int) -> Shape:
    if len(shape) < 2:
        return stepped(shape, pick)
    moved = min(len(shape), 5)
    order = _ORDERS[moved][1 + pick % (factorial(moved) - 1)]
    return dense_strides(shape, (*order, *range(moved, len(shape))))


def stepped(shape: Shape, pick: int) -> Shape:
    """As `x[..., ::2]` gives, on the dims that the bits of `pick` name, the last dim first."""
    steps = [1 + (pick + 1 >> k & 1) for k in reversed(range(len(shape)))]
    while prod(steps) > 2 and prod(steps) * prod(shape) > _MOST_CELLS:  # gaps cost time too
        steps[steps.index(2)] = 1
    whole = dense_strides(tuple(size * step for size, step in zip(shape, steps)))
    return tuple(stride * step for stride, step in zip(whole, steps))


def cropped(shape: Shape, pick: int) -> Shape:
    """As `x[:-1, :-1]` gives, so that no two dims can be merged; sometimes permuted too."""
    larger = tuple(size + 1 for size in shape)
    return permuted(larger, pick // 2) if pick % 2 else dense_strides(larger)


def channels_last(shape: Shape, pick: int) -> Shape:
    if len(shape) < 4:
        return permuted(shape, pick)
    return dense_strides(shape, channels_last_order(len(shape)))


def odd_unit_strides(shape: Shape, pick: int) -> Shape:
    """Contiguous, with any stride at all on the dims of size 1."""
    odd = (1, 0, 7, 2)[pick % 4]
    return tuple(odd if n == 1 else stride for n, stride in zip(shape, dense_strides(shape)))


def expanded(shape: Shape, pick: int) -> Shape:
    repeated = [(pick % (2 ** len(shape) - 1 or 1)) + 1 >> k & 1 for k in range(len(shape))]
    stored = dense_strides(tuple(1 if r else size for size, r in zip(shape, repeated)))
    return tuple(0 if r else stride for stride, r in zip(stored, repeated))


def overlapping(shape: Shape, pick: int) -> Shape:
    """Sliding windows, as `unfold` gives."""
    return (*dense_strides(shape[:-1]), 1)[: len(shape)]


def contiguous(shape: Shape, pick: int) -> Shape:
    return dense_strides(shape)


DISJOINT: dict[Layout, float] = {
    contiguous: 9,
    permuted: 3,
    stepped: 2.5,
    cropped: 1.5,
    channels_last: 1.5,
    odd_unit_strides: 1.5,
}
ANY: dict[Layout, float] = {**DISJOINT, expanded: 1.5, overlapping: 1}


def span(shape: Shape, strides: Shape) -> int:
    """How many cells lie from the first element to the last."""
    return 0 if 0 in shape else 1 + sum((n - 1) * stride for n, stride in zip(shape, strides))
