"""Watches a Python that the program started, and then runs the `sitecustomize` that this hides."""

import importlib.machinery
import importlib.util
import json
import os
import runpy
import sys

_FOLDER = os.path.dirname(os.path.abspath(__file__))

if sys.version_info >= (3, 9) and "TORCHCONFORM_WATCH" in os.environ:
    _launch = runpy.run_path(os.path.join(os.path.dirname(_FOLDER), "launch.py"))
    _launch["arm"](json.loads(os.environ["TORCHCONFORM_WATCH"]))

_rest = [entry for entry in sys.path if os.path.abspath(entry) != _FOLDER]
_hidden = importlib.machinery.PathFinder.find_spec("sitecustomize", _rest)
if _hidden and _hidden.loader:
    _hidden.loader.exec_module(importlib.util.module_from_spec(_hidden))
