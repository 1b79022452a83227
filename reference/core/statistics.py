"""Whether a sample fits its law, by Bernstein's bound on the share that an event gets.

A comparison raises a false alarm with probability 2 * exp(-50), and a sample gets under 1,000. So
a billion samples together raise one with probability under 1e-9.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate
from operator import mul

import numpy as np
from numpy.typing import ArrayLike

from torchconform.reference.core.dtypes import Array
from torchconform.reference.core.tensor import Breach, Tensor

SURPRISE = 50.0
_MANY = 2000  # values; the moments of fewer show nothing that their shares do not
_TAILS = np.array([0.001, 0.004, 0.015])
#: The quantiles at which a distribution is cut. Every interval between two cuts is an event.
LEVELS = np.sort(np.concatenate([np.arange(1, 32) / 32, _TAILS, 1 - _TAILS]))


@dataclass(frozen=True)
class Distribution:
    """Of independent values, once they are standardised."""

    cdf: Callable[[Array], Array]
    cuts: Array
    blur: float = 0.0  # how far rounding may move a standardised value
    standardise: Callable[[Array], Array] = lambda values: values
    code: str = "{}"  # `standardise` as a torch expression
    others: tuple[Tensor, ...] = ()  # that `code` names

    def misfit(self, values: Array) -> Breach | None:
        sample = self._sample(values)
        if len(sample) < 2:
            return None
        return self._misshapen(sample) or self._dependent(sample) or self._off_moments(sample)

    def recurs_by_chance(self, values: Array) -> bool:
        """Whether a second sample might well have these very values."""
        sample, reach = self._sample(values), self.blur or 0.5
        chances = self.cdf(sample + reach) - self.cdf(sample - reach)
        return bool(np.log(np.maximum(chances, 1e-6)).sum() > -SURPRISE)

    def _sample(self, values: Array) -> Array:
        return np.ravel(self.standardise(values)).astype(np.float64)

    @property
    def _sample_code(self) -> str:
        return f"{self.code}.flatten().double()"

    def _misshapen(self, sample: Array) -> Breach | None:
        cuts = np.concatenate([[-np.inf], self.cuts, [np.inf]])
        below = np.searchsorted(np.sort(sample), cuts) / len(sample)
        least, most = self.cdf(cuts - self.blur), self.cdf(cuts + self.blur)
        a, b = np.triu_indices(len(cuts), 1)
        low, high = _bounds(least[b] - most[a], most[b] - least[a], len(sample))
        share = below[b] - below[a]
        excess = np.maximum(low - share, share - high)
        if excess[k := excess.argmax()] <= 0:
            return None
        start, end, z = float(cuts[a[k]]), float(cuts[b[k]]), self._sample_code
        what = f"the share of {self.code} from {start:.6g} up to {end:.6g}"
        event = f"({z} >= {start!r}) & ({z} < {end!r})"
        return _breach(what, event, share[k], low[k], high[k], self.others)

    def _dependent(self, sample: Array) -> Breach | None:
        half, cut = len(sample) // 2, float(self.cuts[len(self.cuts) // 2])
        least, most = self.cdf(np.array([cut - self.blur, cut + self.blur])) ** 2
        low, high = _bounds(least, most, half)
        lower = sample[: 2 * half] < cut
        for apart, shape, dim in ((1, (half, 2), 1), (half, (2, half), 0)):
            if not low <= (share := lower.reshape(shape).all(dim).mean()) <= high:
                what = f"the share of pairs, {apart} apart in {self.code}, both below {cut:.6g}"
                event = f"({self._sample_code}[:{2 * half}] < {cut!r}).reshape{shape}.all({dim})"
                return _breach(what, event, share, float(low), float(high), self.others)
        return None

    def _off_moments(self, sample: Array) -> Breach | None:
        """The first two, of values that are clamped to the outermost cuts and scaled to [-1, 1]."""
        start, end = float(self.cuts[0]), float(self.cuts[-1])
        if len(sample) < _MANY or not start < end:
            return None
        centre, radius, grid = (start + end) / 2, (end - start) / 2, np.linspace(-1, 1, 4097)
        scaled, points = np.clip((sample - centre) / radius, -1, 1), centre + radius * grid
        below = self.cdf(points[:-1] - self.blur), self.cdf(points[1:] + self.blur)

        def moment(power: int) -> tuple[float, float]:
            """Its least and its most, by parts."""
            terms = np.diff(grid**power) * below
            return 1 - terms.max(0).sum(), 1 - terms.min(0).sum()

        for power in (1, 2):
            least, most = moment(power)
            variance = moment(2 * power)[1] - np.clip(0, least, most) ** 2
            margin = float(_margin(variance, len(sample), 2 / power))
            low, high, found = least - margin, most + margin, (scaled**power).mean()
            if not low <= found <= high:
                code = f"(({self._sample_code} - {centre!r}) / {radius!r}).clamp(-1, 1) ** {power}"
                return _breach(f"the mean of {code}", code, found, low, high, self.others)
        return None


@dataclass(frozen=True)
class Trials:
    """Independent events, each with a chance of its own, from `least` to `most`."""

    happened: Callable[[Array], ArrayLike]
    code: str  # `happened` as a torch expression
    least: ArrayLike
    most: ArrayLike
    others: tuple[Tensor, ...] = ()  # that `code` names

    def misfit(self, values: Array) -> Breach | None:
        """Of all, of some stretches, and of pairs that are a row, a matrix and so on apart."""
        happened = np.asarray(self.happened(values))
        if (count := happened.size) < SURPRISE:
            return None
        rows = [row.ravel() for row in (happened, *self._chances(happened))]
        half, flat = count // 2, f"({self.code}).flatten()"
        stretches = (0, count, 1), (0, half, 1), (half, count, 1), (-count // 16, count, 1)
        events = {
            f"{flat}[{a}:{b}:{step}]": [row[a:b:step] for row in rows]
            for a, b, step in (*stretches, (0, count, 2), (1, count, 2))
        }
        for apart in sorted({1, half, *accumulate(happened.shape[:0:-1], mul)}):
            if used := count - count % (2 * apart):
                pairs = [row[:used].reshape(-1, 2, apart) for row in rows]
                code = f"{flat}[:{used}].reshape(-1, 2, {apart}).all(1)"
                events[code] = [pair[:, 0] * pair[:, 1] for pair in pairs]
        for code, (found, least, most) in events.items():
            low, high = map(float, _bounds(least.mean(), most.mean(), found.size))
            if not low <= (share := np.count_nonzero(found) / found.size) <= high:
                return _breach(f"the share of {code}", code, share, low, high, self.others)
        return None

    def recurs_by_chance(self, values: Array) -> bool:
        happened = np.asarray(self.happened(values))
        least, most = self._chances(happened)
        return bool(np.log(np.where(happened, most, 1 - least).clip(1e-6)).sum() > -SURPRISE)

    def _chances(self, happened: Array) -> list[Array]:
        return [np.broadcast_to(np.clip(x, 0, 1), happened.shape) for x in (self.least, self.most)]


Law = Distribution | Trials


def _breach(
    what: str, code: str, found: float, low: float, high: float, others: tuple[Tensor, ...]
) -> Breach:
    return Breach(
        f"{what} is {found:.4f}, should be from {low:.4f} to {high:.4f}",
        f"{float(low)!r} <= ({code}).double().mean().item() <= {float(high)!r}",
        others,
    )


def _bounds(least: Array, most: Array, count: int) -> tuple[Array, Array]:
    """On the share of `count` trials that an event gets, given bounds on its probability."""
    widest = np.clip(0.5, least, most)
    margin = _margin(widest * (1 - widest), count)
    return np.maximum(least - margin, 0), np.minimum(most + margin, 1)


def _margin(variance: Array, count: int, width: float = 1.0) -> Array:
    """Of the mean of `count` values that lie in an interval of this width."""
    linear = SURPRISE * width / (3 * count)
    return np.asarray(linear + np.sqrt(linear**2 + 2 * SURPRISE * variance / count))
