"""A pytest plugin for a gated program: pytest catches what its tests raise."""

from __future__ import annotations

import os
import sys
from typing import Any

import pytest

_watch = getattr(sys.modules.get("torchconform.worker.program.watch"), "current", None)


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_cmdline_main(config: Any) -> Any:
    """xdist deals out tests as its workers come free, which no two runs do alike."""
    if _watch and _watch.in_lockstep and getattr(config.option, "numprocesses", None):
        config.option.numprocesses, config.option.dist = 0, "no"
        _watch.deals_tests = True
    yield


def pytest_runtest_setup(item: Any) -> None:
    """A test that is dealt out must draw the same numbers whichever tests came before it."""
    if _watch and (_watch.deals_tests or "PYTEST_XDIST_WORKER" in os.environ):
        _watch.seeds.sow(item.nodeid)


def pytest_exception_interact(node: Any, call: Any) -> None:
    if _watch and call.excinfo:
        error = call.excinfo.value
        _watch.failed((error.__cause__ or error) if call.when == "collect" else error, node.nodeid)
