"""The vocabulary that strategies are written in. It weights what real bugs need."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import isnan, prod
from typing import Any, TypeVar

import numpy as np

from torchconform.reference.core import dtypes
from torchconform.reference.core.case import Input
from torchconform.reference.core.dtypes import DType, Number
from torchconform.reference.core.fills import Fill, special_values
from torchconform.reference.core.shapes import Shape, replaced
from torchconform.strategies.core import layouts
from torchconform.strategies.core.choices import Choices

T = TypeVar("T")

LARGE = 32_768  # torch splits the work between threads above this many elements
LOWEST, HIGHEST = -(2**63), 2**63 - 1  # of an integer argument
WRAPS_TO_ZERO = 2**62  # an index that does so in 32 bits, and as a count of bytes in 64

_EXTREMES = (HIGHEST, LOWEST, 2**62, 2**62 + 1, -HIGHEST)
_SMALL_SIZES = {2: 5, 1: 4, 3: 5, 4: 3, 5: 2, 7: 1}
_RANKS = (1.2, 4, 5, 4, 3, 1)
_VALUES = {
    "counting": 3, "small": 3, "uniform": 5, "constant": 0.7, "sparse": 1, "negative": 1,
    "positive": 1, "bits": 1.5, "near-ties": 1, "special": 2,
}  # fmt: skip
_MODERATE_VALUES = {"positive": 2, "eighths": 4, "small": 1.5, "uniform": 2}
_SCALARS: tuple[tuple[Number, ...], ...] = (
    (True, False),
    (2, 1, 0, -1, 3, -3, 7),
    (0.5, 1.0, 0.0, -1.5, 2.0, 0.1, -0.0),
    (1 + 2j, -0.5j, 2 + 0j),
)
_AWKWARD_SCALARS: tuple[Number, ...] = (
    300, -129, 70_000, 2**31, 2**53 + 1, -(2**63), 1e6, -1e6, 1e40, 1e-40, np.nan, np.inf, -np.inf,
)  # fmt: skip
#: None is a double. Through one, the last would be rounded to the wrong float32 too.
_HUGE_SCALARS = (2**53 + 1, -(2**53) - 1, 2**53 + 3, 2**62 + 1, HIGHEST, 2**60 + 2**36 + 1)


class Draw:
    """Makes the parts of one case. The first option of every decision is the simplest."""

    def __init__(self, choices: Choices) -> None:
        self._choices = choices
        self._broken = False
        self._tensors = 0
        self._has_long_dim = False
        self.dtype: DType = dtypes.float32  # of the tensors that name none
        #: Whether gradients will be checked, which needs moderate values and a valid call.
        self.smooth = False
        self.twice = False  # whether second derivatives will be
        #: If not 0, the case is a long sum of so many small integers, in narrow rows.
        self.terms = 0
        #: Whether int64 tensors and Python integers lie beyond 2**53, where a double rounds them.
        self.huge = False
        #: Whether the first argument will be written to.
        self.in_place = False
        self.spelling = ""

    # Decisions

    def integer(self, low: int, high: int) -> int:
        """From `low` to `high`, both included."""
        if self._choices.scope is not None:
            high = min(high, low + 2 * self._choices.scope + 1)
        return low + self._choices.index(max(high - low + 1, 1))

    def one_of(self, options: Sequence[T] | Mapping[T, float]) -> T:
        """One of these, equally or by weight."""
        if isinstance(options, Mapping):
            return list(options)[self._choices.weighted(tuple(options.values()))]
        return options[self._choices.index(len(options))]

    def chance(self, probability: float = 0.5) -> bool:
        return bool(self._choices.weighted((1 - probability, probability)))

    def varied(self, options: Sequence[T] | Mapping[T, float]) -> T:
        """Like `one_of`, for what doesn't bear on shapes: it is left out of enumerations."""
        if isinstance(options, Mapping):
            return list(options)[self._choices.varied(tuple(options.values()))]
        return options[self._choices.varied(len(options))]

    def sometimes(self, probability: float) -> bool:
        """Like `chance`, for what doesn't bear on shapes."""
        return bool(self._choices.varied((1 - probability, probability)))

    def breaks(self, probability: float = 0.05) -> bool:
        """Whether to break the precondition at hand. At most one is broken in a case."""
        if self._broken or self.smooth or self.terms:
            return False
        self._broken = self.chance(probability)
        return self._broken

    def keep_valid(self) -> None:
        """Break no precondition in this case."""
        self._broken = True

    def or_extreme(self, usual: Any, *extremes: Any) -> Any:
        """Rarely, an integer at which int64 arithmetic wraps, or else one of `extremes`.

        It counts as the case's broken precondition, so two never cancel to a size that is huge
        and could still be allocated.
        """
        if self._broken or self.smooth or not self.sometimes(0.03):
            return usual
        self._broken = True
        return self.varied(extremes or _EXTREMES)

    def or_any(self, values: T) -> T | None:
        """For `tensor`: mostly these values, which suit a parameter such as a weight."""
        return None if not self.smooth and self.sometimes(0.1) else values

    def optional(self, **arguments: Any) -> dict[str, Any]:
        """Some of these keyword arguments, so that the defaults are tried too."""
        return {name: value for name, value in arguments.items() if not self.sometimes(0.3)}

    def permutation(self, items: Sequence[T]) -> list[T]:
        left = list(items)
        return [left.pop(self._choices.index(len(left))) for _ in items]

    # Shapes

    def size(self, least: int = 0) -> int:
        """A small size for one dim."""
        if self._choices.scope is not None:
            return self.integer(least, max(least, self._choices.scope))
        return max(least, self.one_of({**_SMALL_SIZES, 0: 1.5}))

    def shape(
        self, min_rank: int = 0, max_rank: int = 5, *, least: int = 0, large: bool = True
    ) -> Shape:
        """A shape with sizes of `least` or more. Only one shape in a case gets a long dim."""
        if (scope := self._choices.scope) is not None:
            rank = self.integer(min_rank, max(min_rank, min(max_rank, scope)))
            return tuple(self.size(least) for _ in range(rank))
        rank = min_rank + self._choices.weighted((*_RANKS, 1, 1)[min_rank : max_rank + 1])
        shape = tuple(max(least, self.one_of(_SMALL_SIZES)) for _ in range(rank))
        if not rank:
            return shape
        if self.terms:
            return self._narrow(shape, least)
        kind = self.one_of(
            {"small": 50, "equal": 8, "empty": 9, "vector": 21, "tall": 6, "large": 6}
        )
        if kind == "equal":
            return (min(shape[0], max(least, 4)),) * rank
        if kind == "empty":
            return replaced(shape, self._choices.index(rank), least)
        if kind == "small" or self._has_long_dim:
            return shape
        self._has_long_dim = True
        dim = rank - 1 if self.chance() else self._choices.index(rank)
        shape = tuple(min(size, max(least, 2 if rank > 3 else 4)) for size in shape)
        if kind == "vector" or not large:
            return replaced(shape, dim, self.integer(16, 130))
        if kind == "tall" or self.smooth:
            return replaced(shape, dim, self.integer(257, 1100))
        return replaced(shape, dim, LARGE // prod(replaced(shape, dim)) + self.integer(1, 40))

    def slots(self, min_rank: int = 0, max_rank: int = 5) -> Shape:
        """The shape of a tensor that is indexed or repeated. In a long sum it is small."""
        if not self.terms:
            return self.shape(min_rank, max_rank)
        return self.varied([(2,), (2, 3), (1, 2), (3, 1), (2, 16)])

    def _narrow(self, shape: Shape, least: int) -> Shape:
        """The first has one dim as long as the sum."""
        shape = tuple(max(least, min(size, 2 if d < 2 else 1)) for d, size in enumerate(shape))
        if self._has_long_dim:
            return shape
        self._has_long_dim = True
        return replaced(shape, self.varied([0, *range(len(shape))]), self.terms)

    def dim(self, rank: int) -> int:
        """A dim of a tensor of this rank, from either end; now and then out of range."""
        rank = max(rank, 1)
        if self.breaks(0.04):
            outside = self.one_of([rank, -rank - 1])
            return self.varied(_EXTREMES) if self.sometimes(0.2) else outside
        dim = self._choices.index(rank)
        return dim - rank if self.chance(0.45) else dim

    def broadcastable(self, shape: Shape) -> Shape:
        """A shape that broadcasts to `shape`; now and then one that doesn't."""
        if shape and self.breaks():
            dim = self._choices.index(len(shape))
            return replaced(shape, dim, shape[dim] + 1)
        if self.terms in shape and self.terms:
            return replaced(shape, shape.index(self.terms), 1)
        if not self.chance(0.45):
            return shape
        kept = shape[self.integer(0, len(shape)) :]
        return tuple(1 if self.chance(0.35) else size for size in kept)

    # Dtypes and values

    def main_dtype(self, among: Sequence[DType]) -> DType:
        """Set `dtype`, to another one in each variant of a structure."""
        self.dtype = among[self._choices.rotated(len(among))]
        return self.dtype

    def other_dtype(self, probability: float = 0.25, among: Sequence[DType] = dtypes.ALL) -> DType:
        """Mostly the case's own dtype; with this probability, any."""
        return self.varied(among) if self.sometimes(probability) else self.dtype

    def scalar(self, dtype: DType | None = None, *, awkward: float = 0.15) -> Any:
        """A number of the dtype's category. An awkward one is special, unfit, or NumPy's."""
        dtype = dtype or self.dtype
        if self.huge and awkward and dtype is dtypes.int64 and self.sometimes(0.8):
            return self.varied(_HUGE_SCALARS)
        if self.smooth or not self.sometimes(awkward):
            return self.varied(_SCALARS[dtype.category])
        kind = self.varied({"special": 2, "unfit": 2, "numpy": 1})
        if kind == "numpy":
            value = self.varied(_SCALARS[dtype.category])
            return (dtype.numpy if dtype.is_in_numpy else dtype.wide).type(dtype.round(value))
        return self.varied(special_values(dtype) if kind == "special" else _AWKWARD_SCALARS)

    def tensor(
        self,
        shape: Shape,
        dtype: DType | None = None,
        *,
        values: Fill | Sequence[str] | None = None,
        writable: bool = False,
    ) -> Input:
        """A tensor in any layout; if `writable`, one whose elements don't share memory.

        `values` is a fill, or the patterns to choose from. Without it, special values are put in.
        """
        dtype = dtype or self.dtype
        if self.in_place and not self._tensors and not self.sometimes(0.1):
            writable = True
        self._tensors += 1
        offered = layouts.DISJOINT if writable else layouts.ANY
        # Few shapes can be channels-last, so those that can be often are.
        layout = self.varied({**offered, layouts.channels_last: 8} if len(shape) > 3 else offered)
        pick = self._choices.noise(3000)
        strides = layout(shape, pick)
        margin = (0, 0, 0, 1, 3)[pick % 5]
        size = layouts.span(shape, strides) + 2 * margin
        if self.huge and dtype is dtypes.int64 and values is None and self.sometimes(0.5):
            values = Fill("between", pick, 2**53 - 1, 2**53 + 5)
        tensor = Input(dtype, tuple(shape), strides, margin, size, self._fill(values, pick, dtype))
        if dtype.is_complex and self.sometimes(0.25):
            tensor = replace(tensor, conj=True)
        elif dtype in (dtypes.float32, dtypes.float64) and values is None and self.sometimes(0.06):
            tensor = replace(tensor, neg=True)  # as `z.conj().imag` gives
        if (
            values is None
            and not (self.smooth or self.terms)
            and tensor.numel()
            and self.sometimes(0.3)
        ):
            return self.placing(tensor, special_values(dtype))
        return tensor

    def matrices(self, tensor: Input) -> Input:
        """The batch of matrices, now and then expanded along some or all of its batch dims."""
        if tensor.ndim < 3 or not self.sometimes(0.2):
            return tensor
        batch = [0 if self.sometimes(0.7) else stride for stride in tensor.strides[:-2]]
        return replace(tensor, strides=(*batch, *tensor.strides[-2:]))

    def indices(
        self, shape: Shape, low: int, high: int, dtype: DType = dtypes.int64, distinct: bool = False
    ) -> Input:
        """Integers from `low` up to `high`, excluded. Distinct ones are laid out contiguously."""
        if self.terms and not distinct:  # they meet in one slot
            low = max(low, high - 1)
        fill = Fill("distinct" if distinct else "between", self._choices.noise(3000), low, high)
        if distinct:
            return Input(dtype, shape, layouts.contiguous(shape, 0), 0, prod(shape), fill)
        return self.tensor(shape, dtype, values=fill)

    def mask(self, shape: Shape) -> Input:
        return self.tensor(
            shape, dtypes.bool_, values=("counting", "uniform", "sparse", "constant")
        )

    def with_values(self, values: Any, dtype: DType) -> Input:
        """These very values, in any layout whose elements don't share memory."""
        array = dtype.round(values)
        tensor = self.tensor(array.shape, dtype, values=("counting",), writable=True)
        return replace(tensor, contents=tensor.tensor().write(array).storage.cells)

    def tracking(self, tensor: Input, probability: float = 0.2) -> Input:
        """The tensor, now and then requiring grad."""
        wanted = self.sometimes(probability)
        return replace(tensor, requires_grad=wanted and tensor.dtype.is_inexact)

    def placing(self, tensor: Input, options: Sequence[Number]) -> Input:
        """The tensor with some of `options` put in it: first, last or anywhere."""
        assert isinstance(tensor.contents, Fill)
        placed = []
        for _ in range(self.varied({1: 3, 2: 2, 3: 1})):
            flat = self.varied([0, -1, self._choices.noise(50_000)]) % tensor.numel()
            position = tensor.offset
            for size, stride in zip(tensor.shape[::-1], tensor.strides[::-1]):
                flat, index = divmod(flat, size)
                position += index * stride
            value = self.varied(options)
            # Arithmetic on x86 makes NaNs with the sign bit, which rank lowest by their bits.
            is_nan = isinstance(value, float) and isnan(value)
            placed.append((position, -value if is_nan and self.sometimes(0.5) else value))
        return replace(tensor, contents=replace(tensor.contents, placed=tuple(placed)))

    def _fill(self, values: Fill | Sequence[str] | None, seed: int, dtype: DType) -> Fill:
        if isinstance(values, Fill):
            return values
        if self.terms and dtype.is_inexact:
            return Fill("between", seed, *self.varied({(1, 2): 2, (1, 3): 1, (1, 4): 1}))
        pattern = self.varied(values or (_MODERATE_VALUES if self.smooth else _VALUES))
        # Each tensor counts from its own start, so that a shrunk case still tells them apart.
        start = 10 * (self._tensors - 1) + 1
        return Fill(pattern, start if pattern == "counting" else seed + start)
