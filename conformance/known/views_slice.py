"""Known divergences in views of a part of a tensor."""

from types import SimpleNamespace

from torchconform.judge.mismatch import Mismatch
from torchconform.reference.core.case import leaves
from torchconform.spec.divergence import Divergence


def _stride_overflows(call: SimpleNamespace, _: Mismatch) -> bool:
    step = call.as_written.kwargs.get("step", call.as_written.args[-1])  # `call.step` is the case's own
    return bool(call.input.ndim and step * call.input.strides[call.dimension] >= 2**63)


DIVERGENCES = [
    Divergence(
        "as-strided-empty-negative-size",
        "as_strided gives a tensor with a negative size when another size is 0.",
        rules=["as_strided.rejects-bad-size"],
        kinds=["accepts-invalid"],
        when=lambda call, _: 0 in call.size,
        reproducer="counting(1).as_strided((0, -1), (1, 1))",
    ),
    Divergence(
        "unfold-empty-negative-size",
        "unfold gives a tensor with a negative size when another dim is empty.",
        rules=["unfold.rejects-bad-size"],
        kinds=["accepts-invalid"],
        when=lambda call, _: call.size < 0 and 0 in call.input.shape,
        reproducer="counting(0, 3).unfold(1, -1, 1)",
        releases="<2.7",
    ),
    Divergence(
        "as-strided-offset-overflows",
        "An offset whose count of bytes overflows passes the check against the storage's size.",
        rules=["as_strided.rejects-outside-storage"],
        kinds=["accepts-invalid"],
        when=lambda call, _: abs(call.storage_offset or 0) >= 2**62,
        reproducer="counting(4).as_strided((1,), (1,), 2**63 - 1)",
        releases="<2.7",
        upstream="https://github.com/pytorch/pytorch/issues/145071",
    ),
    Divergence(
        "unfold-step-overflows",
        "A step whose product with the dim's stride overflows gives a negative stride, which is "
        "refused.",
        rules=["unfold.accepts-valid"],
        kinds=["refuses-valid"],
        when=_stride_overflows,
        reproducer="counting(2, 2).unfold(0, 2, 2**63 - 1)",
    ),
    Divergence(
        "select-huge-negative-index",
        "An index near -2**63 is taken for a pointer to a symbolic integer, and followed.",
        rules=[
            "select.rejects-out-of-range",
            "select_scatter.rejects-out-of-range",
            "getitem.rejects-out-of-range",
            "setitem.rejects-out-of-range",
            "setitem.in-place",
        ],
        kinds=["crash"],
        when=lambda call, _: min(leaves(call.index, int), default=0) < -(2**62),
        reproducer="counting(2).select(0, -(2**63))",
        releases="<2.3",
    ),
]
