"""The states of torch's random generators."""

from __future__ import annotations

import ctypes
from typing import Any

import torch


def in_use(kwargs: dict[str, Any]) -> list[torch.Generator]:
    if isinstance(given := kwargs.get("generator"), torch.Generator):
        return [given]
    if not torch.cuda.is_initialized():
        return [torch.default_generator]
    return [torch.default_generator, torch.cuda.default_generators[torch.cuda.current_device()]]


def states_of(generators: list[torch.Generator]) -> list[bytes]:
    states = [generator.get_state() for generator in generators]
    return [ctypes.string_at(state.data_ptr(), state.numel()) for state in states]


def restore(generators: list[torch.Generator], states: list[bytes]) -> None:
    for generator, state in zip(generators, states):
        generator.set_state(torch.frombuffer(bytearray(state), dtype=torch.uint8).clone())
