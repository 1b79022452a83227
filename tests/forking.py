"""Imports torch once, and runs each script that a line of stdin names as the program of a fork.

It runs no tensor operation itself, since a fork after OpenMP has started hangs.
"""

import gc
import importlib
import json
import os
import resource
import runpy
import sys

import torch.fx.experimental.symbolic_shapes  # noqa: F401  a first backward pass imports it


def run(path, fault, folder, environment):
    for descriptor, name in ((1, "stdout"), (2, "stderr")):
        os.dup2(os.open(f"{path}.{name}", os.O_WRONLY | os.O_CREAT), descriptor)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.path[:0] = filter(None, environment.get("PYTHONPATH", "").split(os.pathsep))
    if fault:
        importlib.import_module(fault)
    runpy.run_path(path, run_name="__main__")


resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
gc.freeze()  # or each fork would take torch apart as it exits
for line in sys.stdin:
    if not os.fork():
        run(**json.loads(line))
        break
    print(os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
