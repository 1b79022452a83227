"""Known divergences in how torch reads NumPy scalars."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from torchconform.judge.mismatch import Mismatch
from torchconform.reference.core import dtypes
from torchconform.reference.core.case import leaves
from torchconform.reference.core.tensor import Tensor
from torchconform.spec.divergence import Divergence
from torchconform.spec.symptoms import as_if, computes, modelled, raises, wrong_state

_TAKE_NUMBERS = (
    *("add", "sub", "mul", "div", "floor_divide", "pow", "remainder", "fmod"),
    *("bitwise_and", "bitwise_or", "bitwise_xor", "clamp", "where", "eq", "ne"),
    *("addcmul", "addcdiv", "lerp", "full", "fill_", "fill_diagonal_"),
    *("masked_fill", "index_fill", "index_add", "scatter"),
)
_CONSTRUCTORS = ["tensor.accepts-valid", "as_tensor.accepts-valid", "asarray.accepts-valid"]
_HAS_NO_INDEX = raises("interpreted as an integer|converted to an index")


def _scalars(call: SimpleNamespace) -> list[Any]:
    """The model sees them as Python numbers."""
    given = leaves((call.as_written.args, call.as_written.kwargs), object)
    return [each for each in given if isinstance(each, np.generic)]


def _as_float(value: Any) -> Any:
    return float(value.real) if isinstance(value, np.bool_ | np.complex64) else value


def _has_misread_number(call: SimpleNamespace, _: Mismatch) -> bool:
    is_data = call.as_written.model.numpy_scalars
    return not is_data and any(_as_float(each) is not each for each in _scalars(call))


def _fills_out_with_real_part(call: SimpleNamespace) -> Any:
    """`full` takes the dtype of its out=, which the model leaves open for a float."""
    if call.spelling != "torch.full":
        return modelled(call)
    return modelled(call, fill_value=call.fill_value.real, dtype=modelled(call).dtype)


def _item_kinds(call: SimpleNamespace) -> set[str]:
    """Of the NumPy scalars among the data, and of the arrays in a list."""
    arrays = [each.values for each in leaves(call.data, Tensor) if each is not call.data]
    return {each.dtype.kind for each in _scalars(call) + arrays}


def _has_item_without_index(call: SimpleNamespace, _: Mismatch) -> bool:
    kinds = _item_kinds(call)
    if call.dtype is dtypes.bool_:
        return "f" in kinds
    if call.dtype is not None:
        return bool(kinds & {"b", "f"}) and call.dtype.is_integer
    return "b" in kinds and not all(isinstance(item, bool) for item in leaves(call.data, object))


def _is_0_dim_array(data: Any) -> bool:
    return isinstance(data, Tensor) and data.place == "numpy" and data.ndim == 0


DIVERGENCES = [
    Divergence(
        "numpy-scalar-read-as-float",
        "A NumPy bool or complex64 scalar is taken for a float. So a bool promotes the result, and "
        "a complex number loses its imaginary part.",
        rules=[f"{op}.{aspect}" for op in _TAKE_NUMBERS for aspect in ("values", "accepts-valid")],
        when=_has_misread_number,
        symptoms=[
            as_if(_as_float),
            computes(_fills_out_with_real_part),
            raises("type Float can't be cast|but expected Float|alpha must not be a", seldom=True),
            raises("Boolean alpha only supported for Boolean results", seldom=True),
            raises("cast from torch.float32 to out|alpha .* cannot be safely cast", seldom=True),
        ],
        reproducer="tensor([1.0]).add(np.complex64(2j))",
        anywhere=True,
    ),
    Divergence(
        "tensor-from-numpy-bool-scalars",
        "NumPy bool scalars are refused as data under NumPy 2.3 or later.",
        rules=_CONSTRUCTORS,
        when=lambda call, _: "b" in _item_kinds(call),
        symptoms=[_HAS_NO_INDEX],
        reproducer="torch.tensor([np.bool_(False), np.bool_(True)])",
        releases=">=2.2,<2.9",
        upstream="https://github.com/pytorch/pytorch/issues/157973",
    ),
    Divergence(
        "numpy-item-read-as-index",
        "A list's NumPy scalars and arrays are read as indexes. So a float is refused for a bool "
        "or integer tensor, and under NumPy 2.3 or later a bool for an integer one.",
        rules=_CONSTRUCTORS,
        when=_has_item_without_index,
        symptoms=[_HAS_NO_INDEX],
        reproducer="torch.tensor([np.float32(1.0)], dtype=torch.bool)",
    ),
    Divergence(
        "asarray-copies-0-dim-array",
        "A 0-dim ndarray is taken for a NumPy scalar: it is copied, even with copy=False.",
        rules=["asarray.shares-or-copies"],
        when=lambda call, _: _is_0_dim_array(call.data) and not call.copy,
        symptoms=[wrong_state("aliasing", "should share memory")],
        reproducer="torch.asarray(array(1.0))",
    ),
    Divergence(
        "asarray-numpy-scalar-copy-refuses-conversion",
        "With copy=True, a NumPy scalar or 0-dim ndarray is refused another dtype or device.",
        rules=["asarray.accepts-valid"],
        when=lambda call, _: (
            call.copy
            and (call.dtype or call.device)
            and (isinstance(call.as_written.args[0], np.generic) or _is_0_dim_array(call.data))
        ),
        symptoms=[raises("can't alias tensor")],
        reproducer="torch.asarray(np.float64(1.0), dtype=torch.float32, copy=True)",
    ),
]
