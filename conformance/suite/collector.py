"""Gathers what the pytest items report."""

import time
from datetime import UTC, datetime
from typing import Any

import msgspec
import pytest

from torchconform.base.errors import UserError
from torchconform.base.interrupts import INTERRUPTED
from torchconform.base.text import one_line
from torchconform.builds.launcher import first_line
from torchconform.builds.remote import DeviceMissing, WorkerLost
from torchconform.checks import catalogue
from torchconform.reports.results import Results
from torchconform.spec.check import Report
from torchconform.suite import shards
from torchconform.suite.settings import Settings
from torchconform.suite.verdict import conclude

_ITEM = "::test_rules["
_ERRORS = {kind.__name__: kind for kind in (DeviceMissing, WorkerLost)}


class Collector:
    """Gathers the items' reports, in the process that leads the run."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.names: list[str] = []
        self.reports: dict[str, Report] = {}
        self.trouble: list[str] = []
        self.error: UserError | None = None
        self._started, self._clock = datetime.now(UTC), time.monotonic()

    @property
    def refused(self) -> bool:
        """Whether an error kept the run from starting, so that there is nothing to save."""
        return bool(self.error) and not (self.reports or isinstance(self.error, WorkerLost))

    def results(self) -> Results:
        checks = [catalogue.checks(self.settings.registry)[name] for name in self.names]
        trouble = list(dict.fromkeys([str(self.error)] * bool(self.error) + self.trouble))
        results = conclude(self.settings.selection, checks, self.reports, trouble)
        if results.selection.shard:
            results.share = shards.share(checks, self.reports, trouble)
        results.started = self._started.isoformat(timespec="seconds")
        results.seconds = round(time.monotonic() - self._clock, 1)
        return results

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        self._session = session

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self._expect([item.nodeid for item in session.items])

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: list[str]) -> None:
        self._expect(ids)

    def _expect(self, ids: list[str]) -> None:
        self.names = [each.partition(_ITEM)[2][:-1] for each in ids if _ITEM in each] or self.names

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        properties: dict[str, Any] = dict(report.user_properties)
        if _ITEM not in report.nodeid or report.when == "teardown":
            return
        if "error" in properties:
            self.error = _ERRORS.get(properties["error_kind"], UserError)(properties["error"])
            self._session.shouldstop = properties["error"]
        elif "report" in properties:
            found = msgspec.json.decode(properties["report"], type=Report)
            self.reports[found.name] = found
        elif report.failed:
            name = report.nodeid.partition(_ITEM)[2][:-1]
            cause = getattr(getattr(report.longrepr, "reprcrash", None), "message", report.longrepr)
            self.trouble.append(f"the check of {name} broke: {first_line(cause)}")

    def pytest_internalerror(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        self.trouble.append(f"the run broke off: {one_line(excinfo.exconly(), 300)}")

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any, error: object) -> None:
        if error:
            cause = one_line(str(error).strip().rpartition("\n")[2], 300)
            self.trouble.append(f"the process {node.gateway.id} was lost: {cause}")

    def pytest_keyboard_interrupt(self) -> None:
        if not self.error:  # which stops the session in the same way
            self.trouble.append(INTERRUPTED)
