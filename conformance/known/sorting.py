"""Known divergences in sorting."""

from torchconform.spec.divergence import Divergence
from torchconform.strategies.core.draw import LARGE

DIVERGENCES = [
    Divergence(
        "sort-long-int-strided-out",
        "Sorting a long vector of integers into out= tensors with gaps writes as if they had none.",
        rules=["sort.values", "sort.out"],
        kinds=["wrong-value", "stray-write"],
        when=lambda call, _: (
            call.out is not None
            and not all(out.is_contiguous() for out in call.out)
            and call.input.dtype.is_integer
            and call.input.ndim == 1
            and call.input.numel() >= LARGE
            and not call.descending
        ),
        reproducer="""
            values = counting(32768, strides=(2,), dtype=torch.int64)
            indices = counting(32768, strides=(2,), dtype=torch.int64)
            torch.sort(counting(32768, dtype=torch.int8).to(torch.int64), out=(values, indices))
        """,
        devices=["cpu"],
    ),
    Divergence(
        "sort-stable-after-positional",
        "sort and argsort refuse dim by position once stable is given, against their signatures.",
        rules=["sort.accepts-valid", "argsort.accepts-valid"],
        kinds=["refuses-valid"],
        when=lambda call, _: "stable" in call.as_written.kwargs and len(call.as_written.args) > 1,
        reproducer="torch.sort(counting(2), 0, stable=True)",
    ),
]
