"""Known divergences in joining tensors."""

from types import SimpleNamespace

from torchconform.judge.mismatch import Mismatch
from torchconform.reference.core.shapes import dense_strides
from torchconform.spec.divergence import Divergence


def _joins_along_odd_unit_stride(call: SimpleNamespace, _: Mismatch) -> bool:
    out, dim = call.out, call.dim
    return (
        out is not None
        and out.numel() > 0
        and out.shape[dim] == 1
        and out.strides[dim] != dense_strides(out.shape)[dim]
    )


DIVERGENCES = [
    Divergence(
        "cat-empty-ignores-dim",
        "cat does not check dim when every input has shape (0,).",
        rules=["cat.rejects-bad-dim"],
        kinds=["accepts-invalid"],
        when=lambda call, _: all(tensor.shape == (0,) for tensor in call.tensors),
        reproducer="torch.cat([counting(0), counting(0)], 2)",
        upstream="https://github.com/pytorch/pytorch/issues/86918",
    ),
    Divergence(
        "stack-single-misses-out",
        "stack and cat leave an out= unwritten, wholly or in part, where the joined dim has size 1 "
        "and an unusual stride.",
        rules=["stack.values", "cat.values"],
        kinds=["wrong-value"],
        when=_joins_along_odd_unit_stride,
        reproducer="torch.stack([tensor([5.0])], -1, out=counting(1, 1, strides=(1, 2)))",
        devices=["cpu"],
    ),
    Divergence(
        "stack-single-zero-stride-out-crash",
        "stack and cat divide by zero where the joined dim of out= has size 1 and stride 0.",
        rules=["stack.accepts-valid", "cat.accepts-valid"],
        kinds=["crash"],
        when=lambda call, mismatch: (
            _joins_along_odd_unit_stride(call, mismatch) and call.out.strides[call.dim] == 0
        ),
        reproducer="torch.stack([counting(2)], 1, out=counting(2, 1, strides=(1, 0)))",
        devices=["cpu"],
    ),
]
