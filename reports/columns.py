"""One run in a comparison: its label, and what it has to say of a rule, finding or change."""

from collections.abc import Sequence
from dataclasses import dataclass

from torchconform.base.text import anchor, first_few, one_line
from torchconform.reports.program import summarise
from torchconform.reports.results import Change, Results
from torchconform.reports.summary import JUDGED, STATUS_LABELS
from torchconform.reports.upgrade import build_facts, tone

# What may go into a label, most telling first.
_NAMING = {
    "Device": "{}",
    "torch": "{}",
    "Gate from": "from {}",
    "Mode": "{}",
    "GPU": "{}",
    "Preloaded": "preloading {}",
    "Operations": "{}",
    "Profile": "{}",
    "Seed": "seed {}",
    "Scale": "scale {}",
    "Pinned cases": "pinned: {}",
    "Python": "Python {}",
    "NumPy": "NumPy {}",
    "Platform": "{}",
    "BLAS": "{}",
    "CPU": "{}",
    "Hypothesis": "Hypothesis {}",
}


@dataclass(frozen=True)
class Cell:
    tone: str  # a rule's status, which gives the sign and the colour
    label: str
    anchor: str = ""  # in the run's own report
    counts: bool = True  # False if the run can neither agree nor disagree


def _silent(label: str, tone: str = "not-applicable") -> Cell:
    return Cell(tone, label, counts=False)


class Column:
    def __init__(self, results: Results, label: str, link: str | None) -> None:
        self.results, self.label, self.link = results, label, link
        self.summary = summarise(results)
        self.rules = {rule.id: rule for rule in results.rules}
        self.changes = {change.id: change for change in results.changes}
        self.ran = not self.summary.nothing_ran

    def rule(self, name: str) -> Cell:
        if not self.ran:
            return _silent("not run", "not-run")
        if (rule := self.rules.get(name)) is None:
            lost = self.results.incomplete and not self.results.selection.ops
            return _silent("not run", "not-run") if lost else _silent("not selected")
        label = "known" if rule.status == "known" else STATUS_LABELS[rule.status]
        return Cell(rule.status, label, anchor(name, "rule"))

    def finding(self, rule: str, kind: str) -> Cell:
        for number, finding in enumerate(self.summary.findings_of.get(rule, []), 1):
            if finding.kind == kind:  # the new ones come first
                status, label = ("known", "known") if finding.known else ("failed", "new")
                return Cell(status, label, anchor(f"{rule}-{number}", "finding"))
        cell = self.rule(rule)
        if cell.tone not in JUDGED:
            return _silent(cell.label, cell.tone)
        if self.results.gate and cell.tone != "passed":
            return _silent("not listed")  # a gate lists changes, and no findings
        return Cell("passed", "not seen", cell.anchor)

    def change(self, change: Change) -> Cell:
        if own := self.changes.get(change.id):
            label = "accepted" if own.accepted else own.demands.replace("nothing", "seen")
            return Cell(tone(own), label, anchor(own.id, "change"))
        if not self.results.gate:
            return _silent("no gate")
        if not self.ran or self.results.incomplete:
            return _silent("not known", "not-run")
        ops = self.results.selection.ops
        if (ops and change.op not in ops) or (change.sites and not self.results.gate.workload):
            return _silent("not selected")
        return Cell("passed", "not seen")


def facts_of(results: Results) -> dict[str, str]:
    asked = results.selection
    return {
        "Device": asked.device,
        **({"Gate from": results.gate.old.torch} if results.gate else {}),
        **build_facts(results.build),
        "Mode": asked.mode,
        "Operations": first_few(sorted(asked.ops), 8) or "all operations",
        "Profile": asked.profile,
        "Seed": str(asked.seed),
        "Scale": f"{asked.scale:g}",
        "Pinned cases": "yes" if asked.pinned else "no",
        "Preloaded": " ".join(asked.preload) or "nothing",
        "Started": results.started,
        "torchconform": results.tool,
        "Hypothesis": results.hypothesis,
    }


def labels(runs: Sequence[Results]) -> list[str]:
    """The fewest facts that tell the runs apart, and a number where none does."""
    facts = [facts_of(run) for run in runs]
    names: list[tuple[str, ...]] = [()] * len(runs)
    for name, form in _NAMING.items():
        parts = [one_line(form.format(each[name]), 40) if name in each else "" for each in facts]
        longer = [(*before, part) for before, part in zip(names, parts)]
        if len(set(longer)) > len(set(names)):
            names = longer
    texts = [", ".join(filter(None, parts)) for parts in names]
    return [
        text if text and texts.count(text) == 1 else f"{text}, run {number}".removeprefix(", ")
        for number, text in enumerate(texts, 1)
    ]
