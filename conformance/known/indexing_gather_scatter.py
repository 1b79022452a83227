"""Known divergences in reading and writing along one dim by an index tensor."""

from types import SimpleNamespace

import numpy as np

from torchconform.judge.mismatch import Mismatch
from torchconform.reference.core import dtypes
from torchconform.reference.core.dtypes import Array
from torchconform.reference.core.slots import tally
from torchconform.reference.core.tensor import Tensor
from torchconform.reference.indexing_gather_scatter import scatter_reduce, slots_of
from torchconform.spec.divergence import Divergence

# The backward pass of each of gather and scatter_add is the other, and scatter's is a gather.
_GRADIENTS = [
    "gather.gradient",
    "scatter.gradient",
    "scatter_add.gradient",
    "scatter_reduce.gradient",
    "take_along_dim.gradient",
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


def _has_expanded_int32_index(call: SimpleNamespace) -> bool:
    return _has_expanded_index(call) and _index(call).dtype is dtypes.int32


def _has_unit_strides(call: SimpleNamespace) -> bool:
    index = _index(call)
    walked = [stride for size, stride in zip(index.shape[1:], index.strides[1:]) if size > 1]
    return _moves_rows(call) and 1 in walked and set(walked) <= {0, 1}


def _is_expanded_over_a_part(call: SimpleNamespace, _: Mismatch) -> bool:
    """Whether a row of the index names one slot, but is shorter than a row of the other tensors."""
    others = [call.input, *([call.src] if isinstance(getattr(call, "src", 0), Tensor) else [])]
    return _has_expanded_index(call) and any(t.shape[1:] != _index(call).shape[1:] for t in others)


def _arrivals(call: SimpleNamespace) -> Array:
    return tally(call.input, slots_of(call.input, call.dim, call.index))


def _confined_to(suspect: Array, mismatch: Mismatch) -> bool:
    """Whether there is a suspect element, and no other is known to be wrong."""
    return bool(suspect[mismatch.elements.wrong].all() if mismatch.elements else suspect.any())


def _outgrows_its_count(call: SimpleNamespace, mismatch: Mismatch) -> bool:
    dtype = call.input.dtype
    most = 2 / dtype.eps if dtype.is_inexact else dtype.max
    overflows = np.asarray(_arrivals(call) + call.include_self > most)
    return call.reduce == "mean" and _confined_to(overflows, mismatch)


def _divides_the_untouched(call: SimpleNamespace, mismatch: Mismatch) -> bool:
    suspect = np.asarray(_arrivals(call) == 0)
    return call.reduce == "mean" and call.input.dtype.is_complex and _confined_to(suspect, mismatch)


def _ties_with_excluded_self(call: SimpleNamespace, _: Mismatch) -> bool:
    if call.include_self or call.reduce not in ("amax", "amin") or not call.src.requires_grad:
        return False
    arguments = (call.input, call.dim, call.index, call.src, call.reduce)
    ties = scatter_reduce(*arguments, include_self=False).values == call.input.values
    return bool(np.any(ties & (_arrivals(call) > 0)))


DIVERGENCES = [
    Divergence(
        "gather-index-unit-strides",
        "Along dim 0, an index whose strides are all 1 is taken for an expanded one, so only the "
        "first entry of each row is used, or checked for its range.",
        rules=[
            "gather.values",
            "scatter_add.values",
            "scatter_reduce.values",
            "take_along_dim.values",
            "gather.rejects-out-of-range",
            "scatter_add.rejects-out-of-range",
            "scatter_reduce.rejects-out-of-range",
            "take_along_dim.rejects-out-of-range",
            *_GRADIENTS,
        ],
        kinds=["wrong-value", "wrong-grad", "accepts-invalid"],
        when=lambda call, _: _has_unit_strides(call),
        reproducer="torch.gather(counting(2, 4), 0, tensor([[0, 1, 0, 1]], strides=(1, 1)))",
        releases="<2.7",
        devices=["cpu"],
        upstream="https://github.com/pytorch/pytorch/issues/129093",
    ),
    Divergence(
        "gather-expanded-int32-index",
        "Along dim 0, gather reads an expanded int32 index as if it were int64.",
        rules=[
            "gather.values",
            "scatter.gradient",
            "scatter_add.gradient",
            "scatter_reduce.gradient",
            "gather.gradient",
        ],
        kinds=["wrong-value", "wrong-grad", "refuses-valid"],
        when=lambda call, mismatch: (
            _has_expanded_int32_index(call)
            and (mismatch.op, mismatch.kind) != ("gather", "refuses-valid")
        ),
        reproducer="""
            index = tensor([1, 0, 0, 0], dtype=torch.int32, shape=(2, 4), strides=(1, 0))
            torch.gather(counting(3, 4), 0, index)
        """,
        releases=">=2.8,<2.16",
        devices=["cpu"],
    ),
    Divergence(
        "gather-backward-expanded-int32-index",
        "The backward pass of gather along dim 0 refuses an expanded int32 index that the forward "
        "pass took.",
        rules=["gather.gradient"],
        kinds=["refuses-valid"],
        when=lambda call, _: _has_expanded_int32_index(call),
        reproducer="""
            index = tensor([0, 0], dtype=torch.int32, shape=(1, 16), strides=(1, 0))
            torch.gather(counting(2, 16, requires_grad=True), 0, index).backward(counting(1, 16))
        """,
        releases=">=2.8,<2.16",
        devices=["cpu"],
    ),
    Divergence(
        "scatter-reduce-mean-count-overflow",
        "A mean counts its values in their own dtype, where the count wraps or stops growing.",
        rules=["scatter_reduce.values", "scatter_reduce.gradient"],
        kinds=["wrong-value", "wrong-grad"],
        when=_outgrows_its_count,
        reproducer="""
            index = tensor([0], shape=(200,), strides=(0,))
            src = tensor([0], dtype=torch.int8, shape=(200,), strides=(0,))
            tensor([100], dtype=torch.int8).scatter_reduce(0, index, src, 'mean')
        """,
    ),
    Divergence(
        "scatter-reduce-mean-divides-untouched",
        "A complex mean divides the slots that were sent nothing by 1+0j, which turns an infinity "
        "into NaN, loses the sign of a zero, and may round.",
        rules=["scatter_reduce.values"],
        kinds=["wrong-value"],
        when=_divides_the_untouched,
        reproducer="tensor([1j, inf]).scatter_reduce(0, tensor([0]), tensor([1j]), 'mean')",
    ),
    Divergence(
        "scatter-reduce-amax-grad-excluded-self",
        "Without include_self, an input that ties with the amax or amin still takes a share of "
        "src's gradient.",
        rules=["scatter_reduce.gradient"],
        kinds=["wrong-grad"],
        when=_ties_with_excluded_self,
        reproducer="""
            src = tensor([5.0], requires_grad=True)
            y = tensor([5.0]).scatter_reduce(0, tensor([0]), src, 'amax', include_self=False)
            y.backward(tensor([1.0]))
        """,
    ),
    Divergence(
        "take-along-dim-flattens-by-view",
        "Without a dim, take_along_dim refuses an input or indices that no view can flatten.",
        rules=["take_along_dim.accepts-valid"],
        kinds=["refuses-valid"],
        when=lambda call, mismatch: call.dim is None and "view size" in mismatch.message,
        reproducer="torch.take_along_dim(counting(2, 2, strides=(1, 2)), tensor([0]))",
    ),
    Divergence(
        "take-along-dim-wraps-out-of-range",
        "With a dim, take_along_dim takes an index out of range modulo the size.",
        rules=["take_along_dim.rejects-out-of-range"],
        kinds=["accepts-invalid"],
        when=lambda call, _: call.dim is not None,
        reproducer="torch.take_along_dim(counting(3), tensor([9]), 0)",
        releases=">=2.10",
        upstream="https://github.com/pytorch/pytorch/issues/196106",
    ),
    Divergence(
        "scatter-reduce-complex-prod-grad",
        "In place, a complex prod is differentiated as a real one is, with no conjugate.",
        rules=["scatter_reduce.gradient"],
        kinds=["wrong-grad"],
        when=lambda call, _: call.reduce == "prod" and call.input.dtype.is_complex,
        reproducer="""
            src = tensor([2j], requires_grad=True)
            tensor([1j]).scatter_reduce_(0, tensor([0]), src, 'prod').backward(tensor([1j]))
        """,
    ),
    Divergence(
        "scatter-expanded-index-covers-whole-rows",
        "Along dim 0, an expanded index that is narrower than the input still moves whole rows, so "
        "elements that it does not name are changed.",
        rules=["scatter_add.values", "scatter_reduce.values", "gather.values", *_GRADIENTS],
        kinds=["wrong-value", "wrong-grad"],
        when=_is_expanded_over_a_part,
        reproducer="""
            index = tensor([1], shape=(1, 256), strides=(1, 0))
            torch.scatter_add(counting(2, 257), 0, index, counting(1, 256, offset=1).clone())
        """,
        devices=["cpu"],
    ),
    Divergence(
        "take-along-dim-empty-ignores-dtype",
        "Without a dim, take_along_dim takes indices of any dtype when there are none.",
        rules=["take_along_dim.rejects-index-dtype"],
        kinds=["accepts-invalid"],
        when=lambda call, _: not call.indices.numel(),
        reproducer="torch.take_along_dim(counting(0), counting(0))",
    ),
]
