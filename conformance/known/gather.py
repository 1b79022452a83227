"""Known divergences in reading and writing along one dim by an index tensor."""

from types import SimpleNamespace

import numpy as np

from torchconform.divergence import Divergence, numpy_scalars
from torchconform.reference.core import dtypes

# The backward pass of each of gather and scatter_add is the other, and scatter's is a gather.
_GRADIENTS = "gather.gradient scatter.gradient scatter_add.gradient"


def _moves_rows(call: SimpleNamespace) -> bool:
    """Whether the call is one that the CPU's kernels for whole rows may take."""
    ranked = call.index.ndim > 1 and call.dim in (0, -call.index.ndim)
    return bool(ranked and call.input.dtype.is_floating_point and call.index.strides[0] == 1)


def _has_expanded_int32_index(call: SimpleNamespace) -> bool:
    index = call.index
    spread = all(
        size == 1 or not stride for size, stride in zip(index.shape[1:], index.strides[1:])
    )
    return _moves_rows(call) and index.dtype is dtypes.int32 and spread


def _has_unit_strides(call: SimpleNamespace) -> bool:
    index = call.index
    walked = [stride for size, stride in zip(index.shape[1:], index.strides[1:]) if size > 1]
    return _moves_rows(call) and 1 in walked and set(walked) <= {0, 1}


DIVERGENCES = [
    Divergence(
        "gather-index-unit-strides",
        "Along dim 0, an index whose strides are all 1 is taken for an expanded one, so only the "
        "first entry of each row is used.",
        rules=f"gather.values scatter_add.values {_GRADIENTS}",
        kinds="wrong-value wrong-grad",
        when=lambda call, _: _has_unit_strides(call),
        reproducer="torch.gather(counting(2, 4), 0, tensor([[0, 1, 0, 1]], strides=(1, 1)))",
        releases="<2.7",
        devices="cpu",
        upstream="https://github.com/pytorch/pytorch/issues/129093",
    ),
    Divergence(
        "gather-expanded-int32-index",
        "Along dim 0, gather reads an expanded int32 index as if it were int64.",
        rules="gather.values scatter.gradient scatter_add.gradient",
        kinds="wrong-value wrong-grad refuses-valid",
        when=lambda call, _: _has_expanded_int32_index(call),
        reproducer="""
            index = tensor([1, 0, 0, 0], dtype=torch.int32, shape=(2, 4), strides=(1, 0))
            torch.gather(counting(3, 4), 0, index)
        """,
        releases=">=2.9,<2.16",
        devices="cpu",
    ),
    Divergence(
        "gather-backward-expanded-int32-index",
        "The backward pass of gather along dim 0 refuses an expanded int32 index that the forward "
        "pass took.",
        rules="gather.gradient",
        kinds="refuses-valid",
        when=lambda call, _: _has_expanded_int32_index(call),
        reproducer="""
            index = tensor([0, 0], dtype=torch.int32, shape=(1, 16), strides=(1, 0))
            torch.gather(counting(2, 16, requires_grad=True), 0, index).backward(counting(1, 16))
        """,
        releases=">=2.9,<2.16",
        devices="cpu",
    ),
    Divergence(
        "scatter-numpy-complex64-value",
        "scatter drops the imaginary part of a value that is a NumPy complex64 scalar.",
        rules="scatter.values",
        kinds="wrong-value",
        when=lambda call, _: any(value.imag for value in numpy_scalars(call, np.complex64)),
        reproducer="torch.scatter(tensor([0j]), 0, tensor([0]), np.complex64(2j))",
    ),
]
