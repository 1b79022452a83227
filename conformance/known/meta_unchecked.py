"""Invalid calls that the meta kernels take, since they leave out a check."""

import inspect
from collections.abc import Callable
from dataclasses import replace
from functools import reduce
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from torchconform.judge.mismatch import Mismatch
from torchconform.known.convolution import PLAIN, TRANSPOSED, rank_of
from torchconform.reference.core import dtypes
from torchconform.reference.core.case import leaves
from torchconform.reference.core.dtypes import DType, Number
from torchconform.reference.core.losses import reduction_of
from torchconform.reference.core.promotion import floating, promote_types, result_type
from torchconform.reference.core.semantics import is_in_place
from torchconform.reference.core.shapes import Shape, replaced
from torchconform.reference.core.tensor import Tensor, new
from torchconform.reference.core.windows import Axis, axes_of, per_dim
from torchconform.reference.reduction import lanes_of
from torchconform.reference.reduction_minmax import Ranked
from torchconform.spec.divergence import Divergence
from torchconform.spec.sighting import Sighting
from torchconform.spec.symptoms import UNCHECKED, Faulty, Symptom, computes, modelled

_CONVOLUTIONS = " ".join(PLAIN + TRANSPOSED)


def _in_place(call: SimpleNamespace) -> bool:
    return is_in_place(call.spelling)


def _scans_nothing(call: SimpleNamespace) -> bool:
    return not (call.input.ndim and call.input.numel())


#: The calls that are taken, for the rules that are checked in part.
_ONLY_IF: dict[str, Callable[[SimpleNamespace], object]] = {
    "add.rejects-alpha": _in_place,
    "sub.rejects-alpha": _in_place,
    "div.rejects-complex": lambda call: call.rounding_mode == "trunc",
    "masked_fill.rejects-mask-dtype": _in_place,
    "nll_loss.rejects-target-dtype": lambda call: not call.target.numel(),
    "cross_entropy.rejects-target-dtype": lambda call: not call.target.numel(),
    "cummax.rejects-bad-dim": _scans_nothing,
    "cummin.rejects-bad-dim": _scans_nothing,
    "index_select.rejects-bad-dim": lambda call: not call.input.ndim,
    "addmv.rejects-mismatch": lambda call: call.input.ndim > 1 or not call.beta,
    "addmm.rejects-mismatch": lambda call: call.input.ndim > 2 or not call.beta,
    **{f"{op}.rejects-padding": lambda call: not isinstance(call.padding, str) for op in PLAIN},
    **{f"{op}.rejects-non-positive": lambda call: 0 in np.ravel(call.dilation) for op in PLAIN},
    **{f"{op}.rejects-non-positive": lambda call: call.groups > 0 for op in TRANSPOSED},
    "index_add.rejects-source-shape": lambda call: call.index.numel() in (1, *call.source.shape),
    "setitem.rejects-index-dtype": lambda call: any(leaves(call.index, Tensor)),
    "setitem.rejects-value-shape": lambda call: _picks_elements(call.index),
}


def _picks_elements(index: object) -> bool:
    entries = index if isinstance(index, tuple) else (index,)
    return any(isinstance(entry, Tensor | list | bool) for entry in entries)


def _blank(shape: Shape, dtype: DType = dtypes.float32) -> Tensor:
    return new(np.zeros(shape), dtype)


def _one_of(call: SimpleNamespace, *choices: DType) -> DType:
    """Which of them the result has depends on how the call is decomposed."""
    step = call.as_written
    seen = call.seen.snapshots[call.case.steps.index(step)].tensors[call.case.names[step]]
    return next((dtype for dtype in choices if dtype.name == seen.dtype), choices[0])


def _operands(call: SimpleNamespace) -> dict[str, Any]:
    """Without the factors, which take no part in broadcasting or promotion."""
    parameters = inspect.signature(call.as_written.model.function).parameters.values()
    given = {p.name: getattr(call, p.name) for p in parameters if p.kind != p.KEYWORD_ONLY}
    return {name: x for name, x in given.items() if isinstance(x, Tensor | Number)}


def _tensors(call: SimpleNamespace) -> dict[str, Tensor]:
    return {name: x for name, x in _operands(call).items() if isinstance(x, Tensor)}


def _broadcast(call: SimpleNamespace) -> Tensor:
    shape = np.broadcast_shapes(*(x.shape for x in _tensors(call).values()))
    op, dtype = call.as_written.model.op, result_type(*_operands(call).values())
    if op in ("gt", "ge", "lt", "le"):
        return _blank(shape, dtypes.bool_)
    return _blank(shape, _one_of(call, dtype, floating(dtype)) if op == "addcdiv" else dtype)


def _product(call: SimpleNamespace) -> Tensor:
    operands = _tensors(call)
    floats = {name: _blank(x.shape) for name, x in operands.items()}
    if not hasattr(call, "beta"):
        shape = modelled(call, **floats).shape
    else:
        shape = modelled(call, **floats | {"input": _blank(()), "alpha": 1, "beta": 1}).shape
        shape = np.broadcast_shapes(shape, call.input.shape if call.beta else ())
    given = [x.dtype for x in operands.values()]
    return _blank(shape, _one_of(call, *given, reduce(promote_types, given)))


def _convolution(call: SimpleNamespace) -> Tensor:
    rank, counts = rank_of(call), call.input.shape[-rank_of(call) :]
    padding = 0 if isinstance(call.padding, str) else call.padding
    axes = axes_of(rank, call.weight.shape[2:], call.stride, padding, call.dilation)
    if hasattr(call, "output_padding"):
        filters, extra = call.weight.shape[1] * call.groups, per_dim(call.output_padding, rank)
        sizes = [axis.covered(count) + more for axis, count, more in zip(axes, counts, extra)]
    else:
        filters = call.weight.shape[0]
        sizes = counts if call.padding == "same" else list(map(Axis.fitting, axes, counts))
    return _blank((*call.input.shape[: -rank - 1], filters, *sizes), call.input.dtype)


def _attention(call: SimpleNamespace) -> Tensor:
    floats = {name: _blank(getattr(call, name).shape) for name in ("query", "key", "value")}
    shape, dtype = modelled(call, **floats, attn_mask=None).shape, call.query.dtype
    return _blank(shape, _one_of(call, dtype, floating(dtype)))


def _taken_from_nothing(call: SimpleNamespace) -> Any:
    shape = (1,) if call.dim is None else replaced(call.input.shape, call.dim % call.input.ndim, 1)
    firsts = _blank(call.indices.shape, dtypes.int64)
    return modelled(call, input=_blank(shape, call.input.dtype), indices=firsts)


def _loss(call: SimpleNamespace) -> Tensor:
    scores = _blank(call.input.shape)
    target = scores if call.target.shape == scores.shape else call.target
    shape = modelled(call, input=scores, target=target, weight=None).shape
    dtype = promote_types(call.input.dtype, (call.weight or call.input).dtype)
    return _blank(shape, _one_of(call, dtype, floating(dtype), promote_types(dtype, dtypes.int64)))


_BINARY_LOSSES = ("binary_cross_entropy", "binary_cross_entropy_with_logits")


def _binary_loss(call: SimpleNamespace) -> Tensor:
    is_reduced = reduction_of(call.size_average, call.reduce, call.reduction) != "none"
    shape = np.broadcast_shapes(*(x.shape for x in _tensors(call).values()))
    dtypes_given = [x.dtype for x in _tensors(call).values()]
    return _blank(() if is_reduced else shape, _one_of(call, *dtypes_given))


def _selection(call: SimpleNamespace) -> Tensor:
    x, count = call.input, call.index.numel()
    return _blank(replaced(x.shape, call.dim % x.ndim, count) if x.ndim else (), x.dtype)


def _extreme(call: SimpleNamespace) -> Tensor | Ranked:
    if len(_tensors(call)) > 1:
        return _broadcast(call)
    dim = getattr(call, "axis", None) if call.dim is None else call.dim
    shape = lanes_of(call.input.values, dim, call.keepdim).shape[:-1]
    values = _blank(shape, call.input.dtype)
    return values if dim is None else (values, _blank(shape, dtypes.int64))


def _first_items(data: Any) -> Any:
    """Nested lists with the first item of each in place of the others."""
    is_nested = isinstance(data, list | tuple)
    return [_first_items(data[0])] * len(data) if is_nested and data else data


def _from_first_items(call: SimpleNamespace) -> Tensor:
    made: Tensor = modelled(call, data=_first_items(call.data))
    items = list(leaves(call.data, object))
    dtype = reduce(promote_types, (modelled(call, data=item).dtype for item in items), made.dtype)
    return replace(made, storage=_blank(made.shape, dtype).storage, dtype=dtype)


def _polar(call: SimpleNamespace) -> Tensor:
    shape = np.broadcast_shapes(call.abs.shape, call.angle.shape)
    return _blank(shape, _one_of(call, *dtypes.ALL))


def _places(call: SimpleNamespace) -> Tensor:
    shape = getattr(call.input, "shape", ())
    return _blank(shape, dtypes.int32 if call.out_int32 else dtypes.int64)


def _like_input(call: SimpleNamespace) -> Tensor:
    x, *_ = _tensors(call).values()
    return _blank(x.shape, x.dtype)


#: What comes back where the model cannot go on without the check.
_RESULTS: dict[str, Faulty] = {
    **dict.fromkeys(("mv", "mm", "matmul", "addmv", "addmm", "linear"), _product),
    **dict.fromkeys(("max", "min", "median", "mode"), _extreme),
    **dict.fromkeys(("searchsorted", "bucketize"), _places),
    **dict.fromkeys(("nll_loss", "cross_entropy"), _loss),
    **dict.fromkeys(PLAIN + TRANSPOSED, _convolution),
    "scaled_dot_product_attention": _attention,
    "take_along_dim": _taken_from_nothing,
    "index_select": _selection,
    **dict.fromkeys(_BINARY_LOSSES, _binary_loss),
    "multinomial": lambda call: _blank((*call.input.shape[:-1], call.num_samples), dtypes.int64),
    "sort": lambda call: (_like_input(call), _blank(call.input.shape, dtypes.int64)),
    "argsort": lambda call: _blank(call.input.shape, dtypes.int64),
    "full": lambda call: modelled(call, fill_value=type(call.fill_value)(0)),
    **dict.fromkeys(("full_like", "new_full"), lambda call: modelled(call, fill_value=0)),
    "tensor": _from_first_items,
    "new_tensor": lambda call: modelled(call, data=_first_items(call.data)),
    "polar": _polar,
}


def _written(call: SimpleNamespace) -> Tensor:
    """The target grows to the shape that the operands broadcast to."""
    target: Tensor = next(iter(_tensors(call).values()))
    if call.as_written.model.elementwise and (grown := _broadcast(call)).shape != target.shape:
        target.storage.cells = _blank(grown.shape, target.dtype).cells
        target.shape, target.strides, target.offset = grown.shape, grown.strides, 0
        target.strides_promised = False
    if any(x.requires_grad for x in _tensors(call).values()) and not call.as_written.no_grad:
        target.tracked = target.computed = True  # whatever its dtype
    return target.write(0)


def _fits_the_model(seen: Sighting) -> ArrayLike:
    model = seen.step.model
    faulty = _RESULTS.get(model.op, _broadcast if model.elementwise else _like_input)
    if is_in_place(seen.step.function) or seen.step.kwargs.get("inplace"):
        # The model then writes by itself, and its target is not checked.
        case = seen.case.with_model(seen.step, replace(model, mutates=True, partial=True))
        step = case.steps[seen.case.steps.index(seen.step)]
        seen, faulty = replace(seen, case=case, step=step), _written
    return computes(faulty).allowance(seen)


_SYMPTOMS = [UNCHECKED, Symptom(("accepts-invalid",), _fits_the_model)]


def _is_taken(call: SimpleNamespace, mismatch: Mismatch) -> object:
    condition = _ONLY_IF.get(f"{call.as_written.model.op}.{mismatch.aspect}")
    return condition is None or condition(call)


def _skips(what: str, summary: str, reproducer: str, **ops_by_reason: str) -> Divergence:
    """The first operation is the reproducer's."""
    rules = [
        f"{op}.rejects-{reason.replace('_', '-')}"
        for reason, ops in ops_by_reason.items()
        for op in ops.split()
    ]
    return Divergence(
        f"meta-skips-{what}",
        summary,
        rules,
        when=_is_taken,
        symptoms=_SYMPTOMS,
        reproducer=reproducer,
        devices=["meta"],
    )


DIVERGENCES = [
    _skips(
        "dtype-checks",
        "On meta, many operations take a dtype that they are not defined for.",
        "torch.floor(tensor([1j]))",
        complex="floor ceil round sign div floor_divide remainder fmod gt ge lt le maximum minimum "
        "max min relu clamp trunc",
        complex_factor="lerp addcmul addcdiv",
        alpha="add sub rsub",
        bool="sub rsub abs",
        integer="var std",
        integers="addcdiv",
        non_float="softmax log_softmax nll_loss cross_entropy scaled_dot_product_attention "
        "batch_norm group_norm instance_norm multinomial polar",
        target_dtype="nll_loss cross_entropy",
        inexact="bitwise_and bitwise_or bitwise_xor bitwise_not bitwise_left_shift "
        "bitwise_right_shift",
        mixed_dtypes=f"mv mm matmul addmm linear polar {_CONVOLUTIONS}",
        index_dtype="index_select index_add index_copy index_fill index_put setitem index_reduce",
        source_dtype="index_add index_copy index_reduce",
        value_dtype="index_put setitem",
        mask_dtype="masked_fill",
        fractional="repeat_interleave",
    ),
    _skips(
        "number-checks",
        "On meta, a number that the dtype cannot hold is taken, as is an integer's negative power.",
        "tensor([0, 1], dtype=torch.int8).fill_(300)",
        overflow="full_like new_full randint_like "
        "fill_ full setitem clamp masked_fill where pad fill_diagonal_ index_fill randint "
        "randperm",
        negative_power="pow",
        empty_range="randint_like",
    ),
    _skips(
        "parameter-checks",
        "On meta, a probability, a range or a threshold that makes no sense is taken.",
        "zeros(2).uniform_(1, -1)",
        reversed_range="uniform_",
        probability="bernoulli",
        threshold="smooth_l1_loss",
    ),
    _skips(
        "dim-checks",
        "On meta, some operations take a dim outside the rank, or reduce one that is empty.",
        "torch.softmax(counting(2), 1)",
        bad_dim="softmax sort argsort cummax cummin select_scatter slice_scatter index_select "
        "index_reduce gumbel_softmax",
        repeated_dim="norm linalg.vector_norm",
        empty="max min median mode",
    ),
    _skips(
        "shape-checks",
        "On meta, writes through indices and a few other operations take sizes that do not fit.",
        "torch.select_scatter(counting(2, 3), counting(1), 0, 0)",
        mismatch="select_scatter slice_scatter setitem index_put addmv addmm",
        out_of_range="select_scatter as_strided_scatter index_fill index_select index_copy "
        "scatter scatter_add scatter_reduce take_along_dim index_reduce",
        ragged="tensor new_tensor",
        padding=f"{_CONVOLUTIONS} F.unfold fold",
        too_small=" ".join(TRANSPOSED),
        non_positive=_CONVOLUTIONS,
        bad_step="slice_scatter",
        mask_shape="setitem index_put",
        value_shape="setitem index_put",
        source_shape="index_add index_reduce",
        too_many="index_put",
        sorter="searchsorted",
        rank="index_select index_reduce searchsorted bucketize",
        count="index_select multinomial",
        weight_shape=" ".join(_BINARY_LOSSES),
        bias_shape=_CONVOLUTIONS,
        channels=_CONVOLUTIONS,
        outside_storage="as_strided",
    ),
    _skips(
        "option-checks",
        "On meta, index_reduce takes any reduction, and searchsorted any side.",
        "counting(2).index_reduce(0, tensor([0]), counting(1), 'median')",
        reduce="index_reduce",
        side="searchsorted",
    ),
    Divergence(
        "meta-writes-to-unfit-target",
        "On meta, a write may go to a target that is expanded, too small or of a lower category.",
        rules=["add.in-place"],
        when=lambda _, mismatch: mismatch.aspect == "in-place",
        symptoms=_SYMPTOMS,
        reproducer="counting(1).add_(tensor([1j]))",
        devices=["meta"],
        anywhere=True,
    ),
]
