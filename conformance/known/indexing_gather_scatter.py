"""Known divergences in reading and writing along one dim by an index tensor."""

from collections.abc import Callable
from functools import partial
from itertools import product
from types import SimpleNamespace
from typing import Any

import numpy as np

from torchconform.judge.mismatch import Mismatch
from torchconform.reference.core import dtypes
from torchconform.reference.core.accuracy import ulps
from torchconform.reference.core.dtypes import Array
from torchconform.reference.core.outcomes import held
from torchconform.reference.core.shapes import dense_strides
from torchconform.reference.core.slots import added, averaged, folded, tally
from torchconform.reference.core.tensor import Tensor, new
from torchconform.reference.indexing_gather_scatter import slots_of
from torchconform.reference.indexing_put import slices_of
from torchconform.spec.divergence import Divergence
from torchconform.spec.symptoms import (
    UNCHECKED,
    Symptom,
    computes,
    differentiates,
    modelled,
    only_if,
    raises,
    wrong_elements,
)

# The backward pass of each of gather and scatter_add is the other, and scatter's is a gather.
_GRADIENTS = [
    "gather.gradient",
    "scatter.gradient",
    "scatter_add.gradient",
    "scatter_reduce.gradient",
]


def _index(call: SimpleNamespace) -> Tensor:
    index: Tensor = call.indices if "indices" in vars(call) else call.index
    return index


def _moves_rows(call: SimpleNamespace) -> bool:
    """Whether the call is one that the CPU's kernels for whole rows may take."""
    index = _index(call)
    ranked = index.ndim > 1 and call.dim in (0, -index.ndim)
    return bool(ranked and call.input.dtype.is_floating_point and index.strides[0] == 1)


def _has_expanded_index(call: SimpleNamespace) -> bool:
    index = _index(call)
    rest = zip(index.shape[1:], index.strides[1:])
    return _moves_rows(call) and all(size == 1 or not stride for size, stride in rest)


def _has_unit_strides(call: SimpleNamespace) -> bool:
    index = _index(call)
    walked = [stride for size, stride in zip(index.shape[1:], index.strides[1:]) if size > 1]
    return _moves_rows(call) and 1 in walked and set(walked) <= {0, 1}


def _first_entries(call: SimpleNamespace) -> Tensor:
    index = _index(call)
    return index.as_strided(index.shape, (1,) + (0,) * (index.ndim - 1))


def _by_first_entries(call: SimpleNamespace) -> Any:
    if "indices" in vars(call):
        return modelled(call, indices=_first_entries(call))
    return _with_narrow_rows(call, index=_first_entries(call))


def _first_cells(call: SimpleNamespace) -> Tensor:
    """Once the index is cast, it is dense, and its first cells are no longer one for each row."""
    dense = new(call.index.values, dtypes.int64)
    return dense.as_strided(dense.shape, _first_entries(call).strides)


def _by_first_cells(call: SimpleNamespace) -> Any:
    return modelled(call, index=_first_cells(call))


def _over_src(call: SimpleNamespace, block: Array) -> Array:
    """From the index's shape to that of src, which may be larger."""
    return np.pad(block, [(0, n - used) for n, used in zip(call.src.shape, block.shape)])


def _gathers(call: SimpleNamespace) -> bool:
    return call.as_written.model.op in ("gather", "take_along_dim")


def _slots(call: SimpleNamespace) -> Array:
    if "source" in vars(call):
        return slices_of(call.input, call.dim, call.index, call.source)[0]
    return slots_of(call.input, call.dim, call.index)


def _sent(call: SimpleNamespace) -> Array:
    if "source" in vars(call):
        return np.ravel(call.source.values)
    return np.ravel(np.atleast_1d(call.src.values)[tuple(map(slice, call.index.shape or (1,)))])


def _shares(
    call: SimpleNamespace, counted: Array, read: Array, seeded: Array
) -> tuple[Array, Array]:
    """The parts of a slot's gradient that torch gives to the input and to each value that is sent.

    The values are `counted` at some slots, `read` results and counts at some, and are `seeded` with
    the gradient at some. All three should be their own.
    """
    sent, result = _sent(call), modelled(call).values
    kept = (tally(call.input, _slots(call)) == 0) | getattr(call, "include_self", True)
    match getattr(call, "reduce", None):
        case "amax" | "amin":
            ties, is_tied = sent == result.take(read), call.input.values == result
            counts = folded(np.add, is_tied * 1.0, counted, ties)
            return np.where(kept, is_tied / counts, 0), ties / counts.take(seeded)
        case "mean":
            counts = np.maximum(tally(call.input, counted) + call.include_self, 1)
            return kept / counts, 1 / counts.take(read)
        case "prod":
            return kept * result / call.input.values, result.take(seeded) / sent
    return kept * 1.0, np.ones(len(sent))


def _backward_by(misread: Callable[[SimpleNamespace], Tensor]) -> list[Symptom]:
    """Of a scatter. Each of its three uses of the index is misread only on contiguous tensors."""

    def gradient(name: str, uses: tuple[bool, ...], call: SimpleNamespace) -> Tensor:
        right, wrong = _slots(call), slots_of(call.input, 0, misread(call))
        counted, read, seeded = (wrong if is_misread else right for is_misread in uses)
        own, others = _shares(call, counted, read, seeded)
        seed = call.seeds[0].values if call.seeds else np.ones(call.input.shape)
        sent = (seed.take(seeded) * others).reshape(call.index.shape)
        values = _over_src(call, sent) if name == "src" else seed * own
        return new(values, call.input.dtype, ulps(values, call.input.dtype, 16))

    def is_first_pass(call: SimpleNamespace) -> bool:
        return isinstance(getattr(call, "src", None), Tensor) and not call.twice

    return [
        only_if(is_first_pass, wrong_elements(f"{name}.grad", gives=partial(gradient, name, uses)))
        for name in ("input", "src")
        for uses in product([False, True], repeat=3)
    ]


def _with_narrow_rows(call: SimpleNamespace, **changed: Tensor) -> Tensor:
    """The input's memory is taken for rows as short as those of the index."""
    shape = (call.input.shape[0], *call.index.shape[1:])
    whole = new(call.input.values, call.input.dtype)
    rows = whole.as_strided(shape, dense_strides(shape))
    result: Tensor = modelled(call, input=rows, **changed)
    if _gathers(call):
        return result
    rows.write(result.values, result.slack)
    return whole


def _with_narrow_counts(call: SimpleNamespace) -> Tensor:
    """A src that is not contiguous is added up rightly, but the ones for its counts are not."""
    total, dtype = modelled(call, reduce="sum"), call.input.dtype
    rows = new(np.zeros((call.input.shape[0], *call.index.shape[1:])), dtype)
    counts = np.bincount(slots_of(rows, 0, call.index), minlength=total.numel())
    counts = np.maximum(counts.reshape(total.shape) + call.include_self, 1)
    means = total.values / counts
    return new(means, dtype, total.slack / counts + ulps(means, dtype, 1))


def _outgrows_its_count(call: SimpleNamespace) -> bool:
    counts = tally(call.input, _slots(call)) + call.include_self
    return bool(np.any(call.input.dtype.round(counts) != counts))


def _counted_in_dtype(call: SimpleNamespace) -> Tensor:
    dtype, slots = call.input.dtype, _slots(call)
    counts = dtype.round(tally(call.input, slots) + call.include_self).real
    start = np.where(call.include_self | (tally(call.input, slots) == 0), call.input.values, 0)
    return averaged(new(start, dtype), slots, _sent(call), np.where(counts, counts, 1))


def _times_one(call: SimpleNamespace) -> Tensor:
    values, dtype = call.input.values, call.input.dtype
    return new(values * (1 + 0j), dtype, ulps(values, dtype, 2))


def _shared_with_excluded_self(call: SimpleNamespace) -> Tensor:
    slots = _slots(call)
    own, others = held(_shares(call, slots, slots, slots))
    return added(new(own * call.input.values, call.input.dtype), slots, others * _sent(call))


def _at_conjugates(call: SimpleNamespace) -> Tensor:
    """The same derivative, taken at the conjugate of each factor."""
    input, src = (
        new(t.values - 2j * held(t.values.imag.copy()), t.dtype) for t in (call.input, call.src)
    )
    result: Tensor = modelled(call, input=input, src=src)
    return result


def _flattens_by_view(call: SimpleNamespace, _: Mismatch) -> bool:
    steps = (np.diff(tensor.positions.ravel()) for tensor in (call.input, call.indices))
    return call.dim is None and any(len(np.unique(each)) > 1 for each in steps)


DIVERGENCES = [
    Divergence(
        "gather-index-unit-strides",
        "Along dim 0, an index whose strides are all 1, such as a transposed column, is taken for "
        "an expanded one: gather and the scatters use only the first entry of each row, and check "
        "no other.",
        rules=[
            "gather.values",
            "scatter_add.values",
            "scatter_reduce.values",
            "take_along_dim.values",
            "gather.rejects-out-of-range",
            "scatter_add.rejects-out-of-range",
            "scatter_reduce.rejects-out-of-range",
            "take_along_dim.rejects-out-of-range",
            "take_along_dim.gradient",
            *_GRADIENTS,
        ],
        when=lambda call, _: _has_unit_strides(call),
        symptoms=[
            computes(_by_first_entries),
            differentiates(_by_first_entries),
            *_backward_by(_first_entries),
        ],
        reproducer="torch.gather(counting(2, 4), 0, tensor([[0], [1], [0], [1]]).t())",
        ordinary=True,
        releases="<2.7",
        devices=["cpu"],
        upstream="https://github.com/pytorch/pytorch/issues/129093",
    ),
    Divergence(
        "gather-expanded-int32-index",
        "Along dim 0, an expanded int32 index is still taken for expanded once it was cast to a "
        "dense int64 one. gather and the backward pass of a scatter take other rows, and the "
        "backward pass of gather raises.",
        rules=["gather.values", *_GRADIENTS],
        when=lambda call, _: _has_expanded_index(call) and _index(call).dtype is dtypes.int32,
        symptoms=[
            only_if(_gathers, computes(_by_first_cells)),
            only_if(_gathers, differentiates(_by_first_cells)),
            *_backward_by(_first_cells),
            raises("expected scalar type Long but found Int"),
        ],
        reproducer="""
            index = tensor([1, 0, 0, 0], dtype=torch.int32, shape=(2, 4), strides=(1, 0))
            torch.gather(counting(3, 4), 0, index)
        """,
        releases=">=2.8,<2.16",
        devices=["cpu"],
    ),
    Divergence(
        "scatter-reduce-mean-count-overflow",
        "scatter_reduce's mean counts in the values' own dtype, so it is wrong for a slot that "
        "gets over 127 values in int8, 255 in uint8 or 65504 in float16.",
        rules=["scatter_reduce.values", "scatter_reduce.gradient"],
        when=lambda call, _: call.reduce == "mean" and _outgrows_its_count(call),
        symptoms=[computes(_counted_in_dtype), differentiates(_counted_in_dtype)],
        reproducer="""
            index = tensor([0]).expand(300)
            src = tensor([0], dtype=torch.uint8).expand(300)
            tensor([100], dtype=torch.uint8).scatter_reduce(0, index, src, 'mean')
        """,
        ordinary=True,
    ),
    Divergence(
        "scatter-reduce-mean-divides-untouched",
        "A complex mean divides the slots that were sent nothing by 1+0j, which turns an infinity "
        "into NaN, loses the sign of a zero, and may round.",
        rules=["scatter_reduce.values"],
        when=lambda call, _: call.reduce == "mean" and call.input.dtype.is_complex,
        symptoms=[
            wrong_elements(
                gives=_times_one, where=lambda call: tally(call.input, _slots(call)) == 0
            )
        ],
        reproducer="tensor([1j, inf]).scatter_reduce(0, tensor([0]), tensor([1j]), 'mean')",
    ),
    Divergence(
        "scatter-reduce-amax-grad-excluded-self",
        "With include_self=False, an input that ties with the amax or amin, as a buffer of zeros "
        "does with activations after a relu, still takes a share of src's gradient.",
        rules=["scatter_reduce.gradient", "index_reduce.gradient"],
        when=lambda call, _: call.reduce in ("amax", "amin") and not call.include_self,
        symptoms=[differentiates(_shared_with_excluded_self)],
        reproducer="""
            src = tensor([5.0], requires_grad=True)
            y = tensor([5.0]).scatter_reduce(0, tensor([0]), src, 'amax', include_self=False)
            y.backward(tensor([1.0]))
        """,
        ordinary=True,
    ),
    Divergence(
        "take-along-dim-flattens-by-view",
        "Without a dim, take_along_dim refuses an input or indices that no view can flatten, such "
        "as a transposed matrix.",
        rules=["take_along_dim.accepts-valid"],
        when=_flattens_by_view,
        symptoms=[raises("view size is not compatible")],
        reproducer="torch.take_along_dim(counting(2, 2).t(), tensor([0]))",
        ordinary=True,
    ),
    Divergence(
        "take-along-dim-wraps-out-of-range",
        "With a dim, take_along_dim takes an index out of range modulo the size.",
        rules=["take_along_dim.rejects-out-of-range"],
        when=lambda call, _: call.dim is not None,
        symptoms=[UNCHECKED],
        reproducer="torch.take_along_dim(counting(3), tensor([9]), 0)",
        releases=">=2.10",
        upstream="https://github.com/pytorch/pytorch/issues/196106",
    ),
    Divergence(
        "scatter-reduce-complex-prod-grad",
        "In place, a complex prod is differentiated as a real one is, with no conjugate.",
        rules=["scatter_reduce.gradient"],
        when=lambda call, _: call.reduce == "prod" and call.input.dtype.is_complex,
        symptoms=[differentiates(_at_conjugates)],
        reproducer="""
            src = tensor([2j], requires_grad=True)
            tensor([1j]).scatter_reduce_(0, tensor([0]), src, 'prod').backward(tensor([1j]))
        """,
    ),
    Divergence(
        "scatter-expanded-index-covers-whole-rows",
        "Along dim 0, with an expanded index of 16 or more columns and a wider input, "
        "scatter_add, scatter_reduce and the backward pass of gather take the input's rows to be "
        "as short as the index's, and write to other elements.",
        rules=["scatter_add.values", "scatter_reduce.values", "gather.gradient"],
        when=lambda call, _: (
            _has_expanded_index(call) and call.input.shape[1:] != call.index.shape[1:]
        ),
        symptoms=[
            computes(_with_narrow_rows),
            differentiates(_with_narrow_rows),
            only_if(
                lambda call: getattr(call, "reduce", "") == "mean", computes(_with_narrow_counts)
            ),
        ],
        reproducer="""
            index = tensor([1]).unsqueeze(1).expand(1, 16)
            torch.scatter_add(counting(2, 17), 0, index, counting(1, 16))
        """,
        ordinary=True,
        devices=["cpu"],
    ),
    Divergence(
        "take-along-dim-empty-ignores-dtype",
        "Without a dim, take_along_dim takes indices of any dtype when there are none.",
        rules=["take_along_dim.rejects-index-dtype"],
        when=lambda call, _: not call.indices.numel(),
        symptoms=[
            computes(lambda call: modelled(call, indices=new(call.indices.values, dtypes.int64)))
        ],
        reproducer="torch.take_along_dim(counting(0), counting(0))",
    ),
]
