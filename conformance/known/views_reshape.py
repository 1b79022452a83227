"""Known divergences in views in another shape."""

from types import SimpleNamespace

from torchconform.judge.mismatch import Mismatch
from torchconform.reference.core.shapes import sizes_of
from torchconform.spec.divergence import Divergence


def _negative_size_in_empty_result(call: SimpleNamespace, _: Mismatch) -> bool:
    sizes = sizes_of(call.sizes or [call.size])
    empty = 0 in sizes or 0 in call.input.shape
    return empty and (call.input.ndim == 0 or min(sizes) < -1)


DIVERGENCES = [
    Divergence(
        "expand-empty-negative-size",
        "expand gives a tensor with a negative size when another size is 0.",
        rules=["expand.rejects-bad-size", "broadcast_to.rejects-bad-size"],
        kinds=["accepts-invalid"],
        when=_negative_size_in_empty_result,
        reproducer="counting(1, 1).expand(-2, 0)",
    ),
    Divergence(
        "squeeze-in-place-lazy-bit-restrides",
        "squeeze_ resizes a lazily conjugated or negated tensor, which loses its strides.",
        rules=["squeeze.strides"],
        kinds=["wrong-strides"],
        when=lambda call, _: call.spelling.endswith("_") and (call.input.conj or call.input.neg),
        reproducer="""
            x = counting(2, 2, 1, strides=(1, 2, 1), dtype=torch.complex64, conj=True)
            x.squeeze_(2)
        """,
    ),
]
