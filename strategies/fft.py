"""Cases for discrete Fourier transforms."""

from math import prod
from typing import Any

from torchconform.reference.core import dtypes
from torchconform.reference.core.case import Input, Step
from torchconform.reference.core.shapes import Shape
from torchconform.strategies.core.arguments import passing
from torchconform.strategies.core.draw import LARGE, Draw

#: Powers of two, products of small primes and large primes each have their own algorithm.
_LENGTHS = (8, 16, 6, 9, 12, 15, 17, 64, 97, 400, 1024)


def transform(draw: Draw) -> Step:
    """For every transform, whose spelling says along how many dims."""
    count = {"t": 1, "2": 2, "n": 0}[draw.spelling[-1]]
    least = 0 if draw.breaks(0.03) else max(count, 1)
    shape = draw.shape(least, 5, least=2 if draw.chance(0.4) else 0)
    dims = _dims(draw, len(shape), count)
    is_default = dims is None
    dims = dims if dims is not None else list(range(-(count or len(shape)), 0))
    options: dict[str, Any] = {}
    if draw.chance(0.5):
        if is_default and not count:
            dims = dims[draw.integer(0, max(len(dims) - 1, 0)) :]
        sizes = _sizes(draw, shape, dims, keeps=count != 1)
        options = {"n": sizes[0]} if count == 1 else {"s": _listed(draw, sizes)}
    if not is_default:
        options["dim"] = dims[0] if count == 1 else _listed(draw, dims)
    if draw.sometimes(0.55):
        norms = ["unit"] if draw.breaks(0.03) else ["ortho", "forward", "ortho", "backward", None]
        options["norm"] = draw.varied(norms)
    is_refused = ".rfft" in draw.spelling and draw.breaks(0.02)
    input = signal(draw, shape, dtypes.complex64 if is_refused else draw.dtype)
    return passing(draw, input, ("n" if count == 1 else "s", "dim", "norm"), options)


def signal(draw: Draw, shape: Shape, dtype: dtypes.DType) -> Input:
    """Mostly of moderate values, since one that is huge or NaN hides the rest of its signal."""
    moderate = ("uniform", "small", "counting", "sparse", "eighths", "constant")
    return draw.tensor(
        shape, dtype, values=None if draw.smooth or draw.sometimes(0.3) else moderate
    )


def _dims(draw: Draw, rank: int, count: int) -> list[int] | None:
    """In any order, or None for the default."""
    if not draw.chance(0.6):
        return None
    if count == 1:
        return [draw.dim(rank)]
    count = count or (0 if draw.breaks(0.02) else draw.integer(1, max(rank, 1)))
    dims = draw.permutation(range(max(rank, count)))[:count]
    if dims and draw.breaks(0.06):
        dims[-1] = draw.one_of([rank, dims[0]])
    return [dim - rank if dim < rank and draw.sometimes(0.4) else dim for dim in dims]


def _sizes(draw: Draw, shape: Shape, dims: list[int], keeps: bool) -> list[int]:
    """Each trims or pads its dim. With `keeps`, it may be -1."""
    sizes: list[int] = []
    room = (2000 if draw.smooth else LARGE) // max(prod(shape), 1)
    for dim in dims:
        own = max(shape[dim % len(shape)], 1) if shape else 1
        offered = [own, own + 1, max(own - 1, 1), 2 * own - 1, max(2 * own - 2, 1), 1, 2]
        size = draw.varied(_LENGTHS if draw.sometimes(0.3) else offered)
        size = size if size <= own * max(room, 1 + (not sizes)) else own
        room = room * own // max(size, own)
        sizes.append(-1 if keeps and draw.sometimes(0.12) else size)
    if sizes and draw.breaks(0.06):
        sizes[-1] = draw.one_of([0, -2, -1])
    elif keeps and draw.breaks(0.04):
        sizes.append(2)
    return [*sizes[:-1], *map(draw.or_extreme, sizes[-1:])]


def _listed(draw: Draw, numbers: list[int]) -> Any:
    if len(numbers) == 1 and draw.sometimes(0.3):
        return numbers[0]
    return draw.varied([tuple, list])(numbers)
