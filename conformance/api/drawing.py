"""Draws valid inputs, by decisions that Hypothesis can shrink."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

from hypothesis import strategies as st

from torchconform.reference.core import dtypes
from torchconform.reference.core.case import Input
from torchconform.reference.core.dtypes import DType
from torchconform.reference.core.fills import Fill, special_values
from torchconform.reference.core.shapes import Shape
from torchconform.strategies.core.choices import Choices, Weights
from torchconform.strategies.core.draw import Draw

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
