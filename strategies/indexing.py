"""Cases for reading and writing through `x[index]`."""

from dataclasses import replace
from math import prod
from typing import Any

import numpy as np

from torchconform.reference.core import dtypes
from torchconform.reference.core.case import Case, Input, Step, call, plain, step
from torchconform.reference.core.outcomes import Refused
from torchconform.reference.core.program import Program
from torchconform.reference.core.shapes import Shape, replaced
from torchconform.reference.core.tensor import Tensor
from torchconform.strategies.core.draw import Draw

_WHOLE = slice(None)
_FAR = (100, 2**31, 2**32 + 1, 2**63 - 1)
_MOST_PICKED = 100_000  # elements in a result
_FLAWS = {
    "integer": 2, "out-of-range": 4, "too-many": 2, "step": 2, "mask-shape": 3, "float": 1.5,
    "mismatch": 2,
}  # fmt: skip


def getitem(draw: Draw) -> Step:
    input = draw.tensor(draw.slots())
    return call(input, _index(draw, input.shape, distinct=False))


def setitem(draw: Draw) -> Step | Case:
    if not draw.smooth and draw.sometimes(0.04):
        return _within_one_tensor(draw)
    input = draw.tensor(draw.shape(), writable=True)
    scalar = draw.sometimes(0.25)
    index = _index(draw, input.shape, not scalar and (draw.smooth or draw.sometimes(0.7)))
    if scalar:
        return call(input, index, _number(draw))
    target = _selected(input, index)
    shape = draw.broadcastable(target.shape if target else ())
    if draw.sometimes(0.12):
        shape = (2 if draw.breaks(0.25) else 1, *draw.varied([(), (1,)]), *shape)
    mixed = 0.3 if target and target.base else 0.0 if draw.smooth else 0.05
    same_kind = dtypes.COMPLEX if draw.dtype.is_complex else dtypes.FLOATS
    dtype = draw.other_dtype(mixed, same_kind if draw.smooth else dtypes.ALL)
    return call(input, index, draw.tensor(shape, dtype))


def _number(draw: Draw) -> Any:
    """Assignment takes Python's numbers and NumPy's integers, and promises no other scalar."""
    if not draw.smooth and draw.sometimes(0.15):
        limit = draw.varied([draw.dtype.max, draw.dtype.min])
        return limit if draw.dtype in (dtypes.int64, dtypes.uint64) else limit * draw.varied([2, 1])
    number = draw.scalar(draw.other_dtype(0.15), awkward=0.35)
    return number if isinstance(number, np.integer) else plain(number)


def _selected(input: Input, index: Any) -> Tensor | None:
    """What the index reads, or None if it is invalid."""
    try:
        selected: Tensor = Program().run(step("operator.getitem", input, index))
    except Refused:
        return None
    return selected


def _within_one_tensor(draw: Draw) -> Case:
    """One slice of a tensor is assigned to another, or to itself."""
    input = draw.tensor(draw.shape(min_rank=1, least=2), writable=True)
    dim = draw.integer(0, input.ndim - 1)
    to, source = ((*[_WHOLE] * dim, _integer(draw, input.shape[dim])) for _ in range(2))
    return Case.of(step("operator.setitem", input, to, step("operator.getitem", input, source)))


def basic_index(draw: Draw, shape: Shape) -> Any:
    """A valid index of integers, slices, None and `...`, which gives a view."""
    return _spelled(draw, [_basic(draw, size) for size in shape])


def _index(draw: Draw, shape: Shape, distinct: bool) -> Any:
    if draw.breaks(0.15):
        return _spelled(draw, _flawed(draw, shape))
    if shape and (far := draw.or_extreme(None)):
        return _spelled(draw, [*[_WHOLE] * draw.varied(range(len(shape))), far])
    kind = draw.one_of({"basic": 6, "picks": 7, "mask": 4, "mixed": 2, "bools": 1.5})
    kind = "picks" if draw.terms else kind
    entries = [_basic(draw, size) for size in shape]
    if kind == "basic":
        entries = [_as_tensor(draw, entry) for entry in entries]
        if entries and draw.sometimes(0.03):
            entries[-1] = slice(None, None, draw.varied(_FAR))
    elif kind == "bools" or not shape:
        for _ in range(draw.varied({1: 3, 2: 1})):
            entries.insert(draw.integer(0, len(entries)), _bool(draw))
    elif kind == "picks":
        entries = _with_picks(draw, shape, entries, distinct)
    else:
        entries = _with_mask(draw, shape, entries, kind == "mixed")
    return _spelled(draw, entries)


def _spelled(draw: Draw, entries: list[Any]) -> Any:
    """The entries as one index, with None put in and whole slices left out or made `...`."""
    entries = list(entries)
    for _ in range(draw.varied({0: 8, 1: 2, 2: 0.5})):
        entries.insert(draw.varied(range(len(entries) + 1)), None)
    if draw.sometimes(0.3):
        start = end = draw.varied(range(len(entries) + 1))
        while start and entries[start - 1] is _WHOLE:
            start -= 1
        while end < len(entries) and entries[end] is _WHOLE:
            end += 1
        entries[start:end] = [...]
    elif not draw.sometimes(0.2):
        while entries and entries[-1] is _WHOLE:
            entries.pop()
    if len(entries) != 1 or draw.sometimes(0.15):
        return tuple(entries)
    [entry] = entries
    nested = isinstance(entry, list) and np.ndim(entry) > 1  # alone, it would act as a tuple
    return (entry,) if nested else entry


# Basic entries


def _basic(draw: Draw, size: int) -> int | slice:
    kind = draw.one_of({"whole": 4, "slice": 4, "integer": 2.5 if size < 16 else 0.7})
    if kind == "integer" and size:
        return _integer(draw, size)
    return _WHOLE if kind == "whole" else any_slice(draw, size)


def _integer(draw: Draw, size: int) -> int:
    position = draw.varied({0: 1, size - 1: 1, draw.integer(0, size - 1): 2})
    return position - size if draw.sometimes(0.4) else position


def any_slice(draw: Draw, size: int) -> slice:
    """Mostly one that keeps some elements."""
    start = draw.varied(range(min(size, 8) // 2 + 1))
    stop = size - draw.varied(range(min(max(size - start, 1), 4)))
    if draw.sometimes(0.06):
        start, stop = stop, draw.varied([start, stop])
    stride = draw.varied({None: 10, 2: 5, 1: 1, 3: 2, size + 1: 0.7, 2**31: 0.3})
    return slice(_end(draw, start, size, -1), _end(draw, stop, size, 1), stride)


def _end(draw: Draw, position: int, size: int, side: int) -> int | None:
    kind = draw.varied({"plain": 4, "absent": 3, "negative": 3, "beyond": 1.5})
    if kind == "beyond":
        return side * draw.varied([size + 1, *_FAR]) * (-1 if draw.sometimes(0.1) else 1)
    if kind == "absent":
        return None
    return position - size if kind == "negative" and position < size else position


def _as_tensor(draw: Draw, entry: Any) -> Any:
    """An integer, now and then as a 0-dim tensor or a NumPy scalar."""
    if not isinstance(entry, int) or not draw.sometimes(0.35):
        return entry
    if draw.sometimes(0.3):
        return draw.varied([np.int64, np.int32])(entry)
    return draw.with_values(entry, draw.varied([dtypes.int64, dtypes.int32]))


# Advanced entries


def _bool(draw: Draw) -> Any:
    value = not draw.sometimes(0.25)
    return draw.with_values(value, dtypes.bool_) if draw.sometimes(0.4) else value


def _with_picks(draw: Draw, shape: Shape, entries: list[Any], distinct: bool) -> list[Any]:
    """Index arrays that broadcast together, on some of the dims."""
    dims = draw.permutation(range(len(shape)))[: draw.one_of({1: 5, 2: 4, 3: 1.5, 5: 0.5})]
    if draw.sometimes(0.3):  # the commonest form: leading dims, and nothing else
        dims, entries = list(range(len(dims))), [_WHOLE] * len(shape)
    picked = draw.shape(min_rank=1, max_rank=draw.one_of({1: 3, 3: 2}))
    rest = prod(size for dim, size in enumerate(shape) if dim not in dims)
    slots = prod(shape[dim] for dim in dims)
    if not slots:
        picked = (*picked[1:], 0)
    elif prod(picked) * rest > _MOST_PICKED or (distinct and prod(picked) > slots):
        picked = (min(slots, _MOST_PICKED // max(rest, 1)),)
    entries = [_as_tensor(draw, entry) for entry in entries]
    if distinct and slots:
        flat = draw.indices(picked, 0, slots, distinct=True).values
        for dim, values in zip(dims, np.unravel_index(flat, [shape[dim] for dim in dims])):
            wrapped = values - shape[dim] * (flat % 2 if draw.sometimes(0.4) else 0)
            entries[dim] = _container(draw, draw.with_values(wrapped, _index_dtype(draw)))
        return entries
    for dim in dims:
        own = picked
        if len(dims) > 1 and draw.sometimes(0.4):
            kept = picked[draw.varied(range(len(picked))) :]
            own = tuple(1 if size and draw.sometimes(0.4) else size for size in kept)
        entries[dim] = _container(draw, _coordinates(draw, own, shape[dim]))
    return entries


def _with_mask(draw: Draw, shape: Shape, entries: list[Any], mixed: bool) -> list[Any]:
    """A mask over neighbouring dims; if `mixed`, with an index array on another dim."""
    start = 0 if draw.sometimes(0.4) else draw.integer(0, len(shape) - 1)
    end = len(shape) if not mixed and draw.chance(0.4) else draw.integer(start + 1, len(shape))
    mask = draw.mask(shape[start:end])
    others = [dim for dim, size in enumerate(shape) if size and not start <= dim < end]
    if mixed and others:
        dim, count = draw.one_of(others), int(mask.values.sum())
        own = draw.varied({(count,): 3, (1,): 1, (2, 1): 1})
        entries[dim] = _container(draw, _coordinates(draw, own, shape[dim]))
    elif draw.sometimes(0.04):
        mask = draw.with_values(mask.values, dtypes.uint8)
    return [*entries[:start], _container(draw, mask), *entries[end:]]


def _index_dtype(draw: Draw) -> dtypes.DType:
    return draw.varied({dtypes.int64: 3, dtypes.int32: 1})


def _coordinates(draw: Draw, shape: Shape, size: int) -> Input:
    return draw.indices(shape, -size if draw.sometimes(0.5) else 0, size, _index_dtype(draw))


def _container(draw: Draw, index: Input) -> Any:
    """The index as a tensor, on the device or on the host, as an ndarray or as a list."""
    place = draw.varied({"device": 12, "cpu": 1, "numpy": 4, "list": 3})
    if place != "list":
        return replace(index, place=place)
    fits = 0 < index.numel() <= 200 and index.dtype is not dtypes.uint8
    return index.values.tolist() if fits else index


# Invalid indices


def _flawed(draw: Draw, shape: Shape) -> list[Any]:
    """Entries of which one is wrong."""
    flaw = draw.one_of(_FLAWS)
    if flaw == "too-many" or not shape:
        extra = draw.varied([0, slice(0, 1), [0], draw.mask((1,))])
        return [
            *(_basic(draw, size) for size in shape if size),
            *[slice(0, 1)] * shape.count(0),
            extra,
        ]
    entries: list[Any] = [_basic(draw, size) if draw.sometimes(0.3) else _WHOLE for size in shape]
    dim = draw.integer(0, len(shape) - 1)
    size = shape[dim]
    outside = draw.varied({size: 3, -size - 1: 3, 2 * size + 1: 1, -2 * size - 1: 1})
    if flaw == "integer":
        entries[dim] = _as_tensor(draw, outside) if draw.sometimes(0.85) else 2**32
    elif flaw == "out-of-range":
        index = _coordinates(draw, draw.shape(1, 2, least=1, large=False), size)
        if prod(shape) // max(size, 1) * index.numel() > _MOST_PICKED:
            index = _coordinates(draw, (2,), size)
        wraps = index.dtype is dtypes.int64 and draw.sometimes(0.15)  # to 0, in 32 bits
        entries[dim] = _container(draw, draw.placing(index, [2**32 if wraps else outside]))
    elif flaw == "step":
        entries[dim] = slice(*draw.varied([(None, None), (size, 0)]), draw.varied([-1, 0, -2]))
    elif flaw == "float":
        floats = draw.with_values(draw.varied([[0], 0, []]), draw.varied(dtypes.INEXACT))
        entries[dim] = draw.varied({floats: 3, 0.0: 1})
    elif flaw == "mismatch" and len(shape) > 1:
        for at, count in ((dim, draw.varied([2, 0])), (dim - 1, 3)):
            entries[at] = _container(draw, _coordinates(draw, (count,), shape[at]))
    else:
        end = draw.integer(dim + 1, len(shape))
        wrong = draw.varied(sorted({size + 1, abs(size - 1), 1} - {size}))
        entries[dim:end] = [_container(draw, draw.mask(replaced(shape[dim:end], 0, wrong)))]
    return entries
