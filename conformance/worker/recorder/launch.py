"""Run as a script by the user's Python: `launch.py SETTINGS SCRIPT|-m MODULE|-c CODE [ARG]...`.

SETTINGS is JSON. Its `role` is "record", or one of the gate's (see `worker/program/watch.py`).
"""

from __future__ import annotations

import builtins
import importlib.machinery
import importlib.util
import json
import os
import runpy
import sys
import types
from typing import Any

FOLDER = os.path.dirname(os.path.abspath(__file__))
_ARMED = "torchconform.worker.recorder.processes"


def arm(settings: dict[str, Any]) -> None:
    """Import the worker without the tool around it, which the program may want to import itself."""
    if _ARMED in sys.modules:
        return
    is_installed = importlib.util.find_spec("torchconform") is not None
    package = sys.modules["torchconform"] = types.ModuleType("torchconform")
    package.__path__ = [os.path.dirname(os.path.dirname(FOLDER))]
    from torchconform.worker.recorder import frames, imports, processes

    owners = frames.Owners()
    process = processes.Process(settings, owners)

    def record(_: object) -> None:
        hooks = importlib.import_module("torchconform.worker.recorder.hooks")
        hooks.install(settings["logs"], settings["roots"], owners)

    if settings["role"] == "record":
        imports.after("torch", record)
    else:
        importlib.import_module("torchconform.worker.program.watch").start(
            settings, owners, process
        )
    if is_installed:
        del sys.modules["torchconform"]


def run_as_main(command: list[str]) -> None:
    main: Any = types.ModuleType("__main__")
    main.__builtins__ = builtins
    sys.modules["__main__"] = main
    if command[0] == "-m":
        sys.argv[:] = ["-m", *command[2:]]
        runpy._run_module_as_main(command[1])  # type: ignore[attr-defined]  # what `python -m` calls
        return
    if command[0] == "-c":
        sys.argv[:] = ["-c", *command[2:]]
        exec(compile(command[1], "<string>", "exec"), vars(main))
        return
    sys.argv[:] = command
    main.__file__, main.__cached__ = os.path.abspath(command[0]), None
    main.__loader__ = importlib.machinery.SourceFileLoader("__main__", main.__file__)
    code = main.__loader__.source_to_code(main.__loader__.get_data(main.__file__), main.__file__)
    exec(code, vars(main))


def main() -> None:
    settings, command = json.loads(sys.argv[1]), sys.argv[2:]
    home = (
        os.getcwd() if command[0] in ("-m", "-c") else os.path.dirname(os.path.realpath(command[0]))
    )
    sys.path[:] = [entry for entry in sys.path if entry != FOLDER]
    arm({"roots": [os.getcwd(), home], **settings})
    from torchconform.worker.recorder.frames import without_recorder

    if not getattr(sys.flags, "safe_path", sys.flags.isolated):
        sys.path.insert(0, home)
    try:
        run_as_main(command)
    except Exception as error:
        error.__traceback__ = without_recorder(error.__traceback__)
        sys.excepthook(type(error), error, error.__traceback__)
        sys.exit(1)


if __name__ == "__main__":
    main()
