"""Follows the program into the processes that it starts, and names them alike in every run.

A forked child goes on as it is. Any other Python finds `startup/sitecustomize.py` on its path.
"""

from __future__ import annotations

import atexit
import functools
import inspect
import json
import multiprocessing.process
import os
import re
import shutil
import subprocess
import sys
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

from torchconform.worker.recorder.frames import Owners

SETTINGS = "TORCHCONFORM_WATCH"  # `startup/` reads it too
STARTUP = os.path.join(os.path.dirname(__file__), "startup")
LAUNCH = os.path.join(os.path.dirname(__file__), "launch.py")
_PYTHON = os.path.realpath(sys.executable)
_OPTIONS = re.compile(r"-(?=.)[bBdEiIOPqRsSuv]*(?:[WX].+|(?P<wants_value>[WX]))?")
_NAME = "TORCHCONFORM_PROCESS"
MAIN = "main"


class Process:
    """A child is named for the line that started it, and for how many that line started before."""

    def __init__(self, settings: dict[str, Any], owners: Owners) -> None:
        self._settings, self._owners = json.dumps(settings), owners
        self.name = os.environ.get(_NAME, MAIN) if SETTINGS in os.environ else MAIN
        self._children: Counter[str] = Counter()
        self._next = ""
        os.environ.update(self._variables(os.environ, f"{self.name}/shell"))
        os.register_at_fork(before=self._name_fork, after_in_child=self._be_fork)
        self._follow_subprocesses()
        self._follow_spawns()

    def child(self, kind: str) -> str:
        line = self._owners.nearest_line(sys._getframe(1))
        place = f"{kind} {line[1] if line else ''}"
        self._children[place] += 1
        return f"{self.name}/{place}.{self._children[place]}"

    def _name_fork(self) -> None:
        self._next = self.child("fork")

    def _be_fork(self) -> None:
        self.name = self._next
        self._children.clear()

    def _variables(self, present: Mapping[Any, Any], name: str) -> dict[str, str]:
        paths = [path for path in present.get("PYTHONPATH", "").split(os.pathsep) if path]
        path = os.pathsep.join(dict.fromkeys([STARTUP, *paths]))
        return {SETTINGS: self._settings, _NAME: name, "PYTHONPATH": path}

    def _follow_subprocesses(self) -> None:
        start: Any = subprocess.Popen.__init__
        signature = inspect.signature(start)

        @functools.wraps(start)
        def start_followed(*args: Any, **kwargs: Any) -> None:
            call = signature.bind(*args, **kwargs)
            given, command = call.arguments.get("env"), call.arguments["args"]
            given = os.environ if given is None else given
            # Torch starts compilers and the like, and each release starts others.
            words = map(str, command if isinstance(command, (list, tuple)) else [command])
            script = next((os.path.basename(word) for word in words if word.endswith(".py")), "")
            call.arguments["env"] = {**given, **self._variables(given, self.child(script))}
            if isinstance(command, (list, tuple)) and not call.arguments.get("shell"):
                call.arguments["args"] = self._through_launcher(list(command))
            start(*call.args, **call.kwargs)

        subprocess.Popen.__init__ = start_followed  # type: ignore[method-assign]

    def _through_launcher(self, command: list[Any]) -> list[Any]:
        """With -I, -E or -S, Python does not look for `sitecustomize` on its path."""
        words = list(map(os.fsdecode, command))
        if not words or os.path.realpath(shutil.which(words[0]) or "") != _PYTHON:
            return command
        end = 1
        while end < len(words) and (option := _OPTIONS.fullmatch(words[end])):
            end += 2 if option["wants_value"] else 1
        is_deaf = any(re.match(r"-[^WX]*[IES]", word) for word in words[1:end])
        if not is_deaf or end >= len(words) or re.match(r"-(?![cm]$)", words[end]):
            return command
        return [*command[:end], LAUNCH, self._settings, *command[end:]]

    def _follow_spawns(self) -> None:
        start = multiprocessing.process.BaseProcess.start

        @functools.wraps(start)
        def start_named(process: Any) -> None:
            os.environ[_NAME] = self.child("spawn")
            try:
                start(process)
            finally:
                os.environ[_NAME] = f"{self.name}/shell"

        multiprocessing.process.BaseProcess.start = start_named  # type: ignore[method-assign,assignment]


def at_end(action: Callable[[], None]) -> None:
    """Also where the process ends without Python's clean-up, as those of multiprocessing do."""
    leave = os._exit

    def _exit(status: int) -> Any:
        try:
            action()
        finally:
            leave(status)

    atexit.register(action)
    os._exit = _exit
