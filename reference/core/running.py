"""Running error analysis, for operations of many steps, such as an optimiser or a whole layer.

A formula that is written in `Rounded` gives its exact values, and how far a kernel may be from them
if it rounds after every step. The same steps, walked backwards, bound the error of its gradients.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from torchconform.reference.core.accuracy import EITHER_ZERO, UNSPECIFIED, accumulator, summed_to
from torchconform.reference.core.dtypes import Array, DType, float64
from torchconform.reference.core.outcomes import terms, under, unspecified_if
from torchconform.reference.core.shapes import Shape
from torchconform.reference.core.tensor import Tensor, new

#: From the sizes of the gradient that reaches a result, those that go on to one of its operands.
Pull = Callable[["Rounded"], "Rounded"]

_DIFFERENCES = 1e-8  # of a gradient's terms: differences of the float64 model see no finer


@dataclass(eq=False, slots=True)
class Rounded:
    """Real values. A NaN must be one in torch too. An infinity or an overflow leaves them open."""

    values: Array
    error: Array | None  # None in the float64 model that derivatives are taken of
    dtype: DType
    sources: Sequence[tuple["Rounded", Pull]] = ()  # those that a gradient goes on to
    leaf: Tensor | None = None  # that it was read from, if that requires grad
    order: int = field(default_factory=count().__next__)

    @property
    def shape(self) -> Shape:
        return self.values.shape

    @property
    def bound(self) -> Array:
        assert self.error is not None
        return self.error

    @property
    def tracked(self) -> bool:
        return bool(self.sources) or self.leaf is not None

    @property
    def size(self) -> "Rounded":
        """The absolute values, as a factor of a derivative."""
        return Rounded(np.abs(self.values), self.error, self.dtype)

    def step(
        self,
        values: Array,
        error: Callable[[], Array],
        *sources: tuple["Rounded", Pull],
        dtype: DType | None = None,
    ) -> "Rounded":
        """The result of one more step, which has this error before it is rounded to the dtype."""
        dtype = dtype or self.dtype
        if self.error is None:
            return Rounded(values, None, dtype)
        (unit, underflow), size = _rounding(dtype), np.abs(values)
        bound = error()
        reach = size + bound
        bound = reach * unit + underflow + bound
        if not reach.max(initial=0) < dtype.max:
            bound = np.where(reach < dtype.max, bound, UNSPECIFIED)
            values = np.where(np.isinf(values), 0.0, values)
        return Rounded(values, bound, dtype, [each for each in sources if each[0].tracked])

    def moved(
        self, move: Callable[[Array], Array], back: Callable[[Array], Array] | None = None
    ) -> "Rounded":
        """The same elements in other places. `back` returns a gradient to where they were."""
        error = None if self.error is None else move(self.error)
        sources = [(self, lambda flow: flow.moved(back))] if back and self.tracked else []
        return Rounded(move(self.values), error, self.dtype, sources)

    def __getitem__(self, index: Any) -> "Rounded":
        def back(part: Array) -> Array:
            whole = np.zeros(self.shape)
            whole[index] = part
            return whole

        return self.moved(lambda each: each[index], back)

    def reshape(self, *shape: int) -> "Rounded":
        return self.moved(lambda each: each.reshape(shape), lambda each: each.reshape(self.shape))

    def transpose(self, one: int = -1, other: int = -2) -> "Rounded":
        return self.moved(*[lambda each: each.swapaxes(one, other)] * 2)

    def to(self, dtype: DType) -> "Rounded":
        if dtype is self.dtype:
            return self
        source = (self, lambda flow: flow.to(self.dtype))
        return self.step(self.values, lambda: self.bound, source, dtype=dtype)

    def __neg__(self) -> "Rounded":
        sources = [(self, _unchanged)] if self.tracked else []
        return Rounded(-self.values, self.error, self.dtype, sources)

    def __add__(self, other: "Rounded | float") -> "Rounded":
        a, b = self._beside(other)
        pulls = (a, _unchanged), (b, _unchanged)
        return a.step(a.values + b.values, lambda: a.bound + b.bound, *pulls)

    def __sub__(self, other: "Rounded | float") -> "Rounded":
        return self + -other

    def __rsub__(self, other: float) -> "Rounded":
        return -self + other

    def __mul__(self, other: "Rounded | float") -> "Rounded":
        a, b = self._beside(other)
        return a.step(
            a.values * b.values,
            lambda: np.abs(a.values) * b.bound + a.bound * (np.abs(b.values) + b.bound),
            (a, lambda flow: flow * b.size),
            (b, lambda flow: flow * a.size),
        )

    __radd__, __rmul__ = __add__, __mul__

    def __truediv__(self, other: "Rounded | float") -> "Rounded":
        a, b = self._beside(other)
        quotient = a.values / np.where(b.values == 0, b.dtype.tiny, b.values)
        return a.step(
            quotient,
            lambda: (a.bound + np.abs(quotient) * b.bound) / np.maximum(abs(b.values) - b.bound, 0),
            (a, lambda flow: flow / b.size),
            (b, lambda flow: flow * (a.size / b.size) / b.size),
        )

    def __matmul__(self, other: "Rounded") -> "Rounded":
        a, b = self._beside(other)

        def error() -> Array:
            sizes, adding = np.abs(b.values), _adding(a.shape[-1], a.dtype)
            passed_on = np.abs(a.values) @ (b.bound + adding * sizes) + a.bound @ (sizes + b.bound)
            return np.asarray(passed_on + a.shape[-1] * accumulator(a.dtype).tiny)

        return a.step(
            a.values @ b.values,
            error,
            (a, lambda flow: flow @ b.size.transpose()),
            (b, lambda flow: a.size.transpose() @ flow),
        )

    def summed_to(self, shape: Shape) -> "Rounded":
        """The sum over the dims that this shape lacks, or has of size 1."""

        def error() -> Array:
            adding = _adding(self.values.size // max(total.size, 1), self.dtype)
            return summed_to(self.bound + adding * np.abs(self.values), shape)

        total = summed_to(self.values, shape)
        spread = (self, lambda flow: flow.moved(lambda each: np.broadcast_to(each, self.shape)))
        return self.step(total, error, spread)

    def _beside(self, other: "Rounded | float") -> tuple["Rounded", "Rounded"]:
        """Both in the coarser dtype. A number is rounded to that too."""
        if not isinstance(other, Rounded):
            return self, _number(other, self.dtype)
        dtype = self.dtype if self.dtype.eps >= other.dtype.eps else other.dtype
        return self.to(dtype), other.to(dtype)


def exact(values: ArrayLike, dtype: DType) -> Rounded:
    array = np.asarray(values, np.float64)
    if not terms().rounding:
        return Rounded(array, None, dtype)
    infinite = np.isinf(array)
    return Rounded(np.where(infinite, 0.0, array), np.where(infinite, UNSPECIFIED, 0.0), dtype)


def read(tensor: Tensor, values: Array | None = None) -> Rounded:
    """The tensor as an operand; with `values`, those in the place of its own."""
    operand = exact(tensor.values if values is None else values, tensor.dtype)
    operand.leaf = tensor if tensor.requires_grad and terms().rounding else None
    return operand


def slack_of(result: Rounded) -> Array | None:
    if result.error is None:
        return None
    return np.where(np.isnan(result.values), 0.0, result.error + EITHER_ZERO)


def returned(*results: Rounded) -> tuple[Tensor, ...]:
    """All the results of a call, as tensors. Its operands' gradients get their slack."""
    if any(result.tracked for result in results):
        every = all(result.tracked for result in results)
        unspecified_if(not every, "whether a result joins the graph by what others depend on")
        _allow_in_gradients(results)
    return tuple(new(result.values, result.dtype, slack_of(result)) for result in results)


@lru_cache(maxsize=1024)
def _number(value: float, dtype: DType) -> Rounded:
    unit, underflow = _rounding(dtype)
    if not abs(value) < dtype.max:
        return Rounded(np.zeros(()), np.array(UNSPECIFIED), dtype)
    error = 0.0 if value in (0, 1, -1) else abs(value) * unit + underflow
    return Rounded(np.array(float(value)), np.array(error), dtype)


def _unchanged(flow: Rounded) -> Rounded:
    return flow


@cache
def _rounding(dtype: DType) -> tuple[float, float]:
    """The relative and the absolute error of one step.

    Beside the result's own rounding there is one in the accumulator, so that a kernel may group
    its terms otherwise, and one for the model. The accumulator's subnormals may be flushed.
    """
    inner = accumulator(dtype)
    return (dtype.eps + inner.eps + float64.eps) / 2, dtype.tiny * dtype.eps + inner.tiny


def _adding(terms_count: int, dtype: DType) -> float:
    """The error of a sum in any order, relative to the sizes of its terms."""
    inner = dtype if terms().sums_in_half else accumulator(dtype)
    return terms_count * (inner.eps + float64.eps) / 2


def _allow_in_gradients(results: Sequence[Rounded]) -> None:
    steps, waiting = set(results), list(results)
    while waiting:
        found = {source for source, _ in waiting.pop().sources} - steps
        steps |= found
        waiting += found
    backwards, now = sorted(steps, key=lambda each: -each.order), terms()

    @lru_cache(maxsize=1)
    def flows(seeds: bytes) -> dict[Rounded, Rounded]:
        with under(now), np.errstate(all="ignore"):
            return _flows(backwards, _seeded(results, np.frombuffer(seeds)))

    def allow(operand: Rounded, leaf: Tensor) -> None:
        def slack(seeds: Array) -> Array:
            flow = flows(np.asarray(seeds, np.float64).tobytes())[operand]
            return np.asarray(np.fmin(flow.bound + _DIFFERENCES * flow.values, UNSPECIFIED))

        leaf.gradient_slack += (slack,)

    for operand in backwards:
        if operand.leaf:
            allow(operand, operand.leaf)


def _seeded(results: Sequence[Rounded], sizes: Array) -> dict[Rounded, list[Rounded]]:
    """Where a pass starts from some of the results only, each gets its largest gradient."""
    ends = np.cumsum([result.values.size for result in results])
    if sizes.size != ends[-1]:
        sizes = np.full(ends[-1], sizes.max(initial=0))
    parts = zip(results, np.split(sizes, ends[:-1]))
    return {result: [exact(part.reshape(result.shape), result.dtype)] for result, part in parts}


def _flows(
    backwards: Sequence[Rounded], arriving: dict[Rounded, list[Rounded]]
) -> dict[Rounded, Rounded]:
    """A backward pass in which nothing cancels: the sizes of each gradient, and their error."""
    flows = {}
    for step in backwards:
        flow = flows[step] = _accumulated(arriving.pop(step))
        for source, pull in step.sources:
            part = pull(flow)
            part = part if part.shape == source.shape else part.summed_to(source.shape)
            arriving.setdefault(source, []).append(part)
    return flows


def _accumulated(parts: Sequence[Rounded]) -> Rounded:
    """Autograd adds them one by one, in their own dtype."""
    if len(parts) == 1:
        return parts[0]
    sizes, errors = np.array([p.values for p in parts]), np.array([p.bound for p in parts])
    roundings = np.maximum(np.count_nonzero(sizes, axis=0) - 1, 0)
    total, dtype = sizes.sum(0), parts[0].dtype
    return Rounded(total, errors.sum(0) + roundings * _rounding(dtype)[0] * total, dtype)
