"""Known divergences in writing whole slices, or single elements, by index vectors."""

from types import SimpleNamespace

import numpy as np

from torchconform.judge.mismatch import Mismatch
from torchconform.spec.divergence import Divergence


def _spreads_nan(call: SimpleNamespace, mismatch: Mismatch) -> bool:
    if not call.input.dtype.is_complex or np.isfinite(call.source.values).all():
        return False
    seen = mismatch.elements
    return seen is not None and not np.isfinite(seen.expected[seen.wrong]).any()


DIVERGENCES = [
    Divergence(
        "index-add-grad-complex-alpha",
        "The source's gradient is multiplied by a complex alpha, and not by its conjugate.",
        rules=["index_add.gradient"],
        kinds=["wrong-grad"],
        when=lambda call, _: call.alpha.imag and call.source.requires_grad,
        reproducer="""
            source = tensor([1j], requires_grad=True)
            tensor([0j]).index_add(0, tensor([0]), source, alpha=2j).backward(tensor([1j]))
        """,
    ),
    Divergence(
        "index-add-complex-inf-nan",
        "An infinite or NaN part of a complex source puts NaN in the sum's other part.",
        rules=["index_add.values"],
        kinds=["wrong-value"],
        when=_spreads_nan,
        reproducer="tensor([1j]).index_add(0, tensor([0]), tensor([inf], dtype=torch.complex64))",
    ),
    Divergence(
        "index-fill-grad-negative-index",
        "The backward pass for a value tensor refuses a negative index that the forward pass took.",
        rules=["index_fill.gradient"],
        kinds=["refuses-valid"],
        when=lambda call, _: (
            getattr(call.value, "requires_grad", False) and (call.index.values < 0).any()
        ),
        reproducer="""
            value = tensor(1.0, requires_grad=True)
            counting(2).index_fill(0, tensor([-1]), value).backward(counting(2))
        """,
    ),
    Divergence(
        "index-add-into-nothing",
        "index_add checks no index when dim has size 0, and drops the source.",
        rules=["index_add.rejects-out-of-range"],
        kinds=["accepts-invalid"],
        when=lambda call, _: not call.input.numel(),
        reproducer="counting(0, 2).index_add(0, tensor([0]), counting(1, 2))",
    ),
]
