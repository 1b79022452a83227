"""Promises over several results of one call, such as that Q times R gives the input back."""

from collections.abc import Callable
from functools import partial

from torchconform.reference.core.dtypes import Array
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
