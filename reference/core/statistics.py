"""Whether a sample fits a distribution, by Bernstein's bound on the share that an event gets.

A comparison raises a false alarm with probability 2 * exp(-50), and a sample gets under 1,000. So
a billion samples together raise one with probability under 1e-9.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from torchconform.reference.core.dtypes import Array
from torchconform.reference.core.tensor import Breach, Tensor

SURPRISE = 50.0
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
        return (self._misshapen(sample) or self._dependent(sample)) if len(sample) > 1 else None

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
        return self._breach(what, event, share[k], low[k], high[k])

    def _dependent(self, sample: Array) -> Breach | None:
        half, cut = len(sample) // 2, float(self.cuts[len(self.cuts) // 2])
        least, most = self.cdf(np.array([cut - self.blur, cut + self.blur])) ** 2
        low, high = _bounds(least, most, half)
        lower = sample[: 2 * half] < cut
        for apart, shape, dim in ((1, (half, 2), 1), (half, (2, half), 0)):
            if not low <= (share := lower.reshape(shape).all(dim).mean()) <= high:
                what = f"the share of pairs, {apart} apart in {self.code}, both below {cut:.6g}"
                event = f"({self._sample_code}[:{2 * half}] < {cut!r}).reshape{shape}.all({dim})"
                return self._breach(what, event, share, float(low), float(high))
        return None

    def _breach(self, what: str, event: str, share: float, low: float, high: float) -> Breach:
        return Breach(
            f"{what} is {share:.4f}, should be from {max(low, 0):.4f} to {min(high, 1):.4f}",
            f"{float(low)!r} <= ({event}).double().mean().item() <= {float(high)!r}",
            self.others,
        )


def _bounds(least: Array, most: Array, count: int) -> tuple[Array, Array]:
    """On the share of `count` trials that an event gets, given bounds on its probability."""
    widest = np.clip(0.5, least, most)
    linear = SURPRISE / (3 * count)
    margin = linear + np.sqrt(linear**2 + 6 * linear * widest * (1 - widest))
    return least - margin, most + margin
