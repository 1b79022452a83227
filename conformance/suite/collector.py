"""Gathers what a job's items tell, in the process that leads them."""

import json
import time
from collections import defaultdict
from datetime import UTC, datetime
from typing import Any, Generic

import msgspec
import pytest

from torchconform.base.errors import UserError
from torchconform.base.interrupts import INTERRUPTED
from torchconform.base.text import first_few, one_line
from torchconform.builds.launcher import first_line
from torchconform.builds.remote import DeviceMissing, WorkerLost
from torchconform.reports.results import Build
from torchconform.suite.job import Job, Outcome

_ITEM = "::test_rules["
_ERRORS = {kind.__name__: kind for kind in (DeviceMissing, WorkerLost)}


def tell(item: pytest.Item, **news: object) -> None:
    """To the collector, as plain data. Unlike msgspec's JSON, this keeps NaN and any text."""
    for key, value in news.items():
        item.user_properties.append((key, json.dumps(msgspec.to_builtins(value))))


class Collector(Generic[Outcome]):
    def __init__(self, job: Job[Outcome]) -> None:
        self.job = job
        self.outcomes: dict[str, Outcome] = {}
        #: For each item that began, those of the job's `torches`.
        self.builds: list[list[Build]] = []
        self.error: UserError | None = None
        self.started, self.clock = datetime.now(UTC), time.monotonic()
        self._hypothesis: set[str] = set()
        self._mishaps: list[str] = []
        self._unfinished: dict[str, list[str]] = defaultdict(list)  # the items, by cause

    @property
    def refused(self) -> bool:
        """Whether an error kept the job from starting, so that there is nothing to save."""
        return bool(self.error) and not (self.outcomes or isinstance(self.error, WorkerLost))

    @property
    def hypothesis(self) -> str:
        """The release where the items began, which drew their cases; or each, if they differ."""
        return ", ".join(sorted(self._hypothesis))

    @property
    def trouble(self) -> list[str]:
        """What kept the job from being whole."""
        unfinished = (
            f"{first_few(names, 3)} did not finish: {why}"
            for why, names in self._unfinished.items()
        )
        found = [*dict.fromkeys([str(self.error)] * bool(self.error) + self._mishaps), *unfinished]
        if len(self._hypothesis) > 1:
            found.append(f"the machines have different releases of Hypothesis: {self.hypothesis}")
        return found

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        self._session = session

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if (name := name_in(report.nodeid)) is None or report.when == "teardown":
            return
        match {key: json.loads(str(text)) for key, text in report.user_properties}:
            case {"error": [kind, text]}:
                self.error = _ERRORS.get(kind, UserError)(text)
                self._session.shouldstop = text
            case {"name": name, "outcome": outcome}:
                self.outcomes[name] = msgspec.convert(outcome, self.job.outcome_type, str_keys=True)
            case {"unfinished": why}:
                self._unfinished[why].append(name)
            case _ if report.failed:
                crash = getattr(report.longrepr, "reprcrash", None)
                cause = crash.message if crash else str(report.longrepr).partition(" while ")[0]
                self._unfinished[first_line(cause)].append(name)
            case {"builds": builds, "hypothesis": release}:
                self._hypothesis.add(release)
                self.builds.append(msgspec.convert(builds, list[Build]))

    def pytest_internalerror(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        self._mishaps.append(f"the run broke off: {one_line(excinfo.exconly(), 300)}")

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any, error: object) -> None:
        if error:
            cause = one_line(str(error).strip().rpartition("\n")[2], 300)
            self._mishaps.append(f"the process {node.gateway.id} was lost: {cause}")

    def pytest_keyboard_interrupt(self) -> None:
        if not self.error:  # which stops the session in the same way
            self._mishaps.append(INTERRUPTED)


def name_in(nodeid: str) -> str | None:
    """Of the job's item with this id. Under plain pytest, other tests may run too."""
    return nodeid.partition(_ITEM)[2][:-1] if _ITEM in nodeid else None
