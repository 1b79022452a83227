"""How large the differences are that were put down to rounding."""

import numpy as np

from torchconform.gate.modelled.records import written_by
from torchconform.judge.observation import Observation, observe
from torchconform.reference.core.accuracy import finite_size
from torchconform.reference.core.case import Case
from torchconform.reports.results import Rounding
from torchconform.spec.bench import Bench
from torchconform.worker import rounding

_MOST_MEASURED = 200


def measure_rounding(op: str, cases: list[Case], old: Bench | None, new: Bench) -> Rounding:
    """Its size needs the old build itself: a baseline has only digests."""
    if old is None or old.compiles:
        return Rounding(op=op, cases=len(cases))
    apart, noise = 0.0, 0.0
    for case in cases[:_MOST_MEASURED]:
        first, again, after = (observe(b.worker, case, b.patience) for b in (old, old, new))
        apart = max(apart, _ulps_apart(first, after))
        noise = max(noise, _ulps_apart(first, again))
    return Rounding(op=op, cases=len(cases), ulps=round(apart, 1), noise=round(noise, 1))


def _ulps_apart(one: Observation, other: Observation) -> float:
    """The largest distance between the floats that two runs of a case wrote."""
    firsts, seconds = written_by(one.snapshots), written_by(other.snapshots)
    largest = 0.0
    for name, first in firsts.items():
        if first.dtype.is_inexact and name in seconds and seconds[name].shape == first.shape:
            a, b = first.values, seconds[name].values
            unit = rounding.ulp(first.dtype.eps, finite_size(a).max(initial=first.dtype.tiny))
            with np.errstate(all="ignore"):
                largest = max(largest, float(finite_size(a - b).max(initial=0) / unit))
    return largest
