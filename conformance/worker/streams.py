"""Draws a seeded random stream."""

from __future__ import annotations

import array
import warnings
from typing import Any

import torch


def draw(source: str) -> dict[str, Any]:
    """Run `source`, which leaves a flat tensor in `drawn` and a list of integers in `after`."""
    found: dict[str, Any] = {}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        exec(source, found)
    drawn = found["drawn"]
    real = drawn.is_floating_point()
    return {
        "cells": array.array("d" if real else "q", drawn.tolist()).tobytes(),
        "epsilon": torch.finfo(drawn.dtype).eps if real else 0.0,
        "after": found["after"],
    }
