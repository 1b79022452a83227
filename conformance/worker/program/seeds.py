"""Starts every run from the same seeds, which the program is free to replace."""

from __future__ import annotations

import os
import random
import sys
import zlib
from types import ModuleType
from typing import Any

from torchconform.worker.recorder import imports
from torchconform.worker.recorder.processes import Process


class Seeds:
    def __init__(self, seed: int, process: Process) -> None:
        self._seed, self._process = seed, process
        self._entropy = random.Random()
        self.sow(process.name)
        os.register_at_fork(after_in_child=self._after_fork)
        imports.after("numpy.random", self._seed_numpy)
        imports.after("torch", self._seed_torch)

    def sow(self, name: str) -> None:
        # No program would choose this number, so torch's seed tells whether the program set one.
        self.ours = zlib.crc32(f"{self._seed} {name}".encode())
        random.seed(self.ours)
        self._entropy.seed(self.ours)
        for module, seed in (("numpy.random", self._seed_numpy), ("torch", self._seed_torch)):
            if module in sys.modules:
                seed(sys.modules[module])

    def _after_fork(self) -> None:
        """Only what would be fresh in the child anyway."""
        random.seed(f"{self._seed} {self._process.name}")
        self._entropy.seed(random.random())

    def _seed_numpy(self, module: Any) -> None:
        module.seed(self.ours)
        module.bit_generator.randbits = self._entropy.getrandbits  # for `default_rng()`

    def _seed_torch(self, module: ModuleType) -> None:
        module.manual_seed(self.ours)
