"""Puts the recorder in the way of torch's calls, in every thread and child process.

A `TorchFunctionMode` sees operations on tensors. What is plain Python is left to `wrappers`.
"""

from __future__ import annotations

import atexit
import functools
import multiprocessing.spawn
import os
import runpy
import subprocess
import sys
import threading
from typing import Any

from torch.overrides import TorchFunctionMode

from torchconform.worker.recorder import values, wrappers
from torchconform.worker.recorder.calls import Call, Recorder
from torchconform.worker.recorder.frames import RECORDER, TORCH
from torchconform.worker.recorder.names import Names, is_private

# The position and keyword of the argument that becomes a tensor's contents.
_CONTENTS = {
    "torch.tensor": (0, "data"),
    "torch.as_tensor": (0, "data"),
    "torch.asarray": (0, "obj"),
    "torch.sparse_coo_tensor": (1, "values"),
    "torch.Tensor.new_tensor": (1, "data"),
}
# What torch asks of a tensor for itself, computing nothing.
_BOOKKEEPING = frozenset(
    f"{prefix}.{name}"
    for prefix in ("torch", "torch.Tensor")
    for name in (
        *("size", "dim", "numel", "stride", "storage_offset", "untyped_storage", "data_ptr"),
        *("is_complex", "is_floating_point", "is_contiguous", "element_size", "has_names"),
        *("__len__", "__hash__", "item", "tolist", "detach", "new", "resize_", "empty"),
    )
)


class Mode(TorchFunctionMode):  # type: ignore[misc]
    def __init__(self, recorder: Recorder) -> None:
        self.recorder = recorder
        self.names = Names()

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if wrappers.is_traced():
            return func(*args, **kwargs)
        caller, frame = self.recorder.owners.caller(sys._getframe(1))
        if caller == RECORDER:
            return func(*args, **kwargs)
        named = self.names[func]
        if named is None:
            if caller != TORCH and not isinstance(func, type):
                name = getattr(func, "__name__", type(func).__name__)
                self.recorder.unseen(f"Calls of {name} were not recorded: it has no public name.")
            return func(*args, **kwargs)
        name, form = named
        if caller == TORCH and (form in ("get", "set") or name in _BOOKKEEPING or is_private(name)):
            return func(*args, **kwargs)
        noted = _without_contents(*_CONTENTS[name], args, kwargs) if name in _CONTENTS else None
        call = Call(name, form, caller == TORCH, *(noted or (args, kwargs)), func)
        return self.recorder.run(call, frame, func, args, kwargs)


def _without_contents(position: int, keyword: str, args: Any, kwargs: Any) -> tuple[Any, Any]:
    return (
        [values.as_data(item) if index == position else item for index, item in enumerate(args)],
        {name: values.as_data(item) if name == keyword else item for name, item in kwargs.items()},
    )


def install(logs: str, roots: list[str]) -> Recorder:
    recorder = Recorder(logs, roots)
    mode = Mode(recorder)
    wrappers.install(recorder, mode)
    for name, module in list(sys.modules.items()):
        if name.split(".")[0] == "torch":
            recorder.watch(module)
    follow_threads(recorder, mode)
    follow_processes(recorder)
    mode.__enter__()
    atexit.register(wrappers.leave, mode)
    return recorder


def follow_threads(recorder: Recorder, mode: Mode) -> None:
    """Each thread has its own stack of modes."""
    thread: Any = threading.Thread
    bootstrap = thread._bootstrap_inner

    def bootstrap_in_mode(self: threading.Thread) -> None:
        with mode:
            bootstrap(self)

    thread._bootstrap_inner = bootstrap_in_mode
    if threading.active_count() > 1:
        recorder.unseen("Threads that ran before torch was imported were not fully recorded.")


def follow_processes(recorder: Recorder) -> None:
    """A forked child records as it is. A spawned one starts to as it unpickles its settings."""

    class Launch:
        def __reduce__(self) -> Any:
            script = os.path.join(os.path.dirname(__file__), "launch.py")
            arguments = {"ARGUMENTS": (recorder.logs, recorder.roots)}
            return runpy.run_path, (script, arguments, "__spawned__")

    settings, start = multiprocessing.spawn.get_preparation_data, subprocess.Popen.__init__

    def settings_with_launch(name: str) -> dict[str, Any]:
        return {**settings(name), "torchconform": Launch()}

    @functools.wraps(start)
    def start_noted(self: Any, args: Any, *more: Any, **options: Any) -> None:
        if any(word in str(args) for word in ("python", ".py", "torchrun")):
            recorder.unseen("Python programs that were started as subprocesses were not recorded.")
        start(self, args, *more, **options)

    multiprocessing.spawn.get_preparation_data = settings_with_launch
    subprocess.Popen.__init__ = start_noted  # type: ignore[method-assign]
