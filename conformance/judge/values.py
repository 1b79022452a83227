"""Compares values, each within its own slack, and names the first wrong element."""

from math import copysign, isnan

import numpy as np

from torchconform.judge.mismatch import Elements, Kind, Mismatch
from torchconform.reference.core.dtypes import Array, DType
from torchconform.reference.core.tensor import Tensor


def check_values(
    name: str, expected: Tensor, actual: Array, aspect: str = "values", kind: Kind = "wrong-value"
) -> None:
    values, dtype = expected.values, expected.dtype
    if values.tobytes() == actual.tobytes():
        return
    slack = expected.slack
    parts = {".real": np.real, ".imag": np.imag} if dtype.is_complex else {"": np.asarray}
    bounds = {part: _bounds(take(values), slack, dtype.real) for part, take in parts.items()}
    outside = {part: _outside(take(actual), *bounds[part], slack) for part, take in parts.items()}
    if dtype.is_float8:
        outside[""] &= actual != _saturated(values, dtype)
    wrong = np.logical_or.reduce(list(outside.values()))
    if not wrong.any():
        return
    index = tuple(map(int, np.argwhere(wrong)[0]))
    part = next(part for part in parts if outside[part][index])
    got = parts[part](actual)[index].item()
    low, high = (bound[index].item() for bound in bounds[part])
    element = f"{name}.tolist(){''.join(f'[{k}]' for k in index)}{part}"
    wanted, assertion = _expectation(element, low, high, exact=slack is None or not slack[index])
    if dtype.is_float8 and abs(values[index]) > abs(
        most := _saturated(values, dtype)[index].item()
    ):
        wanted, assertion = f"{wanted} or {most!r}", f"{assertion} or {element} == {most!r}"
    message = f"{subscripted(name, index)}{part} is {got!r}, should be {wanted}"
    if (count := int(wrong.sum())) > 1:
        message += f" ({count} of {wrong.size} elements are wrong)"
    elements = Elements(name, dtype.round(values), actual, wrong)
    raise Mismatch(aspect, kind, message, assertion, elements=elements)


def subscripted(name: str, index: tuple[int, ...]) -> str:
    return f"{name}[{', '.join(map(str, index))}]" if index else name


def _saturated(values: Array, dtype: DType) -> Array:
    """What overflows a float8 may become its largest number. NaN where nothing overflows."""
    overflows = (np.abs(values) > dtype.max) & ~(np.isinf(values) & dtype.holds(np.inf))
    return np.where(overflows, np.copysign(dtype.max, values), np.nan)


def _bounds(values: Array, slack: Array | None, dtype: DType) -> tuple[Array, Array]:
    if slack is None or not dtype.is_inexact:
        return values, values
    with np.errstate(all="ignore"):
        low, high = (np.where(slack > 0, values + sign * slack, values) for sign in (-1, 1))
    return dtype.round(low), dtype.round(high)


def _outside(actual: Array, low: Array, high: Array, slack: Array | None) -> Array:
    """An integer is exact unless it is unspecified. No NaN is told from another."""
    inside = (low <= actual) & (actual <= high)
    if actual.dtype.kind == "f":
        either_sign = False if slack is None else slack > 0
        inside &= either_sign | (np.signbit(actual) == np.signbit(low))
        inside |= np.isnan(actual) & np.isnan(low)
    return np.asarray(~inside if slack is None else ~(inside | np.isinf(slack)))


def _expectation(element: str, low: float, high: float, exact: bool) -> tuple[str, str]:
    if isnan(low):
        return "nan", f"math.isnan({element})"
    if low != high:
        return f"from {low!r} to {high!r}", f"{low!r} <= {element} <= {high!r}"
    if exact and isinstance(low, float) and low == 0:
        return repr(low), f"{element} == 0 and math.copysign(1, {element}) == {copysign(1, low)}"
    return repr(high), f"{element} == {high!r}"
