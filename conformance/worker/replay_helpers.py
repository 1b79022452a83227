"""What replayed code calls beside torch. A reproducer gets a copy of the functions that it uses."""

from __future__ import annotations

import io
from typing import Any

import torch


def pattern(like: Any) -> Any:
    """Fixed values between -1 and 1, which no random stream decides."""
    steps = (torch.arange(like.numel()) * 37 + 90) % 101 - 50
    return (steps / 64).reshape(like.shape).to(like.device, like.dtype)


def settled(module: Any) -> Any:
    """The module with fixed parameters."""
    for parameter in module.parameters():
        parameter.data.copy_(pattern(parameter) / 4)
    return module


def with_gradients(optimiser: Any) -> Any:
    for group in optimiser.param_groups:
        for parameter in group["params"]:
            parameter.grad = pattern(parameter)
    return optimiser


def saved(content: Any) -> io.BytesIO:
    file = io.BytesIO()
    torch.save(content, file)
    file.seek(0)
    return file


def backward(result: Any) -> None:
    """Through every tensor of the result that autograd made."""
    if isinstance(result, (tuple, list)):
        for item in result:
            backward(item)
    elif isinstance(result, torch.Tensor) and result.grad_fn is not None:
        result.backward(pattern(result), retain_graph=True)


def next_draw() -> list[int]:
    """Tells how far the default generator has got."""
    return torch.empty(2, dtype=torch.int32).random_().tolist()
