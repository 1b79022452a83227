"""Known divergences in cutting a tensor into views."""

from itertools import pairwise
from types import SimpleNamespace

import numpy as np

from torchconform.reference.core.tensor import Tensor
from torchconform.reference.indexing import getitem
from torchconform.spec.divergence import Divergence
from torchconform.spec.symptoms import computes, raises


def _sizes(call: SimpleNamespace) -> list[int]:
    sizes = call.split_sizes if "split_sizes" in vars(call) else call.split_size
    return [] if isinstance(sizes, int) else list(sizes)


def _between_wrapped_sums(call: SimpleNamespace) -> tuple[Tensor, ...]:
    before = (slice(None),) * (call.dim % call.input.ndim)
    cuts = np.cumsum([0, *_sizes(call)]).tolist()
    return tuple(getitem(call.input, (*before, slice(*ends))) for ends in pairwise(cuts))


DIVERGENCES = [
    Divergence(
        "split-sizes-wrap",
        "Sizes whose sum wraps in int64 to the dim's size are accepted, and give pieces of other "
        "sizes.",
        rules=["split.rejects-mismatch", "split_with_sizes.rejects-mismatch"],
        when=lambda call, _: sum(_sizes(call)) >= 2**64,
        symptoms=[computes(_between_wrapped_sums)],
        reproducer="counting(5).split([2**63 - 1, 2**63 - 1, 7])",
    ),
    Divergence(
        "chunk-count-overflows",
        "A count close to 2**63 overflows as the size of a piece is rounded up, and is refused.",
        rules=["chunk.accepts-valid"],
        when=lambda call, _: call.chunks + call.input.shape[call.dim] > 2**63,
        symptoms=[raises("split_size can only be 0|split expects split_size be non-negative")],
        reproducer="counting(5).chunk(2**63 - 1)",
    ),
]
