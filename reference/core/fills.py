"""Recipes for a storage's contents.

They use their own generator and exact arithmetic alone, so that a recipe gives the same bytes
under every NumPy.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np

from torchconform.reference.core import dtypes
from torchconform.reference.core.dtypes import Array, DType, Number

HALF_PERIOD = 2039  # float16 counts exactly up to 2048
_NOISELESS = ("counting", "constant")  # patterns that only ask how much noise there is
_FIRST = 256  # cells, whose noise is kept
_MIXING = [
    (np.uint64(factor), np.uint64(shift))
    for factor, shift in (
        (0x9E3779B97F4A7C15, 30),
        (0xBF58476D1CE4E5B9, 27),
        (0x94D049BB133111EB, 31),
    )
]


@dataclass(frozen=True)
class Fill:
    """A named pattern, with single cells overridden."""

    pattern: str = "counting"
    seed: int = 0
    low: int = 0  # the range of the patterns "between" and "distinct", end excluded
    high: int = 0
    placed: tuple[tuple[int, Number], ...] = ()  # (position, value)

    def cells(self, count: int, dtype: DType) -> Array:
        pattern = PATTERNS[self.pattern]
        count *= 1 + dtype.is_complex
        noise = np.empty(count) if self.pattern in _NOISELESS else _noise(self.seed, count)
        values = pattern(self, noise, dtype.real)
        wraps = dtype is dtypes.bool_ and self.pattern in ("counting", "bits")
        cells = dtype.real.round(values & 1 if wraps else values).view(dtype.wide)
        for position, value in self.placed:
            cells[position] = dtype.round(value)
        return cells


def _noise(seed: int, count: int) -> Array:
    """Never write to it."""
    return _first_noise(seed)[:count] if count <= _FIRST else _split_mix(seed, count)


@lru_cache(maxsize=4096)
def _first_noise(seed: int) -> Array:
    return _split_mix(seed, _FIRST)


def _split_mix(seed: int, count: int) -> Array:
    state = np.arange((seed << 24) + 1, (seed << 24) + count + 1, dtype=np.uint64)
    for factor, shift in _MIXING:
        state *= factor
        state ^= state >> shift
    return state


def _between(noise: Array, low: int, high: int) -> Array:
    count = np.uint64(max(high - low, 1))
    return (noise - noise // count * count).view(np.int64) + low  # NumPy's % is far slower


def _unit(noise: Array) -> Array:
    return (noise >> np.uint64(11)).view(np.int64) * 2.0**-53


def _counting(fill: Fill, noise: Array, dtype: DType) -> Array:
    counted = np.arange(len(noise)) + fill.seed
    if dtype.is_float8:  # through its positive numbers
        return (counted % 120).astype(np.uint8).view(dtype.numpy).astype(np.float64)
    return counted % HALF_PERIOD if dtype is dtypes.float16 else counted


def _uniform(fill: Fill, noise: Array, dtype: DType) -> Array:
    if dtype.is_inexact:
        return _unit(noise) * 8 - 4
    return _between(noise, max(int(dtype.min), -100), min(int(dtype.max), 100) + 1)


def _bits(fill: Fill, noise: Array, dtype: DType) -> Array:
    """Every magnitude that the dtype has, equally often."""
    if not dtype.is_inexact:
        return noise.view(np.int64) >> _between(noise, 0, 8 if dtype is not dtypes.int64 else 64)
    lowest, highest = np.frexp([dtype.tiny * dtype.eps, dtype.max])[1]
    return np.ldexp(_unit(noise) * 1.98 - 0.99, _between(noise, int(lowest), int(highest) + 1))


def _near_ties(fill: Fill, noise: Array, dtype: DType) -> Array:
    """Halfway between two numbers of a narrower dtype, or just beside that."""
    digits = np.array([8, 11, 24])[_between(noise, 0, 3)]
    nudge = _between(noise >> np.uint64(8), -1, 2)
    odd = 2 * _between(noise >> np.uint64(16), 0, 64) + 1
    if dtype.is_inexact:
        return 1 + np.ldexp(odd.astype(float), -digits) + nudge * 4 * dtype.eps
    top = int(dtype.max).bit_length() - 1
    return ((odd << np.maximum(top - digits, 0)) + nudge).astype(dtype.wide) + (1 << top)


def _float8_ties(fill: Fill, noise: Array, dtype: DType) -> Array:
    """Numbers of five bits, or just beside them, from below a float8's range to above it."""
    nudge, digits = _between(noise, -1, 2), _between(noise >> np.uint64(8), 16, 32)
    if not dtype.is_inexact:
        return (digits << _between(noise >> np.uint64(16), 0, 28)) + nudge
    signed = (
        digits * (1 + nudge * dtype.eps) * (1 - _between(noise >> np.uint64(32), 0, 4) // 3 * 2)
    )
    return np.ldexp(signed, _between(noise >> np.uint64(16), -23, 13))


def _initial(fill: Fill, noise: Array, dtype: DType) -> Array:
    """Weights as a layer with `high` inputs starts with: below about one over the root of that."""
    return np.ldexp(_between(noise, -32, 33) / 32, -((max(fill.high, 1) - 1).bit_length() // 2))


def _special(fill: Fill, noise: Array, dtype: DType) -> Array:
    table = np.array(special_values(dtype), dtype.wide)
    return table[_between(noise, 0, len(table))]


@cache
def special_values(dtype: DType) -> tuple[Number, ...]:
    """The values of a dtype at which kernels go wrong."""
    if dtype.is_complex:
        parts = [float(np.real(part)) for part in special_values(dtype.real)]
        return tuple(z for p in parts for z in (complex(p, 0), complex(0, p), complex(p, 1)))
    if dtype.is_floating_point:
        edges = (dtype.max, dtype.min, dtype.tiny, dtype.tiny * dtype.eps, -dtype.tiny / 2)
        return (0.0, np.nan, np.inf, -np.inf, -0.0, 1.0, -1.0, 0.5, -2.5, -500.0, 500.0, *edges)
    beyond_double = (2**53, 2**53 + 1, -(2**53) - 1, 2**63, 2**63 + 1)
    candidates = (0, 1, -1, 2, dtype.min, dtype.max, dtype.min + 1, dtype.max - 1, *beyond_double)
    return tuple(dict.fromkeys(value for value in candidates if dtype.holds(value)))


Pattern = Callable[[Fill, Array, DType], Array]

PATTERNS: dict[str, Pattern] = {
    "counting": _counting,
    "uniform": _uniform,
    # Small integers: many ties and zeros, and sums that are exact in any order.
    "small": lambda fill, noise, dtype: _between(noise, -2 if dtype.min < 0 else 0, 3),
    "eighths": lambda fill, noise, dtype: _between(noise, -24 if dtype.min < 0 else 0, 25) / 8,
    "positive": lambda fill, noise, dtype: _between(noise, 4, 33) / (8 if dtype.is_inexact else 4),
    "negative": lambda fill, noise, dtype: -1 - _unit(noise) * 6,
    "constant": lambda fill, noise, dtype: np.full(len(noise), 1 + fill.seed % 3),
    "sparse": lambda fill, noise, dtype: _between(noise, 0, 8) // 7 * _between(noise, 1, 4),
    "bits": _bits,
    "near-ties": _near_ties,
    "float8-ties": _float8_ties,
    "special": _special,
    "initial": _initial,
    "between": lambda fill, noise, dtype: _between(noise, fill.low, fill.high),
    "distinct": lambda fill, noise, dtype: (
        fill.low
        + np.resize(np.argsort(_noise(fill.seed, max(fill.high - fill.low, 1))), len(noise))
    ),
}
