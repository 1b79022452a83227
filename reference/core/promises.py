"""Promises over several results of one call, such as that Q times R gives the input back."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from torchconform.reference.core.dtypes import Array
from torchconform.reference.core.source import literal
from torchconform.reference.core.tensor import Breach, Tensor


def together(check: Callable[..., Breach | None], *results: Tensor) -> tuple[Tensor, ...]:
    """The results, under one promise. `check` is given the values that torch gave for each.

    It is asked once all of them are within their own slack, and a breach counts against the last.
    """
    given: dict[int, Array] = {}

    def promise(place: int, values: Array) -> Breach | None:
        given[place] = values
        is_complete = place + 1 == len(given) == len(results)
        return check(*(given[k] for k in range(len(results)))) if is_complete else None

    for place, result in enumerate(results):
        result.promise = partial(promise, place)
    return results


class Identity(NamedTuple):
    formula: str  # a torch expression in the results' names
    actual: Array  # its value
    expected: ArrayLike
    tolerance: ArrayLike  # inf where nothing is promised


def satisfying(
    identities: Callable[..., Iterable[Identity]], **results: Tensor
) -> tuple[Tensor, ...]:
    """The results, which keep these identities. A reproducer works one out in double precision."""

    @np.errstate(all="ignore")
    def check(*values: Array) -> Breach | None:
        for formula, *arrays in identities(*values):
            actual, expected, tolerance = np.broadcast_arrays(*arrays)
            wrong = ~(np.abs(actual - expected) <= tolerance) & ~np.isinf(tolerance)
            if wrong.any():
                at = tuple(map(int, np.argwhere(wrong)[0]))
                element, names = f"({formula}){list(at)}", ", ".join(results)
                wanted, most = literal(expected[at].item()), tolerance[at].item()
                return Breach(
                    f"with {names} = {{all}}, {element} is {actual[at].item()!r}, "
                    f"should be {wanted} ± {most:.2g}",
                    f"(lambda {names}: abs({element}.item() - {wanted}) <= {most!r})"
                    "(*(each.cpu().cdouble() for each in {all}))",
                )
        return None

    return together(check, *results.values())
