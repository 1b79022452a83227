"""Runs a fixed script of the suite, and undoes what it did to the handling of warnings."""

from __future__ import annotations

import warnings
from typing import Any

import torch


def run(source: str) -> None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            exec(source, {"__name__": "script"})
        finally:
            torch.set_warn_always(False)


def outcome(source: str) -> str:
    """What the function `outcome` of a gate's reproducer gives."""
    scope: dict[str, Any] = {"__name__": "script"}
    try:
        exec(source, scope)
        return scope["outcome"]()
    finally:
        torch.set_warn_always(False)
