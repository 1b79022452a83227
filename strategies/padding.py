"""Cases for padding."""

from math import prod
from typing import Any

from torchconform.reference.core.case import Step, call
from torchconform.reference.core.fills import Fill
from torchconform.reference.core.shapes import Shape
from torchconform.strategies.core.draw import HIGHEST, LOWEST, Draw

MOST_ELEMENTS = 150_000
#: Amounts for one dim. In int64 the first three leave about the size that there was.
_VAST_PADS = (
    [HIGHEST, HIGHEST], [LOWEST, LOWEST], [-HIGHEST, -HIGHEST], [HIGHEST, 1], [0, 2**62],
    [2**62, 2**62], [LOWEST, 0],
)  # fmt: skip


def pad(draw: Draw) -> Step:
    if draw.terms:
        return call(draw.tensor((1, 2, 2)), (1, draw.terms), mode="replicate")
    mode = draw.one_of({"constant": 4, "reflect": 2, "replicate": 2, "circular": 2})
    if mode == "constant":
        shape = draw.shape()
        padded = draw.integer(1, len(shape)) if shape and not draw.chance(0.03) else 0
    else:
        padded = draw.one_of({1: 3, 2: 3, 3: 2})
        rank = padded + draw.one_of([1, 2])
        shape = draw.shape(rank, rank, least=1)
        if rank == padded + 2 and draw.sometimes(0.06):
            shape = (0, *shape[1:])
    amounts = _amounts(draw, shape, padded, mode)
    if amounts and 0 not in shape:
        at, kept = 2 * draw.varied(range(padded)), [max(amount, 0) for amount in amounts]
        vast = [[*kept[:at], *pair, *kept[at + 2 :]] for pair in _VAST_PADS]
        amounts = draw.or_extreme(amounts, *vast)
    if draw.breaks(0.03):
        amounts += draw.one_of([[1], [1, 1] * (len(shape) - padded + 1)])
    if draw.breaks(0.01):
        mode = "wrap"
    args = draw.tensor(shape), draw.varied([tuple, list])(amounts)
    if mode != "constant":
        return call(*args, mode) if draw.sometimes(0.3) else call(*args, mode=mode)
    value = _constant(draw)
    if draw.sometimes(0.25):
        return call(*args, mode, value)
    return call(*args, **draw.optional(mode=mode, value=value))


def _constant(draw: Draw) -> Any:
    """Any real number, and often one that needs every bit of the dtype."""
    if draw.smooth or not draw.sometimes(0.4):
        return draw.scalar(draw.dtype.real, awkward=0.3)
    fill = Fill(draw.varied({"near-ties": 3, "special": 1}), draw.varied(range(50)))
    return fill.cells(1, draw.dtype.real).item()


def _amounts(draw: Draw, shape: Shape, padded: int, mode: str) -> list[int]:
    """Two amounts for each padded dim, last dim first."""
    amounts: list[int] = []
    room, crops = MOST_ELEMENTS / max(prod(shape), 1), draw.sometimes(0.25)
    for size in shape[::-1][:padded]:
        widest = {"reflect": size - 1, "circular": size}.get(mode, size + 2)
        options = [min(n, widest) for n in (1, 0, 2, 3, widest, widest)]
        pair = [draw.varied(options) for _ in range(2)]
        if size + sum(pair) > room * max(size, 1):
            pair = [0, 0]
        room /= max(size + sum(pair), 1) / max(size, 1)
        if crops and draw.sometimes(0.6):
            pair = _cropping(draw, size, pair, mode)
        if draw.breaks(0.04):
            too_wide = mode in ("reflect", "circular") and draw.chance(0.8)
            pair = draw.permutation([widest + 1 if too_wide else -size - 1, 0])
        amounts += pair
    return amounts


def _cropping(draw: Draw, size: int, pair: list[int], mode: str) -> list[int]:
    """Only a constant may replace the whole dim, and a circle cannot wrap round to a cut end."""
    most = size if mode == "constant" else max(size - 1, 0) // 2
    cut = min(draw.varied([1, 2, most]), most)
    if mode == "circular" or draw.sometimes(0.3):
        other = -min(draw.varied([0, 1]), max(size - cut - 1, 0))
    else:
        other = min(pair[0], size - cut - 1) if mode == "reflect" else pair[0]
    return draw.varied([[-cut, other], [other, -cut]])


def or_vast(draw: Draw, shape: Shape, counts: list[int]) -> list[int]:
    """Rarely with an extreme count, unless the result is empty: NumPy has no such shapes."""
    if not (counts and prod(shape) * prod(counts)):
        return counts
    at = draw.varied(range(len(counts)))
    return [*counts[:at], draw.or_extreme(counts[at]), *counts[at + 1 :]]
