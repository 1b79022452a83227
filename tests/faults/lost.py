"""Preloaded into the worker: after some calls the device is gone, for fresh workers too.

LOST names the file that remembers it.
"""

import itertools
import os
from pathlib import Path

import torch

from torchconform.worker import device

_flag, _calls = Path(os.environ["LOST"]), itertools.count()


def _needing_the_device(function):
    def guarded(*args, **kwargs):
        if next(_calls) == 200:
            _flag.touch()
        if _flag.exists():
            raise RuntimeError("the device fell off the bus")
        return function(*args, **kwargs)

    return guarded


if _flag.name:
    torch.cat, torch.empty = _needing_the_device(torch.cat), _needing_the_device(torch.empty)
    device.synchronize = _needing_the_device(device.synchronize)
