"""Cases under vmap, for any operation on tensors."""

from dataclasses import replace

import numpy as np

from torchconform.reference.core import dtypes
from torchconform.reference.core.case import Case, Input
from torchconform.reference.core.dtypes import Array
from torchconform.reference.core.fills import Fill
from torchconform.reference.core.transform import substituted, target_of
from torchconform.reference.vmap import Vmap
from torchconform.strategies.core.contexts import ContextGenerator
from torchconform.strategies.core.draw import Draw
from torchconform.strategies.core.transforms import only_call, untracked

_WEIGHTS = {dtypes.float32: 4, dtypes.float64: 2, dtypes.int64: 2}  # and 1 for any other
#: vmap's documented limit: the shape of a result may not depend on values.
_DYNAMIC = {"argwhere", "bincount", "masked_select", "nonzero", "unique", "unique_consecutive"}


def covers(example: Case, gradient: bool) -> bool:
    return only_call(example) is not None and example.steps[-1].model.op not in _DYNAMIC


class UnderVmap(ContextGenerator):
    def prepare(self, draw: Draw) -> None:
        draw.main_dtype([each for each in self.dtypes for _ in range(_WEIGHTS.get(each, 1))])
        draw.smooth = draw.dtype.is_inexact  # for moderate values
        draw.keep_valid()  # nothing says what vmap does with an invalid call

    def entered(self, plain: Case, draw: Draw) -> Case:
        if (call := only_call(plain)) is None:
            return plain
        operands = Case.of(call := untracked(call)).inputs
        able = [x for x in operands if x.place == "device"]
        if not able:
            return plain
        # A target that is not batched could not hold the results.
        first = target_of(call) or draw.varied(able)
        chosen = [x for x in able if x is first or draw.sometimes(0.5)] or able
        count = draw.varied({2: 4, 1: 2, 3: 3, 4: 1})
        dims = [draw.varied([0, *range(x.ndim + 1), -1]) for x in chosen]
        batches = {x: _batch(x, count, dim % (x.ndim + 1), draw) for x, dim in zip(chosen, dims)}
        context = Vmap(list(batches.values()), dims)
        return Case.of(replace(substituted(call, batches), context=context))


def _batch(sample: Input, count: int, dim: int, draw: Draw) -> Input:
    """Samples like this one. Mostly each keeps its layout; else the batch has one of its own."""
    storages = [_other_cells(sample, k) for k in range(count)]
    if draw.sometimes(0.5):
        samples = [replace(sample, contents=cells).values for cells in storages]
        return draw.with_values(np.stack(samples, dim), sample.dtype)
    stride = 0 if draw.sometimes(0.1) else max(sample.size, 1)
    return replace(
        sample,
        shape=(*sample.shape[:dim], count, *sample.shape[dim:]),
        strides=(*sample.strides[:dim], stride, *sample.strides[dim:]),
        size=count * sample.size,
        contents=np.concatenate(storages),
    )


def _other_cells(sample: Input, k: int) -> Array:
    """They keep what a strategy saw to: the range of indices, an order, a matrix's rank."""
    if isinstance(fill := sample.contents, Fill):
        return replace(fill, seed=fill.seed + k).cells(sample.size, sample.dtype)
    if not sample.dtype.is_inexact:
        return sample.cells
    return sample.dtype.round((sample.cells.view(np.float64) / 2**k).view(sample.cells.dtype))
