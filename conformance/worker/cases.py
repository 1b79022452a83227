"""Runs a case's steps, and reports every live tensor after each."""

from __future__ import annotations

import contextlib
import functools
import math
import sys
import warnings
from collections.abc import Iterator
from typing import Any

import torch
import torch.nn.functional as F

from torchconform.worker import device, memory

_DEEPEST = 64  # lists in lists, in a result
_LONGEST_REPR = 1000


def run_each(cases: list[tuple[list[Any], list[str]]]) -> Iterator[dict[str, Any]]:
    """A step is reported before the next starts, so that a crash has an owner."""
    with _catching_warnings() as caught:
        for inputs, steps in cases:
            yield from _run([memory.Spec(*fields) for fields in inputs], steps, caught)


def _run(
    inputs: list[memory.Spec], steps: list[str], caught: list[Any]
) -> Iterator[dict[str, Any]]:
    try:
        scope, watcher = with_inputs(inputs)
    except memory.Unbuildable as error:
        yield {"error": device.describe_error(error)}
        return
    for k, source in enumerate(steps):
        caught.clear()
        try:
            exec(_compiled(source), scope)
            device.synchronize()
        except Exception as error:
            if "region" in scope:
                scope["region"].close()
            yield {"error": device.describe_error(error)}
            return
        warned = list(map(_described, caught))
        result = watcher.add_result(f"y{k}", scope[f"y{k}"])
        yield {"result": result, **watcher.snapshot(), "warnings": warned}


def fresh_scope() -> dict[str, Any]:
    modules = {"torch": torch, "F": F, "np": sys.modules.get("numpy")}
    return {**modules, "device": device.current(), "inf": math.inf, "nan": math.nan}


def with_inputs(inputs: list[memory.Spec]) -> tuple[dict[str, Any], Watcher]:
    scope, watcher = fresh_scope(), Watcher()
    for k, spec in enumerate(inputs):
        scope[f"x{k}"] = memory.build(spec)
        watcher.add_input(f"x{k}", scope[f"x{k}"], spec.data)
    return scope, watcher


@contextlib.contextmanager
def _catching_warnings() -> Iterator[list[Any]]:
    """Even those that torch gives once in a process."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        torch.set_warn_always(True)
        try:
            yield caught
        finally:
            torch.set_warn_always(False)


def _described(warning: Any) -> tuple[str, str]:
    text = str(warning.message).partition(" (Triggered internally")[0][:200]
    return warning.category.__name__, text.encode("utf-8", "replace").decode()


@functools.lru_cache(maxsize=4096)
def _compiled(source: str) -> Any:
    return compile(source, "<case>", "exec")


class Watcher:
    """Keeps every tensor of a case alive, so that an address has one owner, and notes changes."""

    def __init__(self) -> None:
        self.live: dict[str, Any] = {}
        self.leaves: list[str] = []
        self.versions: dict[str, int] = {}
        self.contents: dict[str, bytes] = {}

    def add_input(self, name: str, array: Any, data: bytes) -> None:
        self.live[name], self.contents[name] = array, data
        self.versions[name] = getattr(array, "_version", 0)
        if getattr(array, "requires_grad", False):
            self.leaves.append(name)

    def snapshot(self) -> dict[str, Any]:
        grads = {f"{leaf}.grad": self.live[leaf].grad for leaf in self.leaves}
        arrays = dict(self.live)
        for key, grad in grads.items():
            if grad is not None:
                arrays[key] = _with_memory(grad)
        blocks: dict[str, memory.Block] = {}  # each is named after the first tensor in it
        first_names: dict[int, str] = {}
        tensors = {}
        for key, array in arrays.items():
            seen = tensors[key] = memory.layout(array)
            seen["first_name"] = first_names.setdefault(id(array), key)
            version = getattr(array, "_version", 0)
            seen["bumped"] = version != self.versions.get(key, version)
            self.versions[key] = version
            block = memory.Block(array)
            if block.size:
                owner = next((owner for owner, known in blocks.items() if known.holds(block)), key)
                seen["block"] = owner
                seen["byte_offset"] = block.first - blocks.setdefault(owner, block).start
        contents = {owner: block.read() for owner, block in blocks.items()}
        changed = {key: data for key, data in contents.items() if data != self.contents.get(key)}
        self.contents = contents
        return {"tensors": tensors, "changed": changed}

    def add_result(self, name: str, value: Any, within: tuple[int, ...] = ()) -> Any:
        """Gives its structure, with its tensors by name. `within` has the ids of its containers."""
        if memory.is_array(value):
            if oddity := self._oddity(value):
                return {"odd": oddity}
            self.live[name] = _with_memory(value)
            return {"tensor": name}
        if isinstance(value, (tuple, list)):
            if id(value) in within or len(within) == _DEEPEST:
                return {"repr": "[...]"}
            within += (id(value),)
            items = [self.add_result(f"{name}[{k}]", item, within) for k, item in enumerate(value)]
            return {"tuple" if isinstance(value, tuple) else "list": items}
        if isinstance(value, torch.device):
            return {"repr": "device" if value == device.current() else f"torch.device('{value}')"}
        if value is torch.default_generator:
            return {"repr": "torch.default_generator"}
        if isinstance(value, torch.autograd.graph.Node):
            return {"repr": "torch.autograd.graph.Node"}
        return {"repr": _shown(value)}

    def _oddity(self, array: Any) -> str | None:
        """What sets it apart from a plain tensor. Another device may need a subclass of its own."""
        if not isinstance(array, torch.Tensor):
            return None
        kind = type(array)
        if kind is not torch.Tensor and array.is_cpu and kind not in map(type, self.live.values()):
            return f"a {kind.__name__}"
        if array.layout is not torch.strided:
            return f"a tensor with layout {array.layout}"
        return "a nested tensor" if array.is_nested else None


def _with_memory(array: Any) -> Any:
    """Autograd's own zeros, as a gradient or a tangent, have none."""
    is_lazy = isinstance(array, torch.Tensor) and array._is_zerotensor()
    return array.new_zeros(array.shape) if is_lazy else array


def _shown(value: Any) -> str:
    try:
        text = repr(value)
    except Exception as error:
        text = f"a {type(value).__name__} whose repr raises {type(error).__name__}"
    text = text if len(text) <= _LONGEST_REPR else text[:_LONGEST_REPR] + "..."
    return text.encode("utf-8", "backslashreplace").decode()
