"""A job, as pytest sees it: one item for each check, or for each section of a gate."""

import hypothesis
import pytest

from torchconform.base.errors import UserError
from torchconform.base.text import printable
from torchconform.spec.bench import Bench
from torchconform.spec.check import Report
from torchconform.suite.collector import tell
from torchconform.suite.job import Unfinished
from torchconform.suite.scheduler import JOB

Benches = list[Bench] | UserError


@pytest.fixture(autouse=True)
def _tell_builds(conformance_benches: Benches, request: pytest.FixtureRequest) -> None:
    """Ahead of the work, since a gate that is interrupted in its first item names them too."""
    if not isinstance(conformance_benches, UserError):
        builds = [bench.worker.build for bench in conformance_benches]
        tell(request.node, builds=builds, hypothesis=hypothesis.__version__)


def test_rules(
    conformance_item: str | None, conformance_benches: Benches, request: pytest.FixtureRequest
) -> None:
    try:
        if isinstance(conformance_benches, UserError):
            raise conformance_benches
        if conformance_item is None:
            return
        outcome = request.config.stash[JOB].do(conformance_item, conformance_benches)
    except UserError as error:
        tell(request.node, error=(type(error).__name__, str(error)))
        raise pytest.fail.Exception(printable(str(error)), pytrace=False) from None
    except Unfinished as error:
        tell(request.node, unfinished=str(error))
        raise pytest.fail.Exception(printable(str(error)), pytrace=False) from None
    tell(request.node, name=conformance_item, outcome=outcome)
    findings = outcome.findings if isinstance(outcome, Report) else []
    if new := [finding for finding in findings if not finding.known]:
        lines = (f"{finding.rule}: {finding.message}\n{finding.call}" for finding in new)
        pytest.fail("\n\n".join(lines), pytrace=False)
