"""Run as a script by the user's Python: `launch.py LOGS SCRIPT|-m MODULE [ARG]...`.

The program imports torch itself, as it may set up the environment first. Recording starts then.
"""

from __future__ import annotations

import builtins
import contextlib
import importlib.machinery
import os
import runpy
import sys
import types
from collections.abc import Iterator
from typing import Any

FOLDER = os.path.dirname(os.path.abspath(__file__))


@contextlib.contextmanager
def own_package() -> Iterator[None]:
    """Make the recorder importable for a moment, and leave its name free for the program."""

    def take_out() -> dict[str, types.ModuleType]:
        names = [name for name in list(sys.modules) if name.split(".")[0] == "torchconform"]
        return {name: sys.modules.pop(name) for name in names}

    programs = take_out()
    package = sys.modules["torchconform"] = types.ModuleType("torchconform")
    package.__path__ = [os.path.dirname(os.path.dirname(FOLDER))]
    try:
        yield
    finally:
        take_out()
        sys.modules.update(programs)


class TorchFinder:
    """Leaves the finding to the other finders, and acts once a module of torch has run."""

    def __init__(self, logs: str, roots: list[str]) -> None:
        self.logs, self.roots = logs, roots
        self.recorder: Any = None

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name != "torch" and not (self.recorder and name.startswith("torch.")):
            return None
        others = (finder for finder in sys.meta_path if not isinstance(finder, TorchFinder))
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec and isinstance(spec.loader, importlib.machinery.SourceFileLoader):
            loader: Any = spec.loader

            def exec_module(module: types.ModuleType) -> None:
                del loader.exec_module
                loader.exec_module(module)
                self.imported(module)

            loader.exec_module = exec_module
        return spec

    def imported(self, module: types.ModuleType) -> None:
        if self.recorder:
            self.recorder.watch(module)
            return
        with own_package():
            from torchconform.worker.recorder import hooks

        self.recorder = hooks.install(self.logs, self.roots)


def arm(logs: str, roots: list[str]) -> None:
    if any(type(finder).__name__ == TorchFinder.__name__ for finder in sys.meta_path):
        return
    finder = TorchFinder(logs, roots)
    sys.meta_path.insert(0, finder)
    if "torch" in sys.modules:
        finder.imported(sys.modules["torch"])


def run_as_main(command: list[str]) -> None:
    main: Any = types.ModuleType("__main__")
    main.__builtins__ = builtins
    sys.modules["__main__"] = main
    if command[0] == "-m":
        sys.argv[:] = ["-m", *command[2:]]
        runpy._run_module_as_main(command[1])  # type: ignore[attr-defined]  # what `python -m` calls
        return
    sys.argv[:] = command
    main.__file__, main.__cached__ = os.path.abspath(command[0]), None
    main.__loader__ = importlib.machinery.SourceFileLoader("__main__", main.__file__)
    code = main.__loader__.source_to_code(main.__loader__.get_data(main.__file__), main.__file__)
    exec(code, vars(main))


def without_recorder(trace: types.TracebackType | None) -> types.TracebackType | None:
    frames = []
    while trace:
        code = trace.tb_frame.f_code
        if os.path.dirname(code.co_filename) != FOLDER and code.co_name != "<recorded>":
            frames.append((trace.tb_frame, trace.tb_lasti, trace.tb_lineno))
        trace = trace.tb_next
    for frame in reversed(frames):
        trace = types.TracebackType(trace, *frame)
    return trace


def main() -> None:
    logs, *command = sys.argv[1:]
    home = os.getcwd() if command[0] == "-m" else os.path.dirname(os.path.realpath(command[0]))
    if not getattr(sys.flags, "safe_path", False):
        sys.path[0] = home
    arm(logs, [os.getcwd(), home])
    try:
        run_as_main(command)
    except Exception as error:
        error.__traceback__ = without_recorder(error.__traceback__)
        sys.excepthook(type(error), error, error.__traceback__)
        sys.exit(1)


if __name__ == "__main__":
    main()
elif __name__ == "__spawned__":  # see `hooks.follow_processes`
    arm(*globals()["ARGUMENTS"])
