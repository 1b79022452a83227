"""Keeps replayed tensors small."""

from collections.abc import Sequence
from math import prod

from torchconform.gate import workload
from torchconform.gate.workload import walk

MOST_ELEMENTS = 2**20  # of all the arrays of one call
Sizes = dict[int, int]


def smaller_sizes(call: workload.RecordedCall) -> Sizes:
    """A size is replaced wherever it occurs, so arguments that had to agree still do."""
    arrays = (each for each in walk(call) if isinstance(each, workload.Tensor | workload.Array))
    shapes = [array.shape for array in arrays]
    sizes: Sizes = {}

    def elements(shape: Sequence[int]) -> int:
        return prod(sizes.get(n, n) for n in shape)

    while sum(map(elements, shapes)) > MOST_ELEMENTS:
        largest = max(shapes, key=elements)
        reducible = [n for n in largest if sizes.get(n, n) > 4]
        if not reducible:
            break
        # The first dimension is mostly the batch, which nothing else depends on.
        size = (
            largest[0] if largest[0] in reducible else max(reducible, key=lambda n: sizes.get(n, n))
        )
        sizes[size] = sizes.get(size, size) // 2
    return sizes


def smaller_range(bounds: tuple[int, int] | None, sizes: Sizes) -> tuple[int, int] | None:
    """Integers may be indices into a dimension that has shrunk."""
    if bounds is None:
        return None
    high = min([bounds[1], *(new - 1 for old, new in sizes.items() if bounds[1] < old)])
    return min(bounds[0], high), high


def span(shape: Sequence[int], strides: Sequence[int]) -> int:
    return 1 + sum((n - 1) * stride for n, stride in zip(shape, strides)) if all(shape) else 0


def packed(shape: Sequence[int], strides: Sequence[int]) -> tuple[int, ...]:
    """Strides in the same order, with no gaps. An expanded dimension stays so."""
    result, step = [0] * len(shape), 1
    for dim in sorted(range(len(shape)), key=lambda dim: (strides[dim], -dim)):
        if strides[dim]:
            result[dim], step = step, step * max(shape[dim], 1)
    return tuple(result)
