"""Saves a sample and describes what it holds. Reproducers quote `contents`."""

from __future__ import annotations

import warnings
from typing import Any


def contents(value: Any) -> Any:
    """Nested containers and tensors, as plain values."""
    if isinstance(value, dict):
        return {key: contents(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [contents(item) for item in value]
    if not hasattr(value, "layout"):
        return value
    dense = value.detach().to_dense()
    form = (type(value).__name__, str(value.dtype), str(value.layout), value.device.type)
    return (*form, value.requires_grad, list(dense.shape), dense.stride(), dense.tolist())


def save(source: str) -> dict[str, Any]:
    """Run `source`, which writes `saved` into the buffer `file`."""
    found: dict[str, Any] = {}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        exec(source, found)
    return {"file": found["file"].getvalue(), "contents": repr(contents(found["saved"]))}
