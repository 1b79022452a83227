"""The runs of a program's gate, in their order, and what each adds to the evidence."""

from collections.abc import Callable
from pathlib import Path

from torchconform import recording
from torchconform.gate.program import costs, differences, environments, plain, reproducers
from torchconform.gate.program.environments import Environment
from torchconform.gate.program.events import Difference
from torchconform.gate.program.lockstep import Lockstep, Pair
from torchconform.gate.program.runs import Run, Runner
from torchconform.gate.program.sources import Use, uses_in
from torchconform.gate.section import Comparison, merged
from torchconform.progress import Stages
from torchconform.reports.results import Change, ProgramRun, Rounding, Side
from torchconform.reports.text import counted, first_few, one_line
from torchconform.workload import Workload

UNASKED_LIMIT = 3600.0  # seconds for a run of the old build
LEAST_PATIENCE = 60.0  # seconds beyond ten times old's, after which new counts as hung
_SHORT = 15.0  # seconds. The costs of a shorter run are measured three times, and not twice


class Gating:
    def __init__(self, runner: Runner, old: Environment, new: Environment, stages: Stages) -> None:
        self.runner, self.old, self.new, self.stages = runner, old, new, stages
        program = runner.program
        self.summary = ProgramRun(
            name=program.name,
            command=program.public_command,
            time_limit=program.time_limit,
            packages=environments.differences(old, new),
        )
        self.found = Comparison(program=self.summary)
        self.workload = Workload(program=program.name, torch="", calls=[])
        self.uses: list[Use] = []
        self._limit = program.time_limit or UNASKED_LIMIT
        self._pairs: list[tuple[Run, Run]] = []

    def run(self, ops_by_site: Callable[[Workload], dict[str, list[str]]]) -> None:
        old = self._plain("old", self._limit)
        self.summary.old = _side(old)
        if reason := plain.why_not_run(old):
            self.found.incomplete.append(reason)
            if not all(failure.test for failure in old.failures) or old.events.refused:
                return
        if old.status is None:
            self._note_cut()
        new = self._plain("new", self._limit if old.status is None else _patience(old))
        self.summary.new = _side(new)
        self.uses = uses_in(map(old.copy.joinpath, self._sources(old)), old.copy)
        self._compare(old, new)
        if old.left and old.status == new.status == 0:
            self._compare_on_old_files(old)
        if old.status is not None and old.status == new.status:
            self._compare_costs(old, new, ops_by_site(self.workload))
        self.found.changes = merged(self.found.changes)

    def _plain(self, side: str, limit: float, after: Run | None = None, why: str = "") -> Run:
        build, other = (self.old, self.new) if side == "old" else (self.new, self.old)
        self.stages.begin(f"Running it on the {side} build{why}")
        run = self.runner.plain(build, limit, self.stages.tick, after)
        plain.check_packages(run, side, build, other)
        if strangers := {
            each for each in run.events.torches if Path(each).parent != Path(build.torch)
        }:
            self._incomplete(
                f"on the {side} build, a subprocess used the torch in {min(strangers)}"
            )
        if self._pairs or side == "new" or after:  # only the first run's files are needed again
            self.runner.discard(run)
        return run

    def _sources(self, old: Run) -> list[str]:
        command = self.runner.program.command
        return [*command[: command[0] != "-m"], *old.events.sources]

    def _incomplete(self, reason: str) -> None:
        if reason not in self.found.incomplete:
            self.found.incomplete.append(reason)

    def _note_cut(self) -> None:
        self.summary.was_cut = True
        if self.runner.program.time_limit is None:
            self._incomplete(
                f"the program had not ended after {UNASKED_LIMIT:.0f} s; --time-limit asks to "
                "compare only its start"
            )

    def _compare(self, old: Run, new: Run, after: Run | None = None) -> None:
        when = plain.ON_OLD_FILES if after else ""
        self.found.changes += plain.warnings(old.events.warnings, new.events.warnings)
        if new.status is None and old.status is not None:
            self.found.changes.append(plain.hang(old, new, when))
            return
        failures = plain.regressions(old, new, when)
        pair = self._lockstep(old, new, after) if after is None or old.events.resumed else None
        if failures and not (pair and pair.follower.failed):
            again = self._plain("new", _patience(old), after, " again")
            if not plain.regressions(old, again, when):
                self._incomplete(
                    f"on the new build it failed once, and not again: {failures[0].new}"
                )
                return
        crashed = {site for failure in failures for site in failure.sites}
        self.found.changes = failures + [
            each for each in self.found.changes if not _is_told(each, crashed)
        ]

    def _compare_on_old_files(self, first: Run) -> None:
        """The upgrade as it really happens: new reads the checkpoints and exports of old."""
        why = ", on the files that the old one left"
        new = self._plain("new", _patience(first), first, why)
        self.summary.on_old_files = True
        is_news = any(plain.warnings(first.events.warnings, new.events.warnings))
        if not (new.events.resumed or new.failed or new.status is None or is_news):
            return
        old = self._plain("old", _patience(first), first, ", on the files that it left")
        if old.status == 0:
            self._compare(old, new, first)
        else:
            self.summary.on_old_files = False
            self.found.not_tested.append(
                "a start on the files of an earlier run, which old refuses too"
            )

    def _lockstep(self, old: Run, new: Run, after: Run | None) -> Pair:
        limit = self._limit if old.status is None else float("inf")
        lockstep = Lockstep(
            self.runner, after, limit, _patience(old) + new.seconds, self.stages.tick
        )
        self.stages.begin("Comparing each call on both builds")
        pair = lockstep.run(self.old, self.new)
        leader, follower = pair.leader.events, pair.follower.events
        self._check_followed(pair, old, new)
        self._count(pair)
        self.uses += (Use(name, None, site, True, line) for name, site, line in follower.absent)
        found = list(follower.differences)
        if pair.follower.status == pair.leader.status or pair.was_cut:
            is_adrift = any(each.aspect in differences.UNHEALED for each in found)
            prints = differences.other_prints(old.events, new.events, leader, follower)
            if not is_adrift:
                found += list(differences.partings(follower, bool(prints))) or prints
        found = self._steady(lockstep, found)
        steps = max((lane.steps for lane in follower.lanes), default=0)
        changes = differences.changes(found, follower.seeded, steps)
        self._keep_values(changes, found, pair)
        self.found.changes += changes
        self.workload.calls += recording.calls_in(pair.workload)
        for run in (pair.leader, pair.follower):
            self.runner.discard(run)
        return pair

    def _check_followed(self, pair: Pair, old: Run, new: Run) -> None:
        reasons = [pair.trouble, *pair.leader.events.lost[:1], *pair.follower.events.lost[:1]]
        for side, watched, alone in (("old", pair.leader, old), ("new", pair.follower, new)):
            is_dropped = side == "old" and watched.status is None  # along with the other
            if len(watched.failures) > len(alone.failures) and not (pair.was_cut or is_dropped):
                failure = watched.failures[0]
                where = "".join(f" at {site}" for site in failure.sites[:1])
                reasons.append(f"on the {side} build it failed{where} ({one_line(failure.text)})")
        for reason in filter(None, reasons):
            self._incomplete(f"the program could not be followed call by call: {reason}")

    def _count(self, pair: Pair) -> None:
        follower, summary = pair.follower.events, self.summary
        compared = sum(lane.compared for lane in follower.lanes)
        # A lane that only the old build has was compared with nothing.
        followed = {lane.name for lane in follower.lanes}
        alone = [x for x in pair.leader.events.lanes if x.name not in followed and not x.is_helper]
        missed = sum(lane.calls for lane in alone)
        summary.compared += compared
        summary.unmatched += missed + sum(lane.unmatched for lane in follower.lanes)
        summary.steps += max((lane.steps for lane in follower.lanes), default=0)
        self.found.rounding += (
            Rounding(op=op, cases=cases, ulps=round(follower.ulps[op], 1))
            for op, cases in follower.rounded.items()
        )
        if pair.follower.failed or pair.trouble:
            return
        if not summary.compared:
            self._incomplete("the program made no torch call that could be compared")
        elif missed and not pair.was_cut:
            self._incomplete(
                f"{counted(missed, 'call')} in threads or processes that only old started"
            )

    def _steady(self, lockstep: Lockstep, found: list[Difference]) -> list[Difference]:
        """Without those that the old build shows against itself."""
        until: dict[str, int] = {}
        for each in found:
            if each.lane and each.aspect not in ("keys", "outcome"):
                until[each.lane] = max(until.get(each.lane, 0), each.calls * 5 // 4 + 50)
        if not until:
            return found
        self.stages.begin("Checking that the old build repeats")
        pair = lockstep.run(self.old, self.old, until)
        again = pair.follower.events
        noisy = {each.key for each in [*again.differences, *differences.partings(again, True)]}
        for run in (pair.leader, pair.follower):
            self.runner.discard(run)
        takes_paths = any(key[-1] == "paths" for key in noisy)
        unsteady = [x for x in found if x.key in noisy or (takes_paths and x.aspect == "paths")]
        if computed := [each for each in unsteady if each.aspect not in ("input", "paths")]:
            places = first_few((f"{each.op} at {each.site}" for each in computed), 3)
            self.found.not_tested.append(f"what the old build does not repeat: {places}")
        for each in unsteady:
            if each.aspect == "paths":
                self._incomplete(f"from {each.site} on, the program takes another path in each run")
        return [each for each in found if each not in unsteady]

    def _keep_values(self, changes: list[Change], found: list[Difference], pair: Pair) -> None:
        for each in found:
            for change in changes:
                if (
                    each.values
                    and not change.script
                    and (change.op, each.site in change.sites) == (each.op, True)
                ):
                    saved = (pair.follower.logs / each.values).read_bytes()
                    change.script = reproducers.with_real_values(change, saved, each.size)

    def _compare_costs(self, old: Run, new: Run, ops_by_site: dict[str, list[str]]) -> None:
        self._pairs = [(old, new)]
        wanted = 3 if old.seconds < _SHORT else 2
        while costs.suspects(self._measured) and len(self._pairs) < wanted:
            why = " again, to measure its cost"
            self._pairs.append(
                (
                    self._plain("old", _patience(old), why=why),
                    self._plain("new", _patience(new), why=why),
                )
            )
        self.found.changes += costs.changes(self._measured, ops_by_site)

    @property
    def _measured(self) -> costs.Pairs:
        return [(old.events, new.events) for old, new in self._pairs]


def _patience(run: Run) -> float:
    return LEAST_PATIENCE + 10 * run.seconds


def _is_told(change: Change, crashed: set[str]) -> bool:
    """Whether it is the call that raised what the program failed with."""
    return change.old == "works" and change.op != "program" and crashed.issuperset(change.sites)


def _side(run: Run) -> Side:
    return Side(
        status=run.status,
        seconds=round(sum(run.events.seconds.values()), 2),
        memory=int(sum(run.events.memory.values())),
    )
