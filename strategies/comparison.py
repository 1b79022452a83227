"""Cases for comparisons."""

from typing import Any

import numpy as np

from torchconform.reference.core import dtypes
from torchconform.reference.core.case import Input, Step, call, step
from torchconform.reference.core.fills import special_values
from torchconform.strategies.core.draw import Draw
from torchconform.strategies.core.operands import operands

#: Values whose neighbours are lost in a narrower dtype, such as int64's beyond 2**53 in a double.
_FINE = ("near-ties", "bits", "special")


def equality(draw: Draw) -> Step:
    return _comparison(draw, dtypes.ALL)


def order(draw: Draw) -> Step:
    if draw.breaks(0.02):
        draw.dtype = draw.varied(dtypes.COMPLEX)
    return _comparison(draw, dtypes.REAL)


def isnan(draw: Draw) -> Step:
    tensor = draw.tensor(draw.shape(), values=("special",) if draw.sometimes(0.3) else None)
    if tensor.dtype.is_inexact and tensor.numel() and draw.sometimes(0.5):
        tensor = draw.placing(tensor, [np.nan, complex(1, np.nan), -np.nan, np.inf])
    return call(draw.tracking(tensor, 0.08))


def finiteness(draw: Draw) -> Step:
    """For `isinf` and `isfinite`. A modulus may overflow though both parts are finite."""
    tensor = draw.tensor(draw.shape(), values=("special",) if draw.sometimes(0.3) else None)
    if tensor.dtype.is_inexact and tensor.numel() and draw.sometimes(0.5):
        parts = (np.inf, -np.inf, np.nan, tensor.dtype.max, 1.0)
        tensor = draw.placing(tensor, [complex(a, b) for a in parts for b in parts])
    return call(draw.tracking(tensor, 0.08))


def equal(draw: Draw) -> Step:
    tensor = draw.tensor(draw.shape())
    relation = draw.varied({"copy": 4, "one differs": 6, "view": 2, "reshaped": 2})
    if relation == "view":
        return call(tensor, _alias(draw, tensor))
    dtype = draw.other_dtype(0.2)
    values = dtype.round(tensor.values).copy()
    if relation == "reshaped":
        values = draw.varied([values[None], values.ravel(), values.T, np.stack([values] * 2)])
    elif relation == "one differs" and values.size:
        at = draw.varied([0, -1, values.size // 2, values.size * 7 // 8])
        options = [_neighbour(draw, values.flat[at].item()), draw.varied(special_values(dtype))]
        values.flat[at] = dtype.round(draw.varied(options))
    return call(*draw.varied([list, reversed])([tensor, draw.with_values(values, dtype)]))


def _comparison(draw: Draw, among: tuple[dtypes.DType, ...]) -> Step:
    patterns = draw.varied({None: 4, _FINE: 3, ("small",): 1})
    if patterns is _FINE and draw.dtype.is_integer and draw.sometimes(0.5):
        draw.dtype = dtypes.int64
    reflects = draw.spelling.startswith("operator.")
    input, other = operands(
        draw, scalars=0.35, scalar_first=reflects, close=10, among=among, values=(patterns,) * 2
    )
    if not isinstance(input, Input):
        return call(input, other)
    if not isinstance(other, Input) and input.numel() and draw.sometimes(0.4):
        other = _neighbour(draw, input.values.flat[draw.varied([0, -1])].item())
    if other is not input:
        input = draw.tracking(input, 0.08)
        if isinstance(other, Input):  # an operand that is only read may require grad, in place too
            other = draw.tracking(other, 0.4 if draw.in_place else 0.08)
    return call(input, other=other) if draw.sometimes(0.1) else call(input, other)


def _neighbour(draw: Draw, number: Any) -> Any:
    """The number, or one beside it in its own dtype or a wider one."""
    if isinstance(number, bool):
        return draw.varied([number, not number])
    if isinstance(number, int):
        return int(dtypes.int64.round(number) + np.array(draw.varied([1, -1, 0])))
    return number * (1 + draw.varied([1, -1, 0]) * draw.varied([draw.dtype.eps, 2.0**-40]))


def _alias(draw: Draw, tensor: Input) -> Input | Step:
    """The same memory, which need not hold the same elements."""
    if draw.sometimes(0.3):
        return tensor
    return draw.varied([step("Tensor.detach", tensor), step("Tensor.transpose", tensor, 0, -1)])


def extreme(draw: Draw) -> Step:
    maybe_complex(draw)
    patterns = ("special",) if not draw.smooth and draw.sometimes(0.15) else None
    input, other = operands(draw, scalars=0, close=4, among=dtypes.REAL, values=(None, patterns))
    return call(input, other=other) if draw.sometimes(0.1) else call(input, other)


def maybe_complex(draw: Draw) -> None:
    if draw.breaks(0.02):
        draw.dtype = draw.varied(dtypes.COMPLEX)
