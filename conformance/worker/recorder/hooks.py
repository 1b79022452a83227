"""Puts the recorder in the way of torch's calls.

A `TorchFunctionMode` sees operations on tensors. What is plain Python is left to `wrappers`.
"""

from __future__ import annotations

import sys
import threading
from typing import Any

from torch.overrides import TorchFunctionMode

from torchconform.worker.recorder import imports, modes, values, wrappers
from torchconform.worker.recorder.calls import Recorder, SeenCall
from torchconform.worker.recorder.frames import RECORDER, TORCH, Owners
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
        if modes.is_traced():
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
        call = describe(*named, caller == TORCH, func, args, kwargs)
        if call is None:
            return func(*args, **kwargs)
        return self.recorder.run(call, frame, func, args, kwargs)


def _without_contents(position: int, keyword: str, args: Any, kwargs: Any) -> tuple[Any, Any]:
    return (
        [values.as_data(item) if index == position else item for index, item in enumerate(args)],
        {name: values.as_data(item) if name == keyword else item for name, item in kwargs.items()},
    )


def describe(
    name: str, form: str, internal: bool, func: Any, args: Any, kwargs: Any
) -> SeenCall | None:
    """A call that a mode saw, as it is to be noted; None if it is not."""
    if internal and (form in ("get", "set") or name in _BOOKKEEPING or is_private(name)):
        return None
    noted = _without_contents(*_CONTENTS[name], args, kwargs) if name in _CONTENTS else None
    return SeenCall(name, form, internal, *(noted or (args, kwargs)), func)


def install(logs: str, roots: list[str], owners: Owners) -> None:
    recorder = Recorder(logs, roots, owners)
    mode = Mode(recorder)
    wrappers.install(recorder, mode)
    for name, module in list(sys.modules.items()):
        if name.split(".")[0] == "torch":
            recorder.watch(module)
    imports.after_each(lambda name: name.startswith("torch."), recorder.watch)
    if threading.active_count() > 1:
        recorder.unseen("Threads that ran before torch was imported were not fully recorded.")
    modes.enter_everywhere(mode)
