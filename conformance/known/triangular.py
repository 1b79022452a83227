"""Known divergences in diagonals and triangles."""

from types import SimpleNamespace

import numpy as np

from torchconform.judge.mismatch import Mismatch
from torchconform.reference.core import dtypes
from torchconform.reference.core.case import Case, leaves
from torchconform.spec.divergence import Divergence


def _both(*aspects: str) -> list[str]:
    return [f"{op}.{aspect}" for op in ("triu", "tril") for aspect in aspects]


def _out_has_uneven_batches(call: SimpleNamespace, _: Mismatch) -> bool:
    if call.out is None or call.out.ndim < 4 or not call.out.numel():
        return False
    starts = call.out.positions[..., 0, 0].ravel()
    return bool((np.diff(starts) != call.out.strides[-3]).any())


def _wraps_twice_in_another_layout(call: SimpleNamespace, _: Mismatch) -> bool:
    matrix = Case.of(call.as_written).inputs[0]  # a clone of it takes its order of strides
    if not call.wrap or matrix.ndim != 2:
        return False
    rows, columns = matrix.shape
    return rows > 2 * (columns + 1) and matrix.strides[0] != columns * matrix.strides[1]


DIVERGENCES = [
    Divergence(
        "triu-inplace-expanded",
        "triu_ and tril_ accept an expanded matrix, and zero elements that they should keep.",
        rules=_both("in-place"),
        kinds=["accepts-invalid"],
        when=lambda call, _: 0 in call.input.strides[-2:] and not call.input.requires_grad,
        reproducer="tensor([4.0, 5.0], shape=(2, 2), strides=(0, 1)).triu_()",
        upstream="https://github.com/pytorch/pytorch/issues/165987",
    ),
    Divergence(
        "triu-out-batch-strides",
        "triu and tril step through all batch dims of out= by the stride of the last, so they "
        "write to the wrong places, which can lie beyond its storage.",
        rules=_both("values", "out"),
        kinds=["wrong-value", "stray-write"],
        when=_out_has_uneven_batches,
        reproducer="torch.triu(counting(2, 2, 1, 1), "
        "out=counting(2, 2, 1, 1, strides=(4, 1, 1, 1)))",
        devices=["cpu"],
    ),
    Divergence(
        "triu-huge-diagonal-overflows",
        "A diagonal close to 2**63 overflows when the row's index is added to it.",
        rules=_both("values", "gradient"),
        kinds=["wrong-value", "wrong-grad"],
        when=lambda call, _: call.diagonal + call.input.shape[-2] > dtypes.int64.max,
        reproducer="torch.triu(counting(2, 2), 2**63 - 1)",
        releases="<2.10",
        devices=["cpu"],
        upstream="https://github.com/pytorch/pytorch/pull/153240",
    ),
    Divergence(
        "trace-grad-wraps-in-tall-matrix",
        "The gradient of trace runs on past the diagonal's end in a tall matrix.",
        rules=["trace.gradient"],
        kinds=["wrong-grad"],
        when=lambda call, _: call.input.shape[0] > call.input.shape[1] + 1,
        reproducer="torch.trace(counting(3, 1, requires_grad=True)).backward()",
        releases="<2.13",
        upstream="https://github.com/pytorch/pytorch/issues/171704",
    ),
    Divergence(
        "fill-diagonal-wrap-ignores-strides",
        "With wrap, fill_diagonal_ takes a matrix for row-major from the second wrap on, so it "
        "writes to other elements, or beside them, or raises.",
        rules=[
            "fill_diagonal_.values",
            "fill_diagonal_.in-place",
            "fill_diagonal_.accepts-valid",
            "fill_diagonal_.gradient",
        ],
        kinds=["wrong-value", "stray-write", "refuses-valid", "wrong-grad"],
        when=_wraps_twice_in_another_layout,
        reproducer="counting(5, 1, strides=(2, 1)).fill_diagonal_(-1, wrap=True)",
    ),
    Divergence(
        "fill-number-to-bool-drops-imag",
        "fill_diagonal_ and fill_ take a purely imaginary number for False in a bool tensor.",
        rules=["fill_diagonal_.values", "fill_.values"],
        kinds=["wrong-value"],
        when=lambda call, _: (
            call.input.dtype is dtypes.bool_
            and any(
                not z.real for z in leaves((call.as_written.args, call.as_written.kwargs), complex)
            )
        ),
        reproducer="tensor([[False]]).fill_diagonal_(1j)",
        releases="<2.5",
        upstream="https://github.com/pytorch/pytorch/pull/121803",
    ),
]
