"""The pytest plugin. Load it with `-p torchconform.plugin`."""

import re
from collections.abc import Iterator

import click
import msgspec
import pytest
from rich.console import Console

from torchconform.base.errors import EXIT_STATUS, UserError
from torchconform.base.files import Unwritable
from torchconform.builds.interpreters import find_python
from torchconform.builds.remote import Worker
from torchconform.reports import folder, terminal
from torchconform.spec.bench import Bench
from torchconform.suite import configuration, shards
from torchconform.suite.collector import Collector
from torchconform.suite.options import OPTIONS
from torchconform.suite.settings import Settings

SETTINGS = pytest.StashKey[Settings]()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("torchconform")
    for option in OPTIONS:
        action = "store_true" if option.is_flag else "append"
        group.addoption(
            *option.opts, dest=f"conform_{option.name}", action=action, help=option.help
        )
    group.addoption(
        "--conform-settings", help="All of the above, as `torchconform run` gives them."
    )


def _settings(config: pytest.Config) -> Settings:
    if given := config.getoption("conform_settings"):
        return msgspec.json.decode(given, type=Settings)
    words: list[str] = []
    for option in OPTIONS:
        value = config.getoption(f"conform_{option.name}") or []
        words += option.opts if value is True else [f"{option.opts[0]}={each}" for each in value]
    try:
        command = click.Command("", params=[*OPTIONS])
        with command.make_context("", words, default_map=configuration.defaults(OPTIONS)) as given:
            settings = Settings.of(**given.params)
        shards.checks_of(settings)
    except (click.UsageError, UserError) as error:
        raise pytest.UsageError(str(error)) from None
    return settings


def pytest_configure(config: pytest.Config) -> None:
    config.stash[SETTINGS] = settings = _settings(config)
    if not hasattr(config, "workerinput") and not config.getoption("conform_settings"):
        config.pluginmanager.register(Summary(settings))


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "conformance_check" in metafunc.fixturenames:
        checks = shards.checks_of(metafunc.config.stash[SETTINGS])
        metafunc.parametrize("conformance_check", checks, ids=[check.name for check in checks])


@pytest.fixture(scope="session")
def conformance_bench(pytestconfig: pytest.Config) -> Iterator[Bench | UserError]:
    """The torch under test, or why it cannot be had."""
    settings = pytestconfig.stash[SETTINGS]
    selection = settings.selection
    try:
        worker = Worker(
            find_python(settings.torch),
            selection.device,
            selection.preload,
            selection.mode,
            _slot(pytestconfig),
        )
    except UserError as error:
        yield error
        return
    with worker:
        yield Bench(worker, selection, settings.registry)


def _slot(config: pytest.Config) -> int:
    """xdist names its workers gw0, gw1 and so on."""
    name = getattr(config, "workerinput", {}).get("workerid", "")
    return int(re.sub(r"\D", "", name) or 0)


class Summary(Collector):
    """Under plain pytest: writes the results, and lets the verdict decide the exit status."""

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        self._results = None
        if session.exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED:
            self.error = UserError("the selection holds no rule")
        if self.names and not (self.refused or session.config.getoption("collectonly")):
            self._results = self.results()
            session.exitstatus = EXIT_STATUS[self._results.verdict] or session.exitstatus
            try:
                folder.write(self._results, self.settings.folder)
            except UserError as error:
                self.error = error
        if self.error:
            session.exitstatus = EXIT_STATUS["INCOMPLETE"]

    @pytest.hookimpl(trylast=True)
    def pytest_terminal_summary(self) -> None:
        if self._results:
            saved = not isinstance(self.error, Unwritable)
            terminal.show(self._results, Console(), self.settings.folder if saved else None)
        if self.error:
            Console().print(f"Error: {self.error}", markup=False)
