"""The gate's section on seeded random streams: does one seed still give the same numbers?"""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from torchconform.base.text import counted, first_few
from torchconform.gate.draws import DRAWS
from torchconform.gate.probing import Failure, attempt, pack, unpack
from torchconform.gate.section import Comparison, change
from torchconform.reports.results import Change, ChangeKind, Rounding
from torchconform.scripts.setup import Setup
from torchconform.scripts.writer import about_change, script
from torchconform.spec.bench import Bench
from torchconform.worker import rounding

_SHOWN = 6
_TERMS = 4  # times the mean size: about the largest radius that normal draws are made from
# The seed is fixed, so that a change has one id whatever the gate's own seed.
_SOURCE = """\
torch.manual_seed(0)
drawn = {call}.flatten()
after = torch.randint(1000, (3,), device=device).tolist()  # where the generator has got to
"""
_CHECK = """
old = {old}
found = drawn[{start}:{stop}].tolist()
print(found, after)
assert (len(drawn), after) == ({size}, {after})
assert all(abs(a - b) <= {allowed} * max(abs(b), {scale}) for a, b in zip(found, old))
"""


class Stream(msgspec.Struct, tag=True):
    cells: bytes
    epsilon: float  # 0 for integers
    after: list[int]

    @property
    def values(self) -> NDArray[Any]:
        return np.frombuffer(self.cells, "f8" if self.epsilon else "i8")

    @property
    def scale(self) -> float:
        """The size that a draw near zero rounds at: it is a difference of larger numbers.

        The largest draw cannot stand for the others, since a tail may be heavy.
        """
        if not self.epsilon:
            return 0
        mean = float(np.abs(self.values).mean())
        return max(mean, rounding.ulp(self.epsilon, 0, _TERMS * mean) / self.epsilon)

    @property
    def allowed_ulps(self) -> float:
        return rounding.strict(self.epsilon)

    def ulps_from(self, new: "Stream") -> NDArray[Any]:
        if (len(self.cells), self.epsilon) != (len(new.cells), new.epsilon):
            return np.array([np.inf])
        if not self.epsilon:
            return np.where(self.values == new.values, 0, np.inf)
        with np.errstate(all="ignore"):
            unit = self.epsilon * np.maximum(np.abs(self.values), self.scale)
            ulps = np.nan_to_num(np.abs(self.values - new.values) / unit, nan=np.inf)
        return np.where(self.values == new.values, 0, ulps)


Drawn = Stream | Failure


@dataclass
class _StreamDifference:
    call: str
    old: Drawn
    new: Drawn
    start: int = 0  # the first element that differs

    @property
    def kind(self) -> ChangeKind:
        if isinstance(self.new, Failure):
            return "regression"
        return "fix" if isinstance(self.old, Failure) else "random"

    def shown(self, side: Drawn, digits: int = 6) -> str:
        if isinstance(side, Failure):
            return side.text
        values = side.values[self.start : self.start + _SHOWN].tolist()
        cells = ", ".join(f"{value:.{digits}g}" if side.epsilon else str(value) for value in values)
        place = f" from element {self.start}" if self.start else ""
        return f"[{cells}]{place}, and the next integers drawn are {side.after}"


class RandomStreams:
    name = "random streams"

    def measure(self, old: Bench) -> bytes:
        streams = {call: _repeated(old, call) for calls in DRAWS.values() for call in calls}
        return pack(streams)

    def compare(self, measured: bytes, new: Bench, old: Bench | None) -> Comparison:
        streams, found = unpack(measured, dict[str, Drawn]), Comparison()
        unmet = []
        for op, calls in DRAWS.items():
            unmet += [call for call in calls if call not in streams]
            pairs = {call: (streams[call], _draw(new, call)) for call in calls if call in streams}
            unmet += _compare(op, pairs, new.setup, found)
        if unmet:
            found.not_tested.append(
                f"{counted(len(unmet), 'random stream')} that the old build did not give: "
                + first_few(unmet, 1)
            )
        if not found.streams:
            found.incomplete.append("no random stream could be compared")
        return found


def _draw(bench: Bench, call: str) -> Drawn:
    source = script([], _SOURCE.format(call=call), bench.setup)
    return attempt(bench, "streams.draw", Stream, source=source)


def _repeated(bench: Bench, call: str) -> Drawn:
    if isinstance(first := _draw(bench, call), Failure):
        return first
    second = _draw(bench, call)
    return second if isinstance(second, Failure) or second == first else _UNSTEADY


_UNSTEADY = Failure("the same seed gives other numbers each time")


def _compare(
    op: str, pairs: dict[str, tuple[Drawn, Drawn]], setup: Setup, found: Comparison
) -> list[str]:
    """Add an operation's streams to `found`. Gives the calls that could not be compared."""
    groups: dict[ChangeKind, list[_StreamDifference]] = defaultdict(list)
    unmet, rounded = [], []
    for call, (old, new) in pairs.items():
        difference = _StreamDifference(call, old, new)
        if isinstance(old, Stream) and isinstance(new, Stream):
            found.streams += 1
            ulps = old.ulps_from(new)
            if ulps.max() <= old.allowed_ulps and old.after == new.after:
                rounded += [float(ulps.max())] if ulps.any() else []
                continue
            difference.start = int(np.argmax(ulps > old.allowed_ulps))
        elif isinstance(old, Failure) and old.died:
            found.incomplete.append(f"the old build gave no stream for {call}: {old.text}")
            continue
        elif isinstance(new, Failure) and new.died:
            pass
        elif old == _UNSTEADY or (isinstance(old, Failure) and isinstance(new, Failure)):
            unmet.append(call)
            continue
        groups[difference.kind].append(difference)
    found.changes += [_change(op, group, len(pairs), setup) for group in groups.values()]
    if rounded:  # there is no noise: only streams that the old build repeats exactly get here
        found.rounding.append(Rounding(op=op, cases=len(rounded), ulps=max(rounded), noise=0.0))
    return unmet


def _change(op: str, group: list[_StreamDifference], total: int, setup: Setup) -> Change:
    first = group[0]
    what = {"random": "give other numbers", "regression": "now fail", "fix": "now work"}[first.kind]
    message = f"{len(group)} of {total} seeded draws {what}"
    body = _SOURCE.format(call=first.call)
    if isinstance(first.old, Stream):
        stop = first.start + _SHOWN
        body += _CHECK.format(
            old=first.old.values[first.start : stop].tolist(),
            start=first.start,
            stop=stop,
            size=len(first.old.values),
            after=first.old.after,
            allowed=first.old.allowed_ulps * first.old.epsilon,
            scale=first.old.scale,
        )
    else:
        body += f"print(drawn[:{_SHOWN}].tolist())\n"
    old, new = first.shown(first.old), first.shown(first.new)
    # The numbers are in the id, coarsely, so that a stream's next change is not accepted already.
    numbers = first.shown(first.new, digits=2) if first.kind == "random" else None
    return change(
        op,
        first.kind,
        ("stream", [each.call for each in group], numbers),
        message=message,
        call=f"torch.manual_seed(0)\n{first.call.replace('=device', f'={setup.device!r}')}",
        old=old,
        new=new,
        cases=len(group),
        script=script(about_change(f"{op}: {message}", old, new), body, setup),
    )
