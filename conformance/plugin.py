"""The pytest plugin. Load it with `-p torchconform.plugin`."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path

import click
import pytest
from rich.console import Console

from torchconform.base.errors import EXIT_STATUS, UserError
from torchconform.base.files import Unwritable
from torchconform.reports import folder, terminal
from torchconform.spec.bench import Bench
from torchconform.spec.check import Report
from torchconform.suite import configuration
from torchconform.suite.collector import Collector, name_in
from torchconform.suite.options import OPTIONS
from torchconform.suite.runner import Checking, results_of
from torchconform.suite.scheduler import JOB, scheduled_job
from torchconform.suite.settings import Settings


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("torchconform")
    for option in OPTIONS:
        action = "store_true" if option.is_flag else "append"
        group.addoption(
            *option.opts, dest=f"conform_{option.name}", action=action, help=option.help
        )


def _settings(config: pytest.Config) -> Settings:
    words: list[str] = []
    for option in OPTIONS:
        value = config.getoption(f"conform_{option.name}") or []
        words += option.opts if value is True else [f"{option.opts[0]}={each}" for each in value]
    command = click.Command("", params=[*OPTIONS])
    with command.make_context("", words, default_map=configuration.defaults(OPTIONS)) as given:
        return Settings.of(**given.params)


def pytest_configure(config: pytest.Config) -> None:
    if job := scheduled_job(config):
        config.stash[JOB] = job
        return
    try:
        settings = _settings(config)
        config.stash[JOB] = checking = Checking.of(settings)
    except (click.UsageError, UserError) as error:
        raise pytest.UsageError(str(error)) from None
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(Summary(checking, settings.folder))


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "conformance_item" in metafunc.fixturenames:
        # A job with nothing to do still has to tell what its builds are.
        metafunc.parametrize("conformance_item", metafunc.config.stash[JOB].names or [None])


@pytest.fixture(scope="session")
def conformance_benches(pytestconfig: pytest.Config) -> Iterator[list[Bench] | UserError]:
    """The torches under test, or why one cannot be had."""
    with contextlib.ExitStack() as stack:
        try:
            benches = stack.enter_context(pytestconfig.stash[JOB].benches(_slot(pytestconfig)))
        except UserError as error:
            yield error
        else:
            yield benches


def _slot(config: pytest.Config) -> int:
    """xdist names its workers gw0, gw1 and so on."""
    name = getattr(config, "workerinput", {}).get("workerid", "")
    return int(re.sub(r"\D", "", name) or 0)


class Summary(Collector[Report]):
    """Under plain pytest: writes the results, and lets the verdict decide the exit status."""

    def __init__(self, job: Checking, out: Path) -> None:
        super().__init__(job)
        self._out = out
        self._names: list[str] = []  # those that pytest's own options leave

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self._expect([item.nodeid for item in session.items])

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: list[str]) -> None:
        self._expect(ids)

    def _expect(self, ids: list[str]) -> None:
        self._names = list(filter(None, map(name_in, ids))) or self._names

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        self._results = None
        if session.exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED:
            self.error = UserError("the selection holds no rule")
        if self._names and not (self.refused or session.config.getoption("collectonly")):
            self._results = results_of(self, self._names)
            session.exitstatus = EXIT_STATUS[self._results.verdict] or session.exitstatus
            try:
                folder.write(self._results, self._out)
            except UserError as error:
                self.error = error
        if self.error:
            session.exitstatus = EXIT_STATUS["INCOMPLETE"]

    @pytest.hookimpl(trylast=True)
    def pytest_terminal_summary(self) -> None:
        if self._results:
            saved = not isinstance(self.error, Unwritable)
            terminal.show(self._results, Console(), self._out if saved else None)
        if self.error:
            Console().print(f"Error: {self.error}", markup=False)
