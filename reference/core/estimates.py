"""Results that torch may compute in several ways, all of them right."""

from collections.abc import Callable, Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from torchconform.reference.core import dtypes
from torchconform.reference.core.accuracy import EITHER_ZERO, accumulator, unspecified_where
from torchconform.reference.core.dtypes import Array, DType
from torchconform.reference.core.elementwise import Operand, broadcast, cast
from torchconform.reference.core.tensor import Tensor, new


class Estimate(NamedTuple):
    values: Array
    slack: Array | float | None = None  # as `new` takes it


def readings(values: Array, dtype: DType) -> list[Array]:
    """What an operand may have become: half precision may take it in float32, or through that."""
    found = [cast(values, dtype)]
    if accumulator(dtype) is not dtype:
        single = cast(values, dtypes.float32)
        for reading in (single, cast(single, dtype)):
            if not any(np.array_equal(reading, each, equal_nan=True) for each in found):
                found.append(reading)
    return found


def any_of(estimates: Sequence[Estimate], dtype: DType) -> Tensor:
    """The first estimate, with the slack to reach the others."""
    (values, slack), *others = estimates
    for other, own in others:
        agree = (other == values) | (np.isnan(other) & np.isnan(values))
        gap = np.abs(other - values) * (1 + dtypes.float64.eps) + EITHER_ZERO
        gap = np.where(agree, 0.0, unspecified_where(np.isnan(gap), gap))
        gap = gap + EITHER_ZERO * (np.signbit(other.real) != np.signbit(values.real))
        slack = np.maximum(0.0 if slack is None else slack, gap + (0.0 if own is None else own))
    return new(values, dtype, slack)


#: The results that are right for these operand values.
Formula = Callable[..., Iterator[Estimate]]


def computed(formula: Formula, dtype: DType, *operands: Operand) -> Tensor:
    """Whatever the formula gives, for any reading of the operands."""
    ways = list(product(*(readings(values, dtype) for values in broadcast(*operands))))
    estimates = [estimate for way in ways for estimate in formula(*way)]
    if len(ways) > 1:  # a float32 result may be rounded again, to half precision
        estimates += [Estimate(cast(values, dtypes.float32), slack) for values, slack in estimates]
    return any_of(estimates, dtype)
