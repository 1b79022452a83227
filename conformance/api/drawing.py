"""What the public strategies share: decisions that Hypothesis shrinks, and checked arguments."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, TypeVar

from hypothesis import strategies as st
from hypothesis.errors import InvalidArgument

from torchconform.custom.arguments import dtype_named
from torchconform.reference.core import dtypes
from torchconform.reference.core.case import Input
from torchconform.reference.core.dtypes import DType
from torchconform.reference.core.fills import Fill, special_values
from torchconform.reference.core.shapes import Shape
from torchconform.strategies.core.choices import Choices, Weights
from torchconform.strategies.core.draw import Draw

T = TypeVar("T")

ORDINARY = ("counting", "small", "uniform", "constant", "sparse", "negative", "positive")
_SLOTS = 60  # that the options of a decision share, by weight


class Asked(Choices):
    """Each decision is a draw of its own, so that Hypothesis can shrink it alone."""

    def __init__(self, draw: st.DrawFn) -> None:
        self._draw = draw

    def varied(self, weights: Weights | int) -> int:
        return self._draw(_options(weights))

    def index(self, count: int) -> int:
        return self.varied(count)

    def weighted(self, weights: Weights) -> int:
        return self.varied(weights)

    rotated = noise = index


@cache
def _options(weights: Weights | int) -> st.SearchStrategy[int]:
    if isinstance(weights, int):
        return st.integers(0, weights - 1)
    possible = [option for option, weight in enumerate(weights) if weight]
    repeats = (k for k in possible for _ in range(round(_SLOTS * weights[k] / sum(weights)) - 1))
    return st.sampled_from([*possible, *repeats])


class ValidDraw(Draw):
    """Breaks no precondition on purpose."""

    def breaks(self, probability: float = 0.05) -> bool:
        return False

    def or_extreme(self, usual: Any, *extremes: Any) -> Any:
        return usual

    def tensor(
        self,
        shape: Shape,
        dtype: DType | None = None,
        *,
        values: Fill | Sequence[str] | None = None,
        writable: bool = False,
    ) -> Input:
        """Made for Hypothesis's shrinker, to which fewer draws are simpler.

        So float32 takes no more of them than another dtype. Special values are always placed, since
        those of a pattern would be lost with a smaller shape.
        """
        patterns = values or (*ORDINARY, "bits", "near-ties")
        tensor = super().tensor(shape, dtype, values=patterns, writable=writable)
        if values is not None:
            return tensor
        if self.sometimes(0.06) and tensor.dtype in (dtypes.float32, dtypes.float64):
            tensor = replace(tensor, neg=True)
        if self.sometimes(0.5) and tensor.numel():
            return self.placing(tensor, special_values(tensor.dtype))
        return tensor


def one_or_several(name: str, given: Any, check: Callable[[Any], T]) -> st.SearchStrategy[T]:
    """For an argument that is a value, a collection of them or a strategy."""
    if isinstance(given, st.SearchStrategy):
        return given.map(check)
    return st.sampled_from(listed(name, given, check))


def listed(name: str, given: Any, check: Callable[[Any], T]) -> list[T]:
    if isinstance(given, set | frozenset):
        given = sorted(given, key=str)
    several = given if isinstance(given, list | tuple | range) else [given]
    if not several:
        raise InvalidArgument(f"{name}={given!r} is empty")
    return [check(each) for each in several]


def checked_dtype(dtype: object) -> DType:
    try:
        return dtype_named(dtype, "dtype")
    except ValueError as error:
        raise InvalidArgument(str(error)) from None


def checked_device(device: Any) -> str:
    """It starts torch and the device too, which would otherwise make the first example slow."""
    import torch

    try:
        return str(torch.empty(0, device=torch.device(device)).device)
    except (AssertionError, ImportError, RuntimeError, TypeError) as error:
        reason = str(error).partition("\n")[0]
        raise InvalidArgument(f"device={device!r} cannot be used: {reason}") from None
