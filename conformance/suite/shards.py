"""Splits a run or a gate into shards, and puts their results together again."""

from collections.abc import Sequence
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from torchconform.base.errors import UserError
from torchconform.base.text import counted, one_line
from torchconform.checks import catalogue
from torchconform.gate import verdict as gates
from torchconform.reports.results import Results, Selection
from torchconform.spec.check import Check, Report
from torchconform.spec.rule import Rule
from torchconform.suite.settings import Settings
from torchconform.suite.verdict import conclude

T = TypeVar("T")


class _Check(msgspec.Struct):
    name: str
    rules: list[Rule]


class Share(msgspec.Struct):
    """What a shard's verdict was made from, so that the whole's is made in the same way."""

    checks: list[_Check]
    reports: dict[str, Report]
    trouble: list[str]


def checks_of(settings: Settings) -> list[Check]:
    selection = settings.selection
    return part_of(catalogue.select(settings.registry, selection.ops), selection)


def part_of(checks: list[T], selection: Selection) -> list[T]:
    """Neighbours cost about the same, so the shards take them in turn."""
    index, count = selection.shard or (1, 1)
    if count > len(checks):
        selected = counted(len(checks), "check")
        raise UserError(f"--shard {index}/{count}: the selection has only {selected}")
    return checks[index - 1 :: count]


def share(checks: Sequence[Check], reports: dict[str, Report], trouble: list[str]) -> object:
    listed = [_Check(check.name, list(check.rules)) for check in checks]
    return msgspec.to_builtins(Share(listed, reports, trouble))


def merged(given: Sequence[tuple[Path, Results]]) -> list[Results]:
    """The runs in the order given, with the shards of each as one."""
    runs: dict[object, list[tuple[Path, Results]]] = {}
    for position, (path, results) in enumerate(given):
        runs.setdefault(_run_of(results) if results.selection.shard else position, []).append(
            (path, results)
        )
    return [
        _whole(parts) if parts[0][1].selection.shard else parts[0][1] for parts in runs.values()
    ]


def _run_of(shard: Results) -> bytes:
    """What the shards of one run agree in. Paths may differ between their machines."""
    asked = shard.selection
    assert asked.shard is not None
    whole = msgspec.structs.replace(asked, shard=None, ops=sorted(asked.ops), data=None)
    builds = [build and build.torch for build in (shard.build, shard.gate and shard.gate.old)]
    versions = [shard.tool, shard.hypothesis, *builds]
    return msgspec.json.encode((whole, asked.shard[1], asked.data is None, versions))


def _share_of(shard: Results) -> Share:
    """One that has lost a check or a finding would make the whole pass."""
    found = msgspec.convert(shard.share, Share)
    again = conclude(shard.selection, found.checks, found.reports, found.trouble)
    # Rules that were only broken on the way are listed from the catalogue, which may have changed.
    blamed = {finding.rule for finding in shard.findings}
    statuses = [
        {rule.id: rule.status for rule in each.rules if rule.id not in blamed}
        for each in (shard, again)
    ]
    if statuses[0] != statuses[1] or {finding.rule for finding in again.findings} != blamed:
        raise ValueError("its share does not give its results")
    if not (found.checks or found.trouble):
        raise ValueError("it has no check")
    return found


def _joined(selection: Selection, shares: Sequence[Share], trouble: list[str]) -> Results:
    checks = filter(None, chain(*zip_longest(*(each.checks for each in shares))))
    reports = {name: report for each in shares for name, report in each.reports.items()}
    return conclude(selection, list(checks), reports, trouble)


def _whole(parts: list[tuple[Path, Results]]) -> Results:
    first = parts[0][1]
    shares: dict[int, Any] = {}
    for path, shard in parts:
        index, count = shard.selection.shard or (0, 0)
        if index in shares:
            raise UserError(f"shard {index} of {count} was given twice, again in {path}")
        try:
            if not 1 <= index <= count <= 1000:
                raise ValueError(f"there is no shard {index} of {count}")
            shares[index] = gates.Evidence.of(shard) if first.gate else _share_of(shard)
        except (ValueError, msgspec.ValidationError) as error:
            message = f"cannot merge the shard in {path}: it is damaged ({error})"
            raise UserError(one_line(message, 1000)) from None
    present = [shares[index] for index in sorted(shares)]
    trouble = [f"shard {k} of {count} is missing" for k in range(1, count + 1) if k not in shares]
    trouble += dict.fromkeys(reason for each in present for reason in each.trouble)
    selection = msgspec.structs.replace(first.selection, shard=None)
    whole = (gates.joined if first.gate else _joined)(selection, present, trouble)
    whole.tool, whole.hypothesis = first.tool, first.hypothesis
    whole.started = min(shard.started for _, shard in parts)
    whole.seconds = round(sum(shard.seconds for _, shard in parts), 1)
    return whole
