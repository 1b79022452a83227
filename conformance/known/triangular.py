"""Known divergences in diagonals and triangles."""

from types import SimpleNamespace

import numpy as np

from torchconform.judge.mismatch import Mismatch
from torchconform.reference.copying import scalar_for
from torchconform.reference.core import dtypes
from torchconform.reference.core.case import Case
from torchconform.reference.core.dtypes import Array
from torchconform.reference.core.tensor import Tensor, new
from torchconform.spec.divergence import Divergence
from torchconform.spec.symptoms import computes, differentiates, misplaces, modelled, raises


def _both(*aspects: str) -> list[str]:
    return [f"{op}.{aspect}" for op in ("triu", "tril") for aspect in aspects]


def _kept(call: SimpleNamespace) -> Array:
    """The triangle, whose edge in each row is worked out in int64."""
    rows, columns = np.indices(call.input.shape)[-2:]
    if call.as_written.model.op == "triu":
        return np.asarray(columns >= rows + call.diagonal)
    return np.asarray(columns < rows + call.diagonal + 1)


def _zeroed_in_place(call: SimpleNamespace) -> Tensor:
    input: Tensor = call.input
    zeroed = np.isin(input.positions, input.positions[~_kept(call)])
    return input.write(np.where(zeroed, False, input.values))


def _overflowed(call: SimpleNamespace) -> Tensor:
    if call.spelling.endswith("_"):
        return _zeroed_in_place(call)
    return new(np.where(_kept(call), call.input.values, False), call.input.dtype)


def _out_has_uneven_batches(call: SimpleNamespace, _: Mismatch) -> bool:
    if call.out is None or call.out.ndim < 4 or not call.out.numel():
        return False
    starts = call.out.positions[..., 0, 0].ravel()
    return bool((np.diff(starts) != call.out.strides[-3]).any())


def _in_even_batches(call: SimpleNamespace) -> tuple[Array, Array]:
    out = call.out
    batch, row, column = np.indices(out.values.reshape(-1, *out.shape[-2:]).shape)
    places = batch * (out.strides[-3] or 1) + row * out.strides[-2] + column * out.strides[-1]
    return places, modelled(call).values


def _wrapped_trace(call: SimpleNamespace) -> Tensor:
    return new(call.input.values.ravel()[:: call.input.shape[1] + 1].sum(), call.input.dtype)


def _wraps_twice_in_another_layout(call: SimpleNamespace, _: Mismatch) -> bool:
    is_clone = getattr(call.as_written.args[0], "function", "").endswith("clone")
    matrix = Case.of(call.as_written).inputs[0] if is_clone else call.input  # its order of strides
    if not call.wrap or matrix.ndim != 2:
        return False
    rows, columns = matrix.shape
    return rows > 2 * (columns + 1) and matrix.strides[0] != columns * matrix.strides[1]


def _wrapped_as_row_major(call: SimpleNamespace) -> Tensor:
    input: Tensor = modelled(call, wrap=False)
    period = input.shape[1] + 1
    count = -(-input.numel() // period) - input.shape[1]
    rest = input.as_strided(
        (count,), (sum(input.strides),), input.offset + period * input.strides[0]
    )
    rest.write(scalar_for(call.fill_value, input.dtype))
    return input


DIVERGENCES = [
    Divergence(
        "triu-inplace-expanded",
        "triu_ and tril_ accept an expanded matrix, and zero elements that they should keep.",
        rules=_both("in-place"),
        when=lambda call, _: 0 in call.input.strides[-2:] and not call.input.requires_grad,
        symptoms=[computes(_zeroed_in_place)],
        reproducer="tensor([4.0, 5.0], shape=(2, 2), strides=(0, 1)).triu_()",
        upstream="https://github.com/pytorch/pytorch/issues/165987",
    ),
    Divergence(
        "triu-out-batch-strides",
        "triu and tril step through all batch dims of out= by the stride of the last. In a sliced "
        "or permuted out= of 4 or more dims they write to the wrong places, which can lie beyond "
        "its storage.",
        rules=_both("values", "out"),
        when=_out_has_uneven_batches,
        symptoms=[misplaces("out", _in_even_batches)],
        reproducer="torch.triu(counting(2, 2, 2, 2), out=counting(2, 3, 2, 2)[:, :2])",
        ordinary=True,
        devices=["cpu"],
    ),
    Divergence(
        "triu-huge-diagonal-overflows",
        "A diagonal close to 2**63 overflows when the row's index is added to it.",
        rules=_both("values", "gradient"),
        when=lambda call, _: call.diagonal + call.input.shape[-2] > dtypes.int64.max,
        symptoms=[computes(_overflowed), differentiates(_overflowed)],
        reproducer="torch.triu(counting(2, 2), 2**63 - 1)",
        releases="<2.10",
        devices=["cpu"],
        upstream="https://github.com/pytorch/pytorch/pull/153240",
    ),
    Divergence(
        "trace-grad-wraps-in-tall-matrix",
        "The gradient of trace runs on past the diagonal's end in a tall matrix.",
        rules=["trace.gradient"],
        when=lambda call, _: call.input.shape[0] > call.input.shape[1] + 1,
        symptoms=[differentiates(_wrapped_trace)],
        reproducer="torch.trace(counting(3, 1, requires_grad=True)).backward()",
        ordinary=True,
        releases="<2.13",
        upstream="https://github.com/pytorch/pytorch/issues/171704",
    ),
    Divergence(
        "fill-diagonal-wrap-ignores-strides",
        "With wrap, fill_diagonal_ takes a matrix for row-major from the second wrap on. In a "
        "transposed or sliced one it writes to other elements, or beside them, or raises.",
        rules=[
            "fill_diagonal_.values",
            "fill_diagonal_.in-place",
            "fill_diagonal_.accepts-valid",
            "fill_diagonal_.gradient",
        ],
        when=_wraps_twice_in_another_layout,
        symptoms=[computes(_wrapped_as_row_major), raises("out of bounds for storage of size")],
        reproducer="counting(5, 2)[:, :1].fill_diagonal_(-1, wrap=True)",
        ordinary=True,
    ),
]
