"""Known divergences in looking values up among others."""

from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np

from torchconform.known.counting import has_both_half_zeros
from torchconform.reference.core.accuracy import accumulator
from torchconform.reference.core.dtypes import Array
from torchconform.reference.core.promotion import result_type
from torchconform.reference.core.tensor import Tensor, new
from torchconform.reference.searching import bisected, compared, in_order, values_of
from torchconform.spec.divergence import Divergence
from torchconform.spec.symptoms import computes, modelled, raises, wrong_elements

_OPERANDS = ("sorted_sequence", "boundaries", "input", "elements", "test_elements")


def _operands(call: SimpleNamespace) -> dict[str, Any]:
    return {name: value for name, value in vars(call).items() if name in _OPERANDS}


def _past_nan(call: SimpleNamespace) -> Tensor:
    stops = np.greater if call.right or call.side == "right" else np.greater_equal
    search = partial(bisected, lambda element, value: ~stops(element, value))
    lanes = in_order(call.sorted_sequence, call.sorter)
    return compared(search, lanes, call.input, modelled(call).dtype)


def _wrapped(call: SimpleNamespace) -> Any:
    operands = _operands(call)
    dtype = result_type(*operands.values())
    return modelled(call, **{name: new(values_of(x), dtype) for name, x in operands.items()})


def _merged(call: SimpleNamespace) -> Array:
    """The elements that are rounded to the same number as a different element is."""
    values = values_of(call.elements)
    distinct, places = np.unique(values, return_inverse=True)
    dtype = result_type(call.elements, call.test_elements)
    rounded = dtype.round(accumulator(dtype).round(distinct))
    _, groups, sizes = np.unique(rounded, return_inverse=True, return_counts=True)
    return np.reshape(sizes[groups][places] > 1, values.shape)


def _misplaced_by_unique(call: SimpleNamespace) -> Array:
    values = values_of(call.elements)
    splits = isinstance(call.elements, Tensor) and has_both_half_zeros(call.elements)
    return np.asarray(np.isnan(values) | (splits & (values == 0)))


DIVERGENCES = [
    Divergence(
        "searchsorted-goes-past-nan",
        "searchsorted goes on to the right at a NaN, which sort puts last, so a number can be "
        "placed after it.",
        rules=["searchsorted.values"],
        when=lambda call, _: np.isnan(call.sorted_sequence.values).any(),
        symptoms=[computes(_past_nan)],
        reproducer="torch.searchsorted(tensor([1.0, 3.0, nan]), tensor([4.0]))",
        upstream="https://github.com/pytorch/pytorch/issues/158738",
    ),
    Divergence(
        "searching-wraps-number",
        "A number or a 0-dim tensor that the other operand's integer dtype cannot hold wraps "
        "around, so that -1 is sorted after all of uint8, and 300 is found where 44 is.",
        rules=["searchsorted.values", "bucketize.values", "isin.values"],
        when=lambda call, _: result_type(*_operands(call).values()).is_integer,
        symptoms=[computes(_wrapped)],
        reproducer="torch.searchsorted(tensor([1, 2], dtype=torch.uint8), -1)",
    ),
    Divergence(
        "bucketize-number-refuses-out",
        "bucketize takes no out= if its input is a number.",
        rules=["bucketize.accepts-valid"],
        when=lambda call, _: call.out is not None and not isinstance(call.input, Tensor),
        symptoms=[raises(r"bucketize\(\)(: argument 'input'| received an invalid combination)")],
        reproducer="torch.bucketize(1.0, counting(2), out=tensor(0))",
    ),
    Divergence(
        "isin-promotion-merges-elements",
        "With many test elements of a float dtype, isin finds integers that are rounded to the "
        "same float as each other, though no test element is near.",
        rules=["isin.values"],
        when=lambda call, _: values_of(call.test_elements).size >= 10,
        symptoms=[wrong_elements(gives=lambda call: not call.invert, where=_merged)],
        reproducer="torch.isin(tensor([1, 2**24, 2**24 + 1, 500]), counting(100))",
        upstream="https://github.com/pytorch/pytorch/pull/195425",
    ),
    Divergence(
        "isin-flattens-by-view",
        "isin refuses a few test elements that no view can flatten, such as a transposed matrix.",
        rules=["isin.accepts-valid"],
        when=lambda call, _: (
            isinstance(call.test_elements, Tensor)
            and len(np.unique(np.diff(call.test_elements.positions.ravel()))) > 1
        ),
        symptoms=[raises("view size is not compatible")],
        reproducer="torch.isin(counting(3), counting(2, 2).t())",
        ordinary=True,
        devices=["cpu"],
    ),
    Divergence(
        "isin-finds-nan",
        "With many test elements, isin answers for a NaN as for one of the other elements, and "
        "finds a half-precision zero if the other zero is an element too.",
        rules=["isin.values"],
        when=lambda call, _: values_of(call.test_elements).size >= 10,
        symptoms=[wrong_elements(gives=lambda call: not call.invert, where=_misplaced_by_unique)],
        reproducer="torch.isin(tensor([1.0, nan, 2.0]), counting(100))",
        releases="<2.3",
        devices=["cpu"],
    ),
]
