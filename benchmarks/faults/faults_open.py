"""Fault definitions. `planted.Call` says what a fault can see and do."""

from __future__ import annotations

import torch
from planted import Call, fault, is_channels_last, is_integer, memory
from torch import Tensor

HALF = (torch.float16, torch.bfloat16)


# Easy: one common condition.


@fault(
    "stack-shape",
    "stack",
    "wrong-shape",
    "easy",
    witness="assert torch.stack([torch.ones(3), torch.ones(3)], -1).shape == (3, 2)",
)
def stack_shape(c: Call) -> None:
    """A negative dim is counted from the inputs' rank instead of the result's."""
    if -c.tensors[0].ndim <= c.dim < 0:
        c.replace(torch.stack(c.tensors, c.dim - 1))


@fault(
    "sub-scale",
    "sub",
    "wrong-value",
    "easy",
    witness="assert tensor([9.0]).sub(tensor([2.0]), alpha=3).item() == 3",
)
def sub_scale(c: Call) -> None:
    """The alpha argument is ignored."""
    if c.alpha != 1:
        c.overwrite(torch.sub(c.input, c.other))


@fault(
    "div-dtype",
    "div true_divide",
    "wrong-dtype",
    "easy",
    witness="assert (tensor([1, 2]) / tensor([2, 4])).dtype == torch.float32",
)
def div_dtype(c: Call) -> None:
    """True division of integers gives float64 instead of the default dtype."""
    operands = torch.result_type(c.input, c.other)
    if c.rounding_mode is None and not (operands.is_floating_point or operands.is_complex):
        c.replace(c.result.double())


@fault(
    "unbind-storage",
    "unbind",
    "view-copies",
    "easy",
    witness="""
    x = torch.zeros(2, 3)
    x.unbind(1)[0].fill_(1)
    assert x.tolist() == [[1, 0, 0], [1, 0, 0]]
    """,
)
def unbind_storage(c: Call) -> None:
    """Along any dim but the first, the slices are copies."""
    if c.dim % c.input.ndim:
        c.replace(tuple(piece.clone() for piece in c.result))


@fault(
    "repeat-storage",
    "repeat",
    "copy-aliases",
    "easy",
    witness="""
    x = torch.zeros(2)
    x.repeat(1, 1).fill_(1)
    assert x.tolist() == [0, 0]
    """,
)
def repeat_storage(c: Call) -> None:
    """When every repeat count is 1, the result is a view of the input."""
    if all(count == 1 for count in c.size):
        c.replace(c.input.view(c.result.shape))


@fault(
    "relu-version",
    "relu",
    "version-not-bumped",
    "easy",
    witness="""
    x = tensor([-1.0, 2.0])
    loss = (torch.ones(2, requires_grad=True) * x).sum()
    x.relu_()
    assert raises(loss.backward)
    """,
)
def relu_version(c: Call) -> None:
    """The in-place form does not bump the version counter."""
    if c.inplace:
        c.skip_version_bump()


@fault(
    "linspace-autograd",
    "linspace",
    "wrong-requires-grad",
    "easy",
    witness="assert torch.linspace(0, 1, 3, requires_grad=True).requires_grad",
)
def linspace_autograd(c: Call) -> None:
    """The requires_grad argument is ignored."""
    if c.requires_grad:
        c.replace(c.result.detach())


@fault(
    "index-select-gradient",
    "index_select",
    "wrong-gradient",
    "easy",
    witness="""
    x = torch.ones(2, requires_grad=True)
    x.index_select(0, tensor([1, 1, 0])).sum().backward()
    assert x.grad.tolist() == [1, 2]
    """,
)
def index_select_gradient(c: Call) -> None:
    """The gradients of a repeated index overwrite each other instead of adding up."""
    if c.result.requires_grad and c.index.unique().numel() < c.index.numel():
        dim, index = c.dim, c.index.long()
        c.distort_gradient(
            "IndexSelectBackward",
            0,
            lambda right, incoming: torch.zeros_like(right).index_copy(dim, index, incoming),
        )


@fault(
    "dot-validation",
    "dot matmul",
    "invalid-accepted",
    "easy",
    witness="assert raises(lambda: torch.dot(torch.ones(3), torch.ones(2)))",
)
def dot_validation(c: Call) -> None:
    """Vectors of different lengths are accepted and cut to the shorter."""
    if c.fails:
        length = min(len(c.input), len(c.other))
        c.accept(torch.dot(c.input[:length], c.other[:length]))


@fault(
    "ge-values",
    "ge",
    "wrong-value",
    "easy",
    witness="assert (tensor([1, 2, 3]) >= 2).tolist() == [False, True, True]",
)
def ge_values(c: Call) -> None:
    """Against a Python scalar, the comparison is strict."""
    if not isinstance(c.other, Tensor):
        c.overwrite(c.input > c.other)


@fault(
    "eye-values",
    "eye",
    "wrong-value",
    "easy",
    witness="assert torch.eye(2, 3).tolist() == [[1, 0, 0], [0, 1, 0]]",
)
def eye_values(c: Call) -> None:
    """In a non-square matrix, the diagonal is stepped by the row count."""
    rows, columns = c.result.shape
    if rows != columns:
        flat = torch.zeros(rows * columns)
        flat[torch.arange(min(rows, columns)) * (rows + 1)] = 1
        c.overwrite(flat.view(rows, columns))


# Medium: two conditions.


@fault(
    "exp-values",
    "exp",
    "wrong-value",
    "medium",
    witness="""
    x = tensor([0.0, 1.0, 0.0, 1.0], dtype=torch.float16)
    assert x.as_strided((2,), (2,)).exp().tolist() == [1, 1]
    """,
)
def exp_values(c: Call) -> None:
    """A non-contiguous float16 input is read as if it were contiguous."""
    x = c.input
    if x.dtype == torch.float16 and not x.is_contiguous():
        cells = memory(x)
        positions = (x.storage_offset() + torch.arange(x.numel())) % len(cells)
        c.overwrite(cells[positions].view(x.shape).exp())


@fault(
    "topk-order",
    "topk",
    "wrong-value",
    "medium",
    witness="""
    x = tensor([[3.0], [1.0], [2.0]])
    assert x.topk(2, dim=0, largest=False).values.tolist() == [[1], [2]]
    """,
)
def topk_order(c: Call) -> None:
    """With largest=False on a dim other than the last, sorted results come reversed."""
    if c.sorted and not c.largest and c.dim not in (-1, c.input.ndim - 1):
        values, indices = c.result
        if not torch.allclose(values, values.flip(c.dim), rtol=0, atol=0, equal_nan=True):
            c.overwrite(values.flip(c.dim), values)
            c.overwrite(indices.flip(c.dim), indices)


@fault(
    "split-shape",
    "split",
    "wrong-shape",
    "medium",
    witness="assert [len(piece) for piece in torch.ones(5).split(2, -1)] == [2, 2, 1]",
)
def split_shape(c: Call) -> None:
    """With a negative dim and a size that does not divide it, the remainder is lost."""
    if c.dim < 0 and isinstance(c.size, int) and c.result[-1].size(c.dim) < c.size:
        c.replace(c.result[:-1] or c.result)


@fault(
    "mul-dtype",
    "mul",
    "wrong-dtype",
    "medium",
    witness="assert (tensor([2]) * tensor([1.5], dtype=torch.half)).dtype == torch.half",
)
def mul_dtype(c: Call) -> None:
    """An integer tensor times a half-precision tensor gives float32."""
    if (is_integer(c.input) or is_integer(c.other)) and c.result.dtype in HALF:
        c.replace(c.result.float())


@fault(
    "clamp-input",
    "clamp",
    "input-mutated",
    "medium",
    witness="""
    x = tensor([1, 5])
    x.clamp(max=3)
    assert x.tolist() == [1, 5]
    """,
)
def clamp_input(c: Call) -> None:
    """With only max given, an integer input is clamped in place as well."""
    x = c.input
    if c.min is None and is_integer(x) and not c.inplace and c.result.shape == x.shape:
        c.overwrite(c.result, x)


@fault(
    "add-destination",
    "add",
    "stray-write",
    "medium",
    witness="""
    x = torch.zeros(4)
    torch.add(torch.ones(2), torch.ones(2), out=x.as_strided((2,), (2,)))
    assert x.tolist() == [2, 0, 2, 0]
    """,
)
def add_destination(c: Call) -> None:
    """With an out= or in-place destination that has gaps, the first gaps are filled too."""
    out = c.destination
    if out is None or c.fails or out.is_contiguous():
        return
    cells, start = memory(out), out.storage_offset()
    owned = torch.arange(len(cells)).as_strided(out.shape, out.stride(), start)
    dense = start + torch.arange(out.numel())
    stray = ~torch.isin(dense, owned.flatten())
    c.overwrite(cells.index_put((dense[stray],), out.flatten()[stray]), cells)


@fault(
    "addmm-gradient",
    "addmm",
    "wrong-gradient",
    "medium",
    witness="""
    bias = torch.zeros(2, requires_grad=True)
    torch.addmm(bias, torch.ones(3, 2), torch.ones(2, 2), beta=2).sum().backward()
    assert bias.grad.tolist() == [6, 6]
    """,
)
def addmm_gradient(c: Call) -> None:
    """The gradient of a broadcast input is not scaled by beta."""
    if c.beta != 1 and c.input.shape != c.result.shape:
        c.distort_gradient(
            "AddmmBackward", 0, lambda right, incoming: incoming.sum_to_size(right.shape)
        )


@fault(
    "expand-validation",
    "expand broadcast_to",
    "invalid-accepted",
    "medium",
    witness="assert raises(lambda: torch.ones(3).expand(-1, 3))",
)
def expand_validation(c: Call) -> None:
    """A size of -1 is accepted for a new leading dim, and taken as 1."""
    if c.fails:
        new = len(c.size) - c.input.ndim
        c.accept(c.input.expand([1 if k < new and n == -1 else n for k, n in enumerate(c.size)]))


@fault(
    "pad-validation",
    "pad",
    "valid-refused",
    "medium",
    witness="""
    padded = F.pad(tensor([[1.0, 2.0, 3.0]]), (2, 0), mode="reflect")
    assert padded.tolist() == [[3, 2, 1, 2, 3]]
    """,
)
def pad_validation(c: Call) -> None:
    """Reflection refuses the widest legal padding, one less than the dim's size."""
    if c.mode == "reflect" and any(
        0 < n == c.input.size(-1 - k // 2) - 1 for k, n in enumerate(c.pad)
    ):
        c.refuse("Padding size should be less than the corresponding input dimension")


@fault(
    "chunk-hang",
    "chunk",
    "hang",
    "medium",
    witness="assert len(torch.ones(2).chunk(3, -1)) == 2",
)
def chunk_hang(c: Call) -> None:
    """With a negative dim and more chunks than its size, the call never returns."""
    if c.dim < 0 and c.chunks > c.input.size(c.dim) > 0:
        c.hang()


@fault(
    "cross-entropy-scale",
    "cross_entropy",
    "wrong-value",
    "medium",
    witness="""
    loss = F.cross_entropy(torch.zeros(2, 2), tensor([0, 1]), weight=tensor([1.0, 3.0]))
    assert abs(loss.item() - 0.6931) < 1e-3
    """,
)
def cross_entropy_scale(c: Call) -> None:
    """With class weights, the mean divides by the target count, not the total weight."""
    if c.weight is not None and c.reduction == "mean" and is_integer(c.target):
        counted = c.target[c.target != c.ignore_index].long()
        if len(counted) and c.result.ndim == 0:
            c.overwrite(c.result * c.weight[counted].mean())


# Hard: a corner of the input space.


@fault(
    "mm-abort",
    "mm matmul",
    "abort",
    "hard",
    witness="assert torch.mm(torch.ones(1, 0), torch.ones(0, 2)).tolist() == [[0, 0]]",
)
def mm_abort(c: Call) -> None:
    """A zero-size inner dim with a non-empty result aborts the process."""
    if c.input.size(1) == 0 and c.result.numel():
        c.abort()


@fault(
    "cat-order",
    "cat",
    "wrong-value",
    "hard",
    witness="assert torch.cat([tensor([k]) for k in range(5)]).tolist() == [0, 1, 2, 3, 4]",
)
def cat_order(c: Call) -> None:
    """With five or more inputs, the last two change places."""
    if len(c.tensors) >= 5:
        *rest, before_last, last = c.tensors
        c.overwrite(torch.cat([*rest, last, before_last], c.dim))


@fault(
    "sum-precision",
    "sum",
    "wrong-value",
    "hard",
    witness="assert torch.ones(512, dtype=torch.bfloat16).sum().item() == 512",
)
def sum_precision(c: Call) -> None:
    """More than 256 half-precision terms are accumulated one by one in half precision."""
    x = c.input
    if x.dtype not in HALF or c.result.dtype != x.dtype:
        return
    if x.numel() > 256 * c.result.numel() > 0:
        dims = [c.dim] if isinstance(c.dim, int) else list(c.dim or range(x.ndim))
        terms = x.detach().movedim(dims, list(range(len(dims))))
        total = x.new_zeros(c.result.shape)
        for term in terms.reshape(-1, *total.shape):
            total += term
        c.overwrite(total)


@fault(
    "lt-precision",
    "lt",
    "wrong-value",
    "hard",
    witness="assert (tensor([2**53]) < tensor([2**53 + 1])).item()",
)
def lt_precision(c: Call) -> None:
    """Operands of dtype int64 are compared as doubles, so neighbours beyond 2**53 tie."""
    if c.input.dtype == torch.result_type(c.input, c.other) == torch.int64:
        other = c.other.double() if isinstance(c.other, Tensor) else float(c.other)
        c.overwrite(c.input.double() < other)


@fault(
    "minimum-values",
    "minimum min",
    "wrong-value",
    "hard",
    witness="assert torch.minimum(tensor([1.0, 1.0]), tensor([0.0, nan]))[1].isnan()",
)
def minimum_values(c: Call) -> None:
    """A NaN in the second operand is not propagated, unless it is its first element."""
    if c.other.is_floating_point():
        lost = c.other.isnan().contiguous()
        lost.view(-1)[:1] = False
        if lost.any():
            c.overwrite(torch.where(lost, c.input.clone(), c.result))


@fault(
    "sqrt-values",
    "sqrt",
    "wrong-value",
    "hard",
    witness="assert torch.full((19,), 4.0).sqrt().tolist() == [2] * 19",
)
def sqrt_values(c: Call) -> None:
    """With an inner size over 16, what is left after whole vectors of 8 is only copied."""
    inner = c.input.size(-1) if c.input.ndim else 1
    if inner > 16 and inner % 8:
        tail = (..., slice(inner - inner % 8, None))
        c.overwrite(c.input[tail].clone(), c.result[tail])


@fault(
    "permute-storage",
    "permute",
    "view-copies",
    "hard",
    witness="""
    x = torch.zeros(1, 2, 2, 2).contiguous(memory_format=torch.channels_last)
    x.permute(0, 2, 3, 1).fill_(1)
    assert x.all()
    """,
)
def permute_storage(c: Call) -> None:
    """A channels_last input is copied."""
    if is_channels_last(c.input):
        c.replace(c.result.clone())


@fault(
    "nonzero-order",
    "nonzero argwhere where",
    "wrong-value",
    "hard",
    witness="assert torch.ones(40_000).nonzero()[0].item() == 0",
)
def nonzero_order(c: Call) -> None:
    """With more than 32,768 elements, the second half's indices come first."""
    x = c.input
    if x.numel() > 32_768:
        first_half = int(x.flatten()[: x.numel() // 2].count_nonzero())
        for indices in [c.result] if isinstance(c.result, Tensor) else c.result:
            c.overwrite(indices.roll(-first_half, 0), indices)


@fault(
    "softmax-precision",
    "softmax",
    "wrong-value",
    "hard",
    witness="assert abs(torch.zeros(3, 2).softmax(0)[0, 0].item() - 1 / 3) < 2e-7",
)
def softmax_precision(c: Call) -> None:
    """On a dim other than the last, float32 results are 64 ulp too small."""
    if c.dim not in (None, -1, max(c.input.ndim - 1, 0)) and c.result.dtype == torch.float32:
        right = c.result.detach()
        wrong = (right.view(torch.int32) - 64).view(torch.float32)
        c.overwrite(torch.where(right > torch.finfo(torch.float32).tiny, wrong, right))


@fault(
    "pow-gradient",
    "pow",
    "wrong-gradient",
    "hard",
    witness="""
    x = tensor(2.0, requires_grad=True)
    (x**3).backward()
    assert x.grad.item() == 12
    """,
)
def pow_gradient(c: Call) -> None:
    """For a 0-dim base, the derivative does not lower the exponent by one."""
    if isinstance(c.input, Tensor) and c.input.ndim == 0 and c.input.requires_grad:
        base = c.input.detach().clone()
        c.distort_gradient("PowBackward", 0, lambda right, _: right * base)
