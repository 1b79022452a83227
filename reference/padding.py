"""Padding."""

from collections.abc import Sequence

import numpy as np

from torchconform.reference.copying import scalar_for
from torchconform.reference.core.dtypes import Array
from torchconform.reference.core.outcomes import may_refuse_if, require, unspecified_if
from torchconform.reference.core.semantics import models
from torchconform.reference.core.shapes import require_allocatable
from torchconform.reference.core.tensor import Tensor, new


@models("F.pad")
def pad(
    input: Tensor, pad: Sequence[int], mode: str = "constant", value: float | None = None
) -> Tensor:
    require(mode in ("constant", "reflect", "replicate", "circular"), "rejects-mode")
    require(len(pad) % 2 == 0 and len(pad) <= 2 * input.ndim, "rejects-length")
    amounts = dict(zip(reversed(range(input.ndim)), zip(pad[::2], pad[1::2])))
    for dim, (before, after) in amounts.items():
        size = input.shape[dim]
        require(size + before + after >= 0, "rejects-negative-size")
        unspecified_if(size + min(before, 0) + min(after, 0) < 0, "cropping more than there is")
        may_refuse_if(size + before + after == 0 and mode != "constant")
    require_allocatable([size + sum(amounts.get(dim, ())) for dim, size in enumerate(input.shape)])
    if mode == "constant":
        return _filled(input, amounts, 0 if value is None else value)
    batch_dims = input.ndim - len(amounts)
    may_refuse_if(value or batch_dims not in (1, 2) or len(amounts) not in (1, 2, 3))
    unspecified_if(0 in input.shape[batch_dims == 2 :], "an empty dim other than the batch")
    values = input.values
    for dim, (before, after) in amounts.items():
        values = values.take(_origins(input.shape[dim], before, after, mode), dim)
    return new(values, input.dtype)


def _filled(input: Tensor, amounts: dict[int, tuple[int, int]], value: float) -> Tensor:
    kept, widths = [slice(None)] * input.ndim, [(0, 0)] * input.ndim
    for dim, (before, after) in amounts.items():
        kept[dim] = slice(max(-before, 0), input.shape[dim] + min(after, 0))
        widths[dim] = max(before, 0), max(after, 0)
    values = np.asarray(input.values[tuple(kept)])
    shape = [size + sum(width) for size, width in zip(values.shape, widths)]
    if np.prod(shape) == values.size:  # the value goes nowhere, so it need not be looked at
        may_refuse_if(not input.dtype.holds(value))
        return new(values.reshape(shape), input.dtype)
    return new(np.pad(values, widths, constant_values=scalar_for(value, input.dtype)), input.dtype)


def _origins(size: int, before: int, after: int, mode: str) -> Array:
    """For each place along a padded dim, the place in the input that it repeats."""
    places = np.arange(-before, size + after)
    if mode == "reflect":
        require(max(before, after) < size, "rejects-too-wide")
        origins = size - 1 - np.abs(size - 1 - np.abs(places))
    elif mode == "circular":
        require(max(before, after) <= size, "rejects-too-wide")
        origins = places % size
    else:
        origins = places.clip(0, size - 1)
    cropped = (origins < -before) | (origins >= size + after)
    unspecified_if(cropped.any(), "whether one end is cropped before the other is padded")
    return np.asarray(origins)
