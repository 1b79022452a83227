"""Decides which calls and lookups are new, and keeps the journal of them."""

from __future__ import annotations

import contextlib
import functools
import importlib
import inspect
import os
import sys
from collections.abc import Callable, Hashable
from types import FrameType, ModuleType
from typing import Any, NamedTuple

import torch

# By name, since an attribute of a watched module is slow to get.
from torch import Tensor, is_grad_enabled, is_inference_mode_enabled
from torch._C import DisableTorchFunction, _get_tracing_state, _is_any_autocast_enabled

from torchconform.worker.recorder import values
from torchconform.worker.recorder.frames import (
    LIBRARY,
    PROGRAM,
    STAND_IN,
    Owners,
    invoke_as,
    spell_library_line,
    spell_sites,
)
from torchconform.worker.recorder.journal import BACKWARD, BEGUN, CAPACITY, ENDED, VARIANTS, Journal
from torchconform.worker.recorder.names import without_defaults

INTERNAL_VARIANTS = 2  # an optimiser alone makes a dozen calls for each parameter
_MISSING = object()
_UNWATCHED = ("torch._C", "torch._dynamo", "torch._inductor", "torch._VF")  # they are too busy


class SeenCall(NamedTuple):
    name: str
    form: str
    internal: bool
    args: Any  # as they are to be noted, which is not always as they are passed
    kwargs: dict[str, Any]
    filled_by: Any = None  # a function that has added its defaults to `kwargs`


class Recorder:
    def __init__(self, logs: str, roots: list[str], owners: Owners) -> None:
        self.logs, self.roots, self.owners = logs, roots, owners
        self._watched_module = self._module_class()
        self._begin_journal()
        os.register_at_fork(after_in_child=self._begin_journal)

    def _begin_journal(self) -> None:
        self.journal = Journal(self.logs)
        self._slots: dict[Hashable, int] = {}
        self._invokers: dict[int, Any] = {}
        self._variants: dict[Hashable, list[int]] = {}
        self._written: set[Hashable] = set()
        self.journal.write(torch=str(torch.__version__))

    def run(self, call: SeenCall, frame: FrameType, function: Any, args: Any, kwargs: Any) -> Any:
        """Note the call first, since the process may die in it, and then make it."""
        counts = self.journal.counts
        slot = self._slot(call, frame)
        if slot is None:
            return function(*args, **kwargs)
        counts[slot + BEGUN] += 1
        try:
            result = self._invokers[slot](function, args, kwargs)
        except Exception as error:
            if counts is self.journal.counts:  # and not in a process that the call forked
                self._move_to_raised(slot, call, frame, error)
            raise
        counts[slot + ENDED] += 1
        _flag_on_backward(counts, slot + BACKWARD, result)
        return result

    def note(self, call: SeenCall, frame: FrameType) -> Callable[[Any], None] | None:
        """For a call that the caller makes itself. It gives a function for the call's results."""
        if (slot := self._slot(call, frame)) is None:
            return None
        self.journal.counts[slot + ENDED] += 1
        return functools.partial(_flag_on_backward, self.journal.counts, slot + BACKWARD)

    def _move_to_raised(
        self, slot: int, call: SeenCall, frame: FrameType, error: Exception
    ) -> None:
        counts = self.journal.counts
        counts[slot + BEGUN] -= 1
        raised = self._slot(call, frame, type(error).__name__)
        if raised is not None:
            counts[raised + BEGUN] += 1
            counts[raised + ENDED] += 1

    def _slot(self, call: SeenCall, frame: FrameType, exception: str | None = None) -> int | None:
        if _get_tracing_state():  # even reading a shape would enter the trace
            self.unseen("Calls made while torch.jit.trace was tracing were not recorded.")
            return None
        line = self.owners.nearest_line(frame)
        if line is None and call.internal and not self.owners.library_line(frame):
            return None
        context = call[:3], line, exception, _grad_mode(), autocast_dtype()
        arguments = (*call.args, *call.kwargs.values())
        try:
            with DisableTorchFunction():
                exact = context, *call.kwargs, *[values.key(item, True) for item in arguments]
                slot = self._slots.get(exact)
                if slot is not None:
                    return slot
                pattern = context, *call.kwargs, *[values.key(item, False) for item in arguments]
                variants = self._variants.setdefault(pattern, [])
                if len(variants) >= (INTERNAL_VARIANTS if call.internal else VARIANTS):
                    return variants[-1]
                slot = self.journal.add_call(self._describe(call, line, exception), hash(pattern))
        except Exception as error:
            self._give_up(call, error)
            return None
        if slot is None:
            self.unseen(f"Distinct calls after a process's first {CAPACITY:,} were not recorded.")
            return None
        self._invokers[slot] = invoke_as(frame)
        variants.append(slot)
        self._slots[exact] = slot
        return slot

    def _describe(self, call: SeenCall, line: tuple[str, int] | None, exception: str | None) -> Any:
        return {
            "name": call.name,
            "form": call.form,
            **values.encode_arguments(call.args, without_defaults(call.filled_by, call.kwargs)),
            "internal": call.internal,
            "grad_mode": _grad_mode(),
            "autocast": autocast_dtype(),
            "outcome": "raised" if exception else "returned",
            "exception": exception,
            "sites": spell_sites(line, self.roots),
        }

    def remember(self, instance: object, constructor: SeenCall) -> None:
        try:
            with DisableTorchFunction():
                values.remember(instance, constructor.name, constructor.args, constructor.kwargs)
        except Exception as error:
            self._give_up(constructor, error)

    def _give_up(self, call: SeenCall, error: Exception) -> None:
        """The program must go on, however odd its arguments are."""
        self.unseen(f"A call of {call.name} could not be described ({type(error).__name__}).")

    def unseen(self, sentence: str) -> None:
        if sentence not in self._written:
            self._written.add(sentence)
            self.journal.write(unseen=sentence)

    def watch(self, module: ModuleType) -> None:
        """From now on, note the names that the program takes from this module of torch."""
        if type(module) is ModuleType and not module.__name__.startswith(_UNWATCHED):
            module.__class__ = self._watched_module

    def _module_class(self) -> type[ModuleType]:
        owners, look_up, get_frame = self.owners, ModuleType.__getattribute__, sys._getframe

        class module(ModuleType):  # named as in Python's own messages
            def __getattribute__(this, name: str) -> Any:
                frame = get_frame(1)
                if owners[frame.f_code.co_filename] not in (PROGRAM, LIBRARY):
                    return look_up(this, name)
                value = _MISSING
                try:
                    value = look_up(this, name)
                    return value
                finally:
                    self._note_lookup(look_up(this, "__name__"), name, value, frame)

            def __reduce__(this) -> Any:  # cloudpickle knows a module by its exact type
                return importlib.import_module, (this.__name__,)

        return module

    def _write_once(self, lookup: dict[str, Any]) -> None:
        """A library takes the same name in hundreds of lines."""
        if lookup["name"] not in self._written:
            self._written.add(lookup["name"])
            self.journal.write(lookup=lookup)

    def _note_lookup(self, module: str, name: str, value: Any, frame: FrameType) -> None:
        line = frame.f_code.co_filename, frame.f_lineno
        if (module, name, line) in self._written or frame.f_code.co_name == STAND_IN:
            return
        self._written.add((module, name, line))
        if self.owners[line[0]] == LIBRARY:
            # What it asks for with `hasattr` it can do without.
            if name in frame.f_code.co_names and (library := spell_library_line(*line)):
                sites = spell_sites(self.owners.nearest_line(frame), self.roots)
                self._write_once({"name": f"{module}.{name}", "sites": sites, "library": library})
            return
        # C code has no frame of its own, so its lookups of private names seem to be the program's.
        spelled = name in frame.f_code.co_names or name in frame.f_code.co_consts
        if name.isidentifier() and (spelled or not name.startswith("_")):
            sites = spell_sites(line, self.roots)
            lookup = {"name": f"{module}.{name}", "found": value is not _MISSING, "sites": sites}
            self.journal.write(lookup=lookup, function=inspect.isroutine(value))


def _flag_on_backward(counts: memoryview, index: int, result: Any) -> None:
    if counts[index] or not is_grad_enabled():
        return
    with DisableTorchFunction():
        for item in result[: values.MAX_ITEMS] if isinstance(result, (tuple, list)) else (result,):
            if isinstance(item, Tensor) and item.requires_grad:
                # Torch refuses the history of some views whose base was written in place.
                with contextlib.suppress(RuntimeError):
                    if item.grad_fn is not None:
                        item.grad_fn.register_prehook(lambda _: counts.__setitem__(index, 1))


def _grad_mode() -> str:
    if is_grad_enabled():
        return "enabled"
    return "inference" if is_inference_mode_enabled() else "no_grad"


def autocast_dtype() -> str | None:
    if not _is_any_autocast_enabled():
        return None
    on_gpu = torch.is_autocast_enabled()
    if hasattr(torch, "get_autocast_dtype"):
        dtype = torch.get_autocast_dtype("cuda" if on_gpu else "cpu")
    else:
        dtype = torch.get_autocast_gpu_dtype() if on_gpu else torch.get_autocast_cpu_dtype()
    return values.dtype_name(dtype)
