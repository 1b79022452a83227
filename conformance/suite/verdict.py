"""Puts the checks' reports together into the results of a run."""

from collections.abc import Mapping, Sequence
from importlib.metadata import version
from typing import Protocol

from torchconform.base.text import first_few
from torchconform.checks import catalogue
from torchconform.registry import built_in
from torchconform.reports.results import Finding, Results, RuleResult, Selection
from torchconform.spec.check import Report, rule_result
from torchconform.spec.rule import Rule

_UNJUDGED = {"not-applicable", "unsupported", "not-checked"}


class Listed(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def rules(self) -> Sequence[Rule]: ...


def conclude(
    selection: Selection,
    checks: Sequence[Listed],
    reports: Mapping[str, Report],
    trouble: Sequence[str] = (),
) -> Results:
    """`trouble` is what kept the run from being whole."""
    findings = _findings(reports)
    rules = [
        _rule_result(rule, rule.op or check.name, reports.get(check.name), findings)
        for check in checks
        for rule in check.rules
    ]
    rules += _bystanders(findings, {rule.id for rule in rules})
    done = [reports[check.name] for check in checks if check.name in reports]
    incomplete = [*trouble, *(reason for report in done for reason in report.incomplete)]
    if idle := [rule.id for rule in rules if rule.status == "not-run"]:
        reason = f"no case exercised {len(idle)} of the selected rules"
        incomplete.append(f"{reason}: {first_few(idle, 8)}")
    if len(releases := {report.build.torch for report in done if report.build}) > 1:
        incomplete.append(f"the machines have different builds: {', '.join(sorted(releases))}")
    statuses = {rule.status for rule in rules}
    if statuses == {"not-applicable"} and not selection.shard:
        incomplete.append("no rule of this selection applies to this build and device")
    elif statuses and statuses <= _UNJUDGED and not selection.shard:
        incomplete.append("nothing was judged: each rule is unsupported here, or cannot be checked")
    not_tested = [reason for report in done for reason in report.not_tested]
    if unchecked := [rule.id for rule in rules if rule.status == "not-checked"]:
        reason = f"values were not checked, since {selection.device} holds none"
        not_tested.insert(
            0, f"{reason}: {len(unchecked)} rules need them ({first_few(unchecked, 8)})"
        )
    if lacking := [rule.id for rule in rules if rule.status == "unsupported"]:
        who = selection.device if selection.mode == "eager" else "torch.compile"
        reason = f"{who} does not support the calls that {len(lacking)} rules need"
        not_tested.insert(0, f"{reason}: {first_few(lacking, 8)}")
    if not selection.device.startswith("cuda"):
        not_tested.insert(0, f"CUDA was not run: these results are for {selection.device} alone")
    met = {finding.divergence for report in done for finding in report.findings}
    tried = {rule.id for rule in rules if rule.cases}
    for entry in selection.known:
        if entry.id not in met and tried & set(entry.rule):
            not_tested.append(f"your known divergence {entry.id} matched no case of this run")
    if selection.shard:
        not_tested.insert(0, "the other shards: `torchconform report` merges them")
    failed = any(not finding.known for finding in findings)
    return Results(
        verdict="FAIL" if failed else "INCOMPLETE" if incomplete else "PASS",
        tool=version("torchconform"),
        selection=selection,
        build=next((report.build for report in done if report.build), None),
        incomplete=incomplete,
        not_tested=not_tested,
        stale=[known for report in done for known in report.stale],
        rules=rules,
        findings=findings,
        coverage=[report.coverage for report in done if report.coverage],
        mnist=next((report.mnist for report in done if report.mnist), None),
    )


def _findings(reports: Mapping[str, Report]) -> list[Finding]:
    """A program can meet another operation's bug. That one's own check has the simpler case."""
    found = [(name, each) for name, report in sorted(reports.items()) for each in report.findings]
    kept = [finding for name, finding in found if finding.op == name]
    for _, finding in found:
        symptoms = {(each.rule, each.kind, each.divergence) for each in kept}
        if (finding.rule, finding.kind, finding.divergence) not in symptoms:
            kept.append(finding)
    return sorted(kept, key=lambda finding: (finding.known, not finding.ordinary, finding.rule))


def _rule_result(rule: Rule, op: str, report: Report | None, findings: list[Finding]) -> RuleResult:
    own = [finding for finding in findings if finding.rule == rule.id]
    if report and rule.umbrella:
        own = report.findings
    return rule_result(rule, op, report, [finding.known for finding in own])


def _bystanders(findings: list[Finding], listed: set[str]) -> list[RuleResult]:
    """The rules that were not selected, but broke on the way. No case strays into a user's own."""
    broken = {finding.rule for finding in findings} - listed
    return [
        _rule_result(rule, rule.op or name, None, findings)
        for name, check in catalogue.checks(built_in()).items()
        for rule in check.rules
        if rule.id in broken
    ]
