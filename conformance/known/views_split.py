"""Known divergences in cutting a tensor into views."""

from torchconform.spec.divergence import Divergence

DIVERGENCES = [
    Divergence(
        "split-sizes-wrap",
        "Sizes whose sum wraps in int64 to the dim's size give pieces far beyond the storage.",
        rules=["split.rejects-mismatch"],
        kinds=["accepts-invalid"],
        when=lambda call, _: not isinstance(call.split_size, int) and sum(call.split_size) >= 2**64,
        reproducer="counting(5).split([2**63 - 1, 2**63 - 1, 7])",
    ),
    Divergence(
        "chunk-count-overflows",
        "A count close to 2**63 overflows as the size of a piece is rounded up, and is refused.",
        rules=["chunk.accepts-valid"],
        kinds=["refuses-valid"],
        when=lambda call, _: call.chunks + call.input.shape[call.dim] > 2**63,
        reproducer="counting(5).chunk(2**63 - 1)",
    ),
]
