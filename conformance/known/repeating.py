"""Known divergences in repeating and tiling."""

from types import SimpleNamespace

import numpy as np

from torchconform.judge.mismatch import Mismatch
from torchconform.reference.core.accuracy import UNSPECIFIED
from torchconform.reference.core.shapes import sizes_of
from torchconform.reference.core.tensor import Tensor, new
from torchconform.spec.divergence import Divergence
from torchconform.spec.symptoms import CRASH, HANG, computes


def _has_vast_count(call: SimpleNamespace, _: Mismatch) -> bool:
    counts = call.input if call.repeats is None else call.repeats
    return isinstance(counts, Tensor) and bool((counts.values.real >= 2**62).any())


def _with_wrapped_sizes(call: SimpleNamespace) -> Tensor:
    """Whole copies are written. What is left after them is uninitialised."""
    tiles = call.as_written.model.op == "tile"
    counts = sizes_of((call.listed or [call.dims]) if tiles else (call.sizes or [call.repeats]))
    values = np.array(call.input.values, ndmin=len(counts))
    counts = (1,) * (values.ndim - len(counts)) + counts
    shape = [size * count % 2**64 for size, count in zip(values.shape, counts)]
    copies = np.tile(values, [n // max(size, 1) for n, size in zip(shape, values.shape)])
    result = new(np.zeros(shape), call.input.dtype, UNSPECIFIED)
    result.as_strided(copies.shape, result.strides).write(copies)
    return result


DIVERGENCES = [
    Divergence(
        "repeat-interleave-counts-wrap",
        "Counts whose sum wraps in int64 get a small buffer, and are written beyond it.",
        rules=["repeat_interleave.rejects-too-large"],
        when=_has_vast_count,
        symptoms=[CRASH, HANG],
        reproducer="torch.repeat_interleave(counting(4), tensor([2**62]))",
        releases="<2.16",
        upstream="https://github.com/pytorch/pytorch/issues/157097",
        corrupts=True,
    ),
    Divergence(
        "repeat-size-wraps",
        "repeat and tile check only each size times its count, in int64. They give a small result "
        "where that wraps, and accept a negative count for a dim of size 0.",
        rules=[
            f"{op}.rejects-{what}"
            for op in ("repeat", "tile")
            for what in ("too-large", "negative")
        ],
        symptoms=[computes(_with_wrapped_sizes)],
        reproducer="counting(4).repeat(2**62 + 1)",
    ),
]
