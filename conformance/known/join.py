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
    Divergence(
        "stack-single-misses-out",
        "stack of one tensor does not write its result to an out= whose last dim has size 1 and "
        "another stride than 1.",
        rules="stack.values",
        kinds="wrong-value",
        when=lambda call, _: (
            len(call.tensors) == 1
            and call.out is not None
            and call.out.shape[-1] == 1 != call.out.strides[-1]
        ),
        reproducer="torch.stack([tensor([5.0])], -1, out=counting(1, 1, strides=(1, 2)))",
        devices="cpu",
    ),
]
