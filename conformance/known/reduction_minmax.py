"""Known divergences in minima, maxima and medians."""

from torchconform.spec.divergence import Divergence

DIVERGENCES = [
    Divergence(
        "median-expanded-dim",
        "median along a dim of stride 0 reads as if its stride were 1, even beyond the storage.",
        rules=["median.values", "median.accepts-valid"],
        kinds=["wrong-value", "crash"],
        when=lambda call, _: (
            call.dim is not None
            and -call.input.ndim <= call.dim < call.input.ndim
            and call.input.shape[call.dim] > 1
            and call.input.strides[call.dim] == 0
        ),
        reproducer="tensor([1.0, 2.0, 3.0], shape=(3,), strides=(0,)).median(0)",
        devices=["cpu"],
    ),
]
