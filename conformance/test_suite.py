"""The conformance suite, as pytest sees it: one item for each check."""

import msgspec
import pytest

from torchconform.base.errors import UserError
from torchconform.builds.remote import tells_of_a_kill
from torchconform.checks.catalogue import OperationCheck
from torchconform.custom.divergences import explaining
from torchconform.spec.bench import Bench
from torchconform.spec.check import Check, Report


def test_rules(
    conformance_check: Check, conformance_bench: Bench | UserError, request: pytest.FixtureRequest
) -> None:
    properties = request.node.user_properties
    try:
        if isinstance(conformance_bench, UserError):
            raise conformance_bench
        report = _report(conformance_check, conformance_bench)
    except UserError as error:
        properties += [("error", str(error)), ("error_kind", type(error).__name__)]
        raise pytest.fail.Exception(str(error), pytrace=False) from None
    report.build = conformance_bench.worker.build
    properties.append(("report", msgspec.json.encode(report).decode()))
    if new := [finding for finding in report.findings if not finding.known]:
        lines = (f"{finding.rule}: {finding.message}\n{finding.call}" for finding in new)
        pytest.fail("\n\n".join(lines), pytrace=False)


def _report(check: Check, bench: Bench) -> Report:
    if bench.compiles and not isinstance(check, OperationCheck):
        return Report(name=check.name, not_applicable=[rule.id for rule in check.rules])
    report = check.run(bench)
    for each in [each for each in report.findings if not each.repeats and each.kind == "crash"]:
        if tells_of_a_kill(each.message):
            report.findings.remove(each)
            bench.worker.note_kill(each.message)
    report.incomplete += (f"{check.name}: {kill}" for kill in bench.worker.take_kills())
    for each in report.findings:  # those that come from no case, such as the smoke test's
        if not each.known and (own := explaining(bench, each.rule, each.kind, each.message)):
            each.known, each.divergence = True, own.id
            each.note, each.upstream = own.reason, own.upstream
    return report
