"""Known divergences that show only under vmap. A condition sees the arguments of one sample."""

import inspect
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np

from torchconform.judge.mismatch import Kind, Mismatch
from torchconform.reference.core import dtypes
from torchconform.reference.core.accuracy import ulps
from torchconform.reference.core.case import Input, leaves
from torchconform.reference.core.dtypes import Array
from torchconform.reference.core.semantics import is_in_place
from torchconform.reference.core.shapes import Shape
from torchconform.reference.core.tensor import Tensor, new
from torchconform.reference.vmap import Vmap
from torchconform.spec.divergence import Divergence
from torchconform.spec.sighting import Sighting
from torchconform.spec.symptoms import (
    Symptom,
    asserts,
    computes,
    garbage,
    modelled,
    raises,
    wrong_elements,
)

_INDEXING = "getitem setitem index_put"


def _rules(ops: str) -> list[str]:
    return [f"{op}.{Vmap.name}" for op in ops.split()]


def _vmap(call: str, x: str, dim: int = 0) -> str:
    """A reproducer: the call on each sample of `x`."""
    return f"x = {x}\nwith Vmap([x], [{dim}]):\n    {call}"


def _whole(call: SimpleNamespace) -> list[tuple[str, Input]]:
    """The tensors by their parameters, with all their samples."""
    step = call.case.steps[-1]
    kwargs = {name: value for name, value in step.kwargs.items() if name != "inplace"}
    given = inspect.signature(step.model.function).bind(*step.args, **kwargs).arguments
    return [(name, x) for name, value in given.items() for x in leaves(value, Input)]


def _batched(call: SimpleNamespace) -> dict[str, Input]:
    return {name: x for name, x in _whole(call) if x in call.context.batched}


def _seen_as(
    kind: Kind, attribute: str, faulty: Callable[[SimpleNamespace, Any], object]
) -> Symptom:
    """The result's "dtype" or "shape" passes this test, which is given the call too."""

    def allowance(seen: Sighting) -> float:
        got = seen.seen.snapshots[-1].tensors.get(seen.mismatch.tensor)
        return np.inf if got and faulty(seen.call, getattr(got, attribute)) else 0.0

    return Symptom((kind,), allowance)


def _misplaced(parameter: str) -> Symptom:
    """Each wrong element is another one of this argument, of any sample."""

    def allowance(seen: Sighting) -> Array:
        found, batch = seen.mismatch.elements, dict(_whole(seen.call))[parameter]
        assert found is not None
        return np.where(np.isin(found.actual, seen.call.input.dtype.round(batch.values)), np.inf, 0)

    return Symptom(("wrong-value",), allowance)


def _tensors(call: SimpleNamespace) -> list[Tensor]:
    return list(leaves(vars(call), Tensor))


def _has_right_rank(call: SimpleNamespace, shape: Shape) -> bool:
    return bool(len(shape) == modelled(call).ndim + 1)


def _has_weak_batch(call: SimpleNamespace, _: Mismatch) -> bool:
    if not isinstance(call.context, Vmap) or all(x.ndim > 1 for x in call.context.batched):
        return False
    is_elementwise = call.as_written.model.elementwise or call.as_written.model.op == "where"
    return is_elementwise and len({tensor.dtype for tensor in _tensors(call)}) > 1


def _with_dims(call: SimpleNamespace) -> Tensor:
    """As if each batched 0-dim operand had one dim."""
    weak = [name for name, x in _batched(call).items() if x.ndim == 1]
    result = modelled(call, **{name: getattr(call, name).as_strided((1,), (1,)) for name in weak})
    shape = np.broadcast_shapes(*(tensor.shape for tensor in _tensors(call)))
    return result if shape else result.as_strided((), ())


def _has_empty_index(call: SimpleNamespace, _: Mismatch) -> bool:
    """A false scalar is an empty index too."""
    entries = list(leaves(getattr(call, "indices", None) or call.index, object))
    arrays = [np.asarray(getattr(x, "values", x)) for x in entries]
    is_empty = any(not x.size or (x.dtype == bool and not x.any()) for x in arrays)
    return is_empty or "[]" in repr(call.as_written.args[1:])


def _plain_entries(call: SimpleNamespace) -> list[Any]:
    return [x for x in leaves(call.index, object) if not isinstance(x, Tensor)]


def _has_int32_index(call: SimpleNamespace, _: Mismatch) -> bool:
    return any(tensor.dtype is dtypes.int32 for tensor in _tensors(call))


def _past_the_first_diagonal(call: SimpleNamespace) -> Array:
    rows, columns = call.input.shape
    return np.asarray(np.arange(rows)[:, None] > columns)


def _has_raw_bounds(call: SimpleNamespace, _: Mismatch) -> bool:
    size = call.input.shape[call.dim]
    return not 0 <= (call.start or 0) <= (size if call.end is None else call.end) <= size


def _bias_along_one_dim(call: SimpleNamespace) -> Tensor:
    right, bare = modelled(call), modelled(call, bias=None)
    values = bare.values + call.bias.values[:, None]
    slack = np.max(0.0 if right.slack is None else right.slack, initial=0)
    return new(values, right.dtype, slack + ulps(np.abs(values).max(initial=0), right.dtype, 4))


DIVERGENCES = [
    Divergence(
        "vmap-promotes-0-dim-samples",
        "A batch of 0-dim tensors takes part in type promotion as if each had dims.",
        rules=_rules("le"),
        when=_has_weak_batch,
        symptoms=[
            computes(_with_dims),
            _seen_as("wrong-dtype", "dtype", lambda _, name: name.endswith("complex32")),
        ],
        reproducer=_vmap("x <= tensor([1], dtype=torch.uint8)", "tensor([-1, 0])"),
        anywhere=True,
    ),
    Divergence(
        "vmap-bitwise-in-place-is-lost",
        "On 0-dim samples, an in-place bitwise operation with a tensor of a wider dtype writes to "
        "a copy, and leaves its target as it was.",
        rules=_rules("bitwise_xor bitwise_and bitwise_or"),
        when=lambda call, mismatch: is_in_place(call.spelling) and _has_weak_batch(call, mismatch),
        symptoms=[wrong_elements(gives=lambda call: call.input.values)],
        reproducer=_vmap("x.bitwise_xor_(tensor(3))", "tensor([1, 2], dtype=torch.int32)"),
    ),
    Divergence(
        "vmap-fill-diagonal-wrap",
        "With wrap, fill_diagonal_ takes a sample for row-major from the second wrap on, whatever "
        "the batch makes of its strides.",
        rules=_rules("fill_diagonal_"),
        when=lambda call, _: call.wrap and call.input.shape[0] > 2 * (call.input.shape[1] + 1),
        symptoms=[
            wrong_elements(gives=lambda call: call.input.values, where=_past_the_first_diagonal),
            wrong_elements(gives=lambda call: call.input.dtype.round(call.fill_value)),
        ],
        reproducer=_vmap("x.fill_diagonal_(-1.0, True)", "counting(9, 3, 1)", 1),
    ),
    Divergence(
        "vmap-refuses-dim-of-0-dim",
        "Dims 0 and -1 of a 0-dim sample are refused, though the plain call takes them.",
        rules=_rules("flip squeeze movedim"),
        when=lambda call, _: not call.input.ndim,
        symptoms=[raises("Dimension (is )?out of range")],
        reproducer=_vmap("x.flip(0)", "counting(2)"),
    ),
    Divergence(
        "vmap-rolls-the-batch",
        "roll without dims moves 0-dim samples along the batch.",
        rules=_rules("roll"),
        when=lambda call, _: not call.input.ndim,
        symptoms=[_misplaced("input")],
        reproducer=_vmap("x.roll(1)", "counting(3)"),
    ),
    Divergence(
        "vmap-unfold-0-dim",
        "unfold gives a 0-dim sample one dim too many.",
        rules=_rules("unfold"),
        when=lambda call, _: not call.input.ndim,
        symptoms=[computes(lambda call: modelled(call, input=call.input.as_strided((1,), (1,))))],
        reproducer=_vmap("x.unfold(0, 0, 1)", "counting(2)"),
    ),
    Divergence(
        "vmap-squeezes-the-batch",
        "squeeze_ without a dim takes the batch's dim too if it has size 1, or loses its place.",
        rules=_rules("squeeze"),
        when=lambda call, _: call.spelling.endswith("_") and call.dim is None,
        symptoms=[
            raises("Dimension out of range"),
            _seen_as("wrong-shape", "shape", lambda _, shape: 1 not in shape),
            _misplaced("input"),
        ],
        reproducer=_vmap("x.squeeze_()", "counting(1, 1, 3)"),
    ),
    Divergence(
        "vmap-argmax-keepdim",
        "argmax and argmin over all dims keep just one of them.",
        rules=_rules("argmax argmin"),
        when=lambda call, _: call.keepdim and call.dim is None,
        symptoms=[computes(lambda call: modelled(call).as_strided((1,), (1,)))],
        reproducer=_vmap("x.argmax(keepdim=True)", "counting(2, 2, 3)"),
    ),
    Divergence(
        "vmap-median-expanded",
        "The median of all elements becomes one along a dim, whose kernel reads past an expanded "
        "sample.",
        rules=_rules("median"),
        when=lambda call, _: call.input.numel() > 1 and np.ptp(call.input.positions) == 0,
        symptoms=[garbage("result")],
        reproducer=_vmap("x.median()", "counting(2, 7, strides=(7, 0))"),
    ),
    Divergence(
        "vmap-index-select-0-dim-index",
        "index_select repeats a 0-dim index along the whole dim.",
        rules=_rules("index_select"),
        when=lambda call, _: call.input.ndim and not call.index.ndim,
        symptoms=[
            computes(
                lambda call: modelled(
                    call, index=call.index.as_strided((call.input.shape[call.dim],), (0,))
                )
            )
        ],
        reproducer=_vmap("counting(3).index_select(0, x)", "tensor([2, 0])"),
    ),
    Divergence(
        "vmap-index-fill-shared-input",
        "With a batched value and an input that is not batched, index_fill writes every sample's "
        "value to the same memory.",
        rules=_rules("index_fill"),
        when=lambda call, _: "value" in _batched(call) and "input" not in _batched(call),
        symptoms=[_misplaced("value")],
        reproducer=_vmap("zeros(2).index_fill(0, tensor([1]), x)", "tensor([1.0, 2.0])"),
    ),
    Divergence(
        "vmap-empty-index-not-batched",
        "The batching rules of indexing take an index without elements for no index or no batch.",
        rules=_rules(_INDEXING),
        when=_has_empty_index,
        symptoms=[
            raises("shape mismatch|Dimension out of range|shape of the mask"),
            _seen_as(
                "wrong-shape",
                "shape",
                lambda call, shape: 0 in shape and _has_right_rank(call, shape),
            ),
        ],
        reproducer=_vmap("counting(3, 2)[x]", "zeros(0, 2, dtype=torch.int64)", 1),
    ),
    Divergence(
        "vmap-0-dim-index-other-dtype",
        "A batch of 0-dim indices acts as an index tensor, so a value of another dtype is refused.",
        rules=_rules("setitem"),
        when=lambda call, _: "index" in _batched(call),
        symptoms=[raises("requires the source and destination dtypes match")],
        reproducer="""
            x = zeros(2, 3, 2)
            index = tensor([1, 0])
            with Vmap([x, index], [0, 0]):
                x[index] = ones(2, dtype=torch.float64)
        """,
        releases=">=2.10",
    ),
    Divergence(
        "vmap-setitem-value-not-moved",
        "With a batched index after a slice, the value's dims are matched with those of the "
        "selection in another order.",
        rules=_rules("setitem"),
        when=lambda call, _: (
            getattr(call.value, "ndim", 0)
            and "index" in _batched(call)
            and any(isinstance(x, slice) or x in (..., None) for x in _plain_entries(call))
        ),
        symptoms=[_misplaced("value"), raises("shape mismatch")],
        reproducer="""
            x = zeros(2, 2, 2)
            index = tensor([[0, 1], [0, 1]])
            with Vmap([x, index], [0, 0]):
                x[:, index] = counting(2, 2)
        """,
    ),
    Divergence(
        "vmap-int32-index-put",
        "The batching rule of index_put refuses int32 indices.",
        rules=_rules("setitem index_put"),
        when=_has_int32_index,
        symptoms=[raises("tensors used as indices must be long")],
        reproducer=_vmap("x[tensor([0], dtype=torch.int32)] = 1.0", "zeros(2, 2)"),
        releases="<2.5",
    ),
    Divergence(
        "vmap-int32-index-select",
        "The batching rule of index_select refuses int32 indices.",
        rules=_rules("index_select repeat_interleave"),
        when=_has_int32_index,
        symptoms=[raises("Expected dtype int64 for index")],
        reproducer=_vmap("x.index_select(0, tensor([0], dtype=torch.int32))", "zeros(2, 2)"),
        releases="<2.9",
    ),
    Divergence(
        "vmap-repeat-interleave-int64",
        "repeat_interleave of batched int32 repeats gives int64.",
        rules=_rules("repeat_interleave"),
        when=lambda call, _: call.repeats is None and call.input.dtype is dtypes.int32,
        symptoms=[computes(lambda call: new(modelled(call).values, dtypes.int64))],
        reproducer=_vmap(
            "torch.repeat_interleave(x, output_size=2)", "tensor([[2], [2]], dtype=torch.int32)"
        ),
        releases=">=2.14",
    ),
    Divergence(
        "vmap-slice-scatter-raw-bounds",
        "slice_scatter makes its indices from start and end without wrapping or clamping them.",
        rules=_rules("slice_scatter"),
        when=_has_raw_bounds,
        symptoms=[raises("Expected index|bound inconsistent with step|is out of bounds")],
        reproducer=_vmap("x.slice_scatter(ones(1), start=-1)", "zeros(2, 3)"),
    ),
    Divergence(
        "vmap-linear-vector-weight",
        "linear refuses a 1-dim weight with a bias, where the batch makes its input a matrix.",
        rules=_rules("linear"),
        when=lambda call, _: call.weight.ndim == 1 and call.bias is not None,
        symptoms=[raises("incorrect dims for mm|mat2 must be a matrix")],
        reproducer=_vmap("F.linear(x, ones(1), tensor(1.0))", "ones(3, 1, 1)"),
    ),
    Divergence(
        "vmap-linear-bool-gives-int64",
        "linear of bool tensors, which works where it has no terms, gives int64 with a bias.",
        rules=_rules("linear"),
        when=lambda call, _: call.input.dtype is dtypes.bool_ and call.bias is not None,
        symptoms=[computes(lambda call: new(modelled(call).values, dtypes.int64))],
        reproducer="""
            x = zeros(0, 0, 1, dtype=torch.bool)
            bias = zeros(1, 0, dtype=torch.bool)
            with Vmap([x, bias], [-1, 0]):
                F.linear(x, zeros(0, 0, dtype=torch.bool), bias)
        """,
    ),
    Divergence(
        "vmap-normalization-parameter-dtype",
        "With float32 parameters, the normalisation of half precision gives float32.",
        rules=_rules("layer_norm batch_norm group_norm instance_norm"),
        when=lambda call, _: len({tensor.dtype for tensor in _tensors(call)}) > 1,
        symptoms=[_seen_as("wrong-dtype", "dtype", lambda _, name: name == "float32")],
        reproducer=_vmap("F.layer_norm(counting(2, dtype=torch.bfloat16), (2,), x)", "ones(2, 2)"),
    ),
    Divergence(
        "vmap-lstsq-vectors",
        "lstsq takes a vector on the right, or a batch of them, for a matrix.",
        rules=_rules("linalg.lstsq"),
        when=lambda call, _: call.B.ndim < call.A.ndim,
        symptoms=[
            raises(r"should match other\.size|must match the size"),
            garbage(kind="wrong-shape"),
        ],
        reproducer=_vmap("lstsq_solution(tensor([[1.0], [2.0]]), x)", "ones(3, 2)"),
    ),
    Divergence(
        "vmap-group-norm-strided-batch",
        "group_norm refuses a batch that is not contiguous as a whole.",
        rules=_rules("group_norm"),
        when=lambda call, _: "input" in _batched(call),
        symptoms=[raises(r"Expected X.is_contiguous\(memory_format\)")],
        reproducer=_vmap("torch.group_norm(x, 2)", "counting(2, 1, 8, strides=(14, 0, 1))"),
        releases="<2.16",
    ),
    Divergence(
        "vmap-solve-misaligns-batches",
        "solve does not line up the batch dims of operands of different ranks, and may "
        "take a vector for a matrix or a matrix for vectors.",
        rules=_rules("linalg.solve"),
        when=lambda call, _: call.A.ndim != call.B.ndim or "B" not in _batched(call),
        symptoms=[
            raises("Incompatible shapes|(must|should) match|must have the same"),
            garbage("result", kind="wrong-shape"),
            garbage("result"),
        ],
        reproducer=_vmap("torch.linalg.solve(x, ones(1))", "ones(2, 3, 1, 1)"),
    ),
    Divergence(
        "vmap-grid-sample-other-in-dims",
        "Where input and grid are batched along different dims, grid_sample takes the batch's "
        "size from the wrong dim of the input.",
        rules=_rules("grid_sample"),
        when=lambda call, _: len(_batched(call)) == 2 and len(set(call.context.in_dims)) == 2,
        symptoms=[
            asserts(r"shape\[src\] % size1"),
            _seen_as("wrong-shape", "shape", _has_right_rank),
        ],
        reproducer="""
            x = ones(3, 1, 2, 2, 2)
            grid = zeros(2, 3, 1, 1, 2)
            with Vmap([x, grid], [2, 0]):
                F.grid_sample(x, grid, align_corners=True)
        """,
        releases="<2.16",
    ),
    Divergence(
        "vmap-conv-counts-dims-by-stride",
        "A convolution with a batched weight or bias counts its spatial dims by the length of "
        "stride. If that is a list of one, the bias is added along the wrong dim.",
        rules=_rules("conv2d conv3d conv_transpose2d conv_transpose3d"),
        when=lambda call, _: (
            call.bias is not None
            and np.shape(call.stride) == (1,)
            and {"weight", "bias"} & set(_batched(call))
        ),
        symptoms=[computes(_bias_along_one_dim), raises("must match the size of tensor")],
        reproducer=_vmap("F.conv2d(ones(1, 1, 2, 2), ones(2, 1, 1, 1), x, (1,))", "counting(2, 2)"),
    ),
]
