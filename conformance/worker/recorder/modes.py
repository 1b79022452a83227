"""Keeps a `TorchFunctionMode` on in every thread, and takes it off where it must not be."""

from __future__ import annotations

import atexit
import contextlib
import threading
from collections.abc import Iterator
from typing import Any

import torch
from torch import nn, overrides

# In evaluation these have a fast path, with other rounding, that they don't take under a mode.
FAST_PATHS = (nn.MultiheadAttention, nn.TransformerEncoderLayer, nn.TransformerEncoder)

# True to Dynamo, which reads the recorder's code on its way to the program's.
is_traced = getattr(torch.compiler, "is_dynamo_compiling", None) or torch._utils.is_compiling


def enter_everywhere(mode: Any) -> None:
    """Each thread has its own stack of modes."""
    thread: Any = threading.Thread
    bootstrap = thread._bootstrap_inner

    def bootstrap_in_mode(self: threading.Thread) -> None:
        with mode:
            bootstrap(self)

    thread._bootstrap_inner = bootstrap_in_mode
    mode.__enter__()
    atexit.register(_take_off, mode)


def is_on(mode: Any) -> bool:
    return mode in overrides._get_current_function_mode_stack()


@contextlib.contextmanager
def outside(mode: Any) -> Iterator[None]:
    before = _take_off(mode)
    try:
        yield
    finally:
        _set_stack(before)


def _take_off(mode: Any) -> list[Any]:
    """The program's own modes stay. Gives the stack as it was."""
    stack = overrides._get_current_function_mode_stack()
    _set_stack([each for each in stack if each is not mode])
    return stack


def _set_stack(stack: list[Any]) -> None:
    for _ in overrides._get_current_function_mode_stack():
        overrides._pop_mode()
    for mode in stack:
        overrides._push_mode(mode)
