"""Known divergences in joining tensors."""

from torchconform.divergence import Divergence

DIVERGENCES = [
    Divergence(
        "cat-empty-ignores-dim",
        "cat does not check dim when every input has shape (0,).",
        rules="cat.rejects-bad-dim",
        kinds="accepts-invalid",
        when=lambda call, _: all(tensor.shape == (0,) for tensor in call.tensors),
        reproducer="torch.cat([counting(0), counting(0)], 2)",
        upstream="https://github.com/pytorch/pytorch/issues/86918",
    ),
]
