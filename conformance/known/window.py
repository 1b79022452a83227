"""Known divergences in views of a part of a tensor."""

from torchconform.divergence import Divergence

DIVERGENCES = [
    Divergence(
        "as-strided-empty-negative-size",
        "as_strided gives a tensor with a negative size when another size is 0.",
        rules="as_strided.rejects-bad-size",
        kinds="accepts-invalid",
        when=lambda call, _: 0 in call.size,
        reproducer="counting(1).as_strided((0, -1), (1, 1))",
    ),
    Divergence(
        "unfold-empty-negative-size",
        "unfold gives a tensor with a negative size when another dim is empty.",
        rules="unfold.rejects-bad-size",
        kinds="accepts-invalid",
        when=lambda call, _: call.size < 0 and 0 in call.input.shape,
        reproducer="counting(0, 3).unfold(1, -1, 1)",
        releases="<2.7",
    ),
]
