"""The known bugs that the calls of a program meet, with the old build at hand to ask."""

from dataclasses import dataclass

from torchconform.gate.replay.known import Meeting, known_bugs, with_regressions
from torchconform.gate.section import Comparison, merged
from torchconform.gate.workload import Workload
from torchconform.search.trial import attempt
from torchconform.spec.bench import Bench


@dataclass(frozen=True)
class KnownBugs:
    workload: Workload
    name: str = "known bugs"

    def measure(self, old: Bench) -> bytes:
        return b""

    def compare(self, measured: bytes, new: Bench, old: Bench | None) -> Comparison:
        assert old is not None

        def old_lacks(meeting: Meeting) -> bool:
            if meeting.failure is None:
                return not old.is_among(meeting.known.releases)
            return attempt(old, meeting.failure.case, old.patience).ruling.outcome == "passed"

        return known_bugs(new, self.workload.calls, old_lacks)


def add_to(found: Comparison, met: Comparison) -> None:
    """A regression that the program's runs did not show only could reach it."""
    regressions = {each.id for each in met.changes}
    found.changes = merged(with_regressions(found.changes, met.changes))
    for each in found.changes:
        if each.id in regressions and each.demands == "nothing":
            each.potential, each.demands = True, "REVIEW"
    found.known_bugs = met.known_bugs
    found.incomplete += met.incomplete
    found.not_tested += met.not_tested
