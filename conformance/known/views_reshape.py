"""Known divergences in views in another shape."""

from types import SimpleNamespace

import numpy as np

from torchconform.reference.core.shapes import Shape, dense_strides, sizes_of
from torchconform.reference.core.tensor import Tensor
from torchconform.spec.divergence import Divergence
from torchconform.spec.symptoms import computes, modelled, unreadable_view


def _sizes(call: SimpleNamespace) -> Shape:
    """Those asked for. In expand, -1 stands for the size of a dim that the input has."""
    if call.as_written.model.op == "as_strided":
        return tuple(call.size)
    sizes = sizes_of(call.sizes or [call.size])
    old = (-1,) * (len(sizes) - call.input.ndim) + call.input.shape
    return tuple(kept if size == -1 else size for size, kept in zip(sizes, old))


def _resized(call: SimpleNamespace) -> Tensor:
    input: Tensor = modelled(call)
    values, missing = input.values.copy(), input.offset + input.numel() - len(input.cells)
    input.storage.cells = np.pad(input.cells, (0, max(missing, 0)))
    input.strides = dense_strides(input.shape)
    return input.write(values)


DIVERGENCES = [
    Divergence(
        "expand-empty-negative-size",
        "expand and as_strided give a tensor with a negative size when another size is 0.",
        rules=[f"{op}.rejects-bad-size" for op in ("expand", "broadcast_to", "as_strided")],
        when=lambda call, _: 0 in _sizes(call),
        symptoms=[unreadable_view(_sizes)],
        reproducer="counting(1, 1).expand(-2, 0)",
    ),
    Divergence(
        "squeeze-in-place-lazy-bit-restrides",
        "squeeze_ resizes a lazily conjugated or negated tensor, which loses its strides.",
        rules=["squeeze.strides", "squeeze.in-place"],
        when=lambda call, _: call.spelling.endswith("_") and (call.input.conj or call.input.neg),
        symptoms=[computes(_resized)],
        reproducer="""
            x = counting(2, 2, 1, strides=(1, 2, 1), dtype=torch.complex64, conj=True)
            x.squeeze_(2)
        """,
    ),
]
