"""In a launcher that the tests share, each worker takes the surroundings of the test it serves."""

import importlib
import json
import os
import sys
from pathlib import Path

_launcher, _surroundings = os.getpid(), Path(os.environ["SURROUNDINGS"])


def _adopt():
    if os.getppid() == _launcher and _surroundings.exists():
        folder, environment = json.loads(_surroundings.read_text())
        os.chdir(folder)
        os.environ.clear()
        os.environ.update(environment)
        sys.path[:0] = filter(None, environment.get("PYTHONPATH", "").split(os.pathsep))
        importlib.invalidate_caches()


os.register_at_fork(after_in_child=_adopt)
