"""Several runs side by side: what tells them apart, and where their outcomes differ."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from torchconform.base.text import counted, first_few
from torchconform.reports.columns import Cell, Column, facts_of, labels
from torchconform.reports.results import Results

#: How a row reads from left to right, in the order shown.
TRENDS = {
    "new": "new in some run",
    "differs": "differs",
    "appears": "appears",
    "gone": "gone",
    "same": "the same",
    "alone": "in one run only",
}
_FOUND = {"failed", "known"}


@dataclass(frozen=True)
class Row:
    """A rule, a finding or a change, with a cell for each run."""

    name: str
    trend: str
    cells: list[Cell]
    kind: str = ""
    detail: str = ""
    call: str = ""
    ordinary: bool = False  # of a known finding

    @property
    def differs(self) -> bool:
        return _differ(self.cells)


class Comparison:
    def __init__(self, runs: Sequence[Results], links: Sequence[str | None] = ()) -> None:
        """`links` has the address of each run's own report, where there is one."""
        named = zip(runs, labels(runs), links or [None] * len(runs))
        self.columns = [Column(run, label, link) for run, label, link in named]
        self.ran = [column for column in self.columns if column.ran]

    @cached_property
    def rules(self) -> list[Row]:
        rules = {rule.id: rule for column in self.columns for rule in column.results.rules}
        rows = []
        for name, rule in sorted(rules.items()):
            cells = [column.rule(name) for column in self.columns]
            rows.append(Row(name, _trend(cells), cells, detail=rule.statement))
        return sorted(rows, key=lambda row: (not row.differs, not _has(row, "failed")))

    @cached_property
    def findings(self) -> list[Row]:
        """One row for each rule and kind, so that a bug can be new here and known there."""
        met = [finding for column in self.columns for finding in column.results.findings]
        examples = {
            (f.rule, f.kind): f for f in sorted(met, key=lambda f: (not f.known, f.ordinary))
        }
        rows = []
        for (rule, kind), example in sorted(examples.items()):
            cells = [column.finding(rule, kind) for column in self.columns]
            if example.known:
                note = example.note or example.message
                rows.append(Row(rule, _course(cells), cells, kind, note, ordinary=example.ordinary))
            else:
                rows.append(Row(rule, "new", cells, kind, example.message, example.call))
        return sorted(rows, key=_importance)

    @cached_property
    def changes(self) -> list[Row]:
        changes = {each.id: each for column in self.columns for each in column.results.changes}
        rows = []
        for name, change in sorted(changes.items()):
            cells = [column.change(change) for column in self.columns]
            rows.append(Row(name, _trend(cells), cells, change.kind, change.message))
        return sorted(rows, key=_importance)

    @property
    def tables(self) -> dict[str, list[Row]]:
        """The rows, by what each is."""
        tables = {"finding": self.findings, "change": self.changes, "rule": self.rules}
        return {noun: rows for noun, rows in tables.items() if rows}

    @property
    def differences(self) -> dict[str, int]:
        counts = {noun: sum(row.differs for row in rows) for noun, rows in self.tables.items()}
        return {noun: count for noun, count in counts.items() if count}

    @property
    def headline(self) -> str:
        idle = [column.label for column in self.columns if not column.ran]
        ending = f"; {first_few(idle, 3)} did not run." if idle else "."
        if not self.ran:
            return "Nothing ran."
        if len(self.ran) == 1:
            return f"{self.ran[0].results.verdict} on {self.ran[0].label} alone{ending}"
        if self.differences:
            *most, last = (counted(count, noun) for noun, count in self.differences.items())
            return f"The runs differ in {', '.join(most)}{' and ' * bool(most)}{last}{ending}"
        if shared := sum(row.trend == "same" for row in self.rules):
            return f"The runs agree on the {counted(shared, 'rule')} that they share{ending}"
        return f"The runs have no rule in common{ending}"

    @property
    def common(self) -> str:
        """The build and the selection, each if all that ran have the same."""
        builds = {column.summary.build for column in self.ran}
        scopes = {column.summary.scope for column in self.ran}
        return "; ".join(min(texts) for texts in (builds, scopes) if len(texts) == 1)

    @property
    def warnings(self) -> list[str]:
        """Why a difference, or the lack of one, may say nothing about the builds."""
        asked = [column.results.selection for column in self.ran]
        warnings = []
        if len({(each.seed, each.profile, each.scale, each.pinned) for each in asked}) > 1:
            warnings.append(
                "The runs tried different cases, so one may lack a finding only by chance."
            )
        if len({column.results.tool for column in self.ran}) > 1:
            warnings.append("The runs are from different versions of torchconform.")
        if len({column.results.hypothesis for column in self.ran} - {""}) > 1:
            warnings.append("Different releases of Hypothesis drew the runs' cases.")
        ids = Counter(rule for column in self.ran for rule in column.rules)
        if partial := sum(count < len(self.ran) for count in ids.values()):
            warnings.append(f"Not every run has the same rules: some lack {partial:,} of them.")
        return warnings

    def steps(self) -> Iterator[tuple[Column, Column, Counter[str]]]:
        """Each run beside the one before it, with the findings that appear and that are gone."""
        for before, after in zip(self.ran, self.ran[1:]):
            left, right = self.columns.index(before), self.columns.index(after)
            pairs = ([row.cells[left], row.cells[right]] for row in self.findings)
            yield before, after, Counter(map(_course, pairs))

    @property
    def facts(self) -> dict[str, list[str]]:
        """The builds and the selections, with those that differ first."""
        each = [facts_of(column.results) for column in self.columns]
        names = dict.fromkeys(name for facts in each for name in facts)
        table = {name: [facts.get(name, "") for facts in each] for name in names}
        return dict(sorted(table.items(), key=lambda row: len(set(filter(None, row[1]))) < 2))

    @property
    def gaps(self) -> dict[tuple[bool, str], list[str]]:
        """The runs that give each reason, and whether it left them incomplete."""
        has_cuda = any(c.results.selection.device.startswith("cuda") for c in self.columns)
        gaps: dict[tuple[bool, str], list[str]] = {}
        for column in self.columns:
            for reason in column.results.incomplete:
                gaps.setdefault((True, reason), []).append(column.label)
            for reason in column.results.not_tested:
                if not (has_cuda and reason.startswith("CUDA")):  # its own column speaks for it
                    gaps.setdefault((False, reason), []).append(column.label)
        return dict(sorted(gaps.items(), key=lambda gap: not gap[0][0]))


def _differ(cells: list[Cell]) -> bool:
    return len({cell.tone for cell in cells if cell.counts}) > 1


def _trend(cells: list[Cell]) -> str:
    if sum(cell.counts for cell in cells) < 2:
        return "alone"
    return "differs" if _differ(cells) else "same"


def _course(cells: list[Cell]) -> str:
    """A finding is gone only from a run that judged its rule."""
    found = [cell.tone in _FOUND for cell in cells if cell.counts]
    if len(set(found)) < 2:
        return _trend(cells)
    return "appears" if found[-1] else "gone"


def _has(row: Row, tone: str) -> bool:
    return any(cell.tone == tone for cell in row.cells)


def _importance(row: Row) -> tuple[int, bool, bool]:
    return list(TRENDS).index(row.trend), not row.differs, not row.ordinary
