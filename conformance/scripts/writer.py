"""Makes a standalone script of a body of code."""

import hashlib
import re
import textwrap
from collections.abc import Sequence

from torchconform.reference.core.source import with_imports_first
from torchconform.reports.results import Selection
from torchconform.worker.precision import SHORTCUTS

_TORCH_IMPORTS = re.compile(r"^import torch\n((import|from) .*\n)*", re.MULTILINE)
_IMPORTS = {
    r"\bbase64\.": "import base64",
    r"\bfaulthandler\.": "import faulthandler",
    r"\bhashlib\.": "import hashlib",
    r"\bmath\.": "import math",
    r"\bos\.": "import os",
    r"\bsys\.": "import sys",
    r"\bwarnings\.": "import warnings",
    r"\bzlib\.": "import zlib",
    r"\b(inf|nan)\b": "from math import inf, nan",
    r"\bnp\.": "import numpy as np",
    r"": "import torch",
    r"\bF\.": "import torch.nn.functional as F",
}


def waiting(device: str) -> list[str]:
    """The line after which an accelerator has raised its errors."""
    kind = device.partition(":")[0]
    return [] if kind in ("cpu", "meta") else [f"torch.{kind}.synchronize()"]


def script(about: Sequence[str], body: str, selection: Selection) -> str:
    """The body under a comment, and the imports that it needs."""
    device = selection.device
    if re.search(r"\bdevice\b", body):
        body = f"device = torch.empty(0, device={device!r}).device\n{body}"
    body = with_imports_first(body, selection.preload)
    imports = [line for pattern, line in _IMPORTS.items() if re.search(pattern, body)]
    wrapper = textwrap.TextWrapper(96, break_long_words=False, break_on_hyphens=False)
    comments = [f"# {line}" for text in about for line in wrapper.wrap(_printable(text))]
    return with_backend("\n".join([*comments, "", *imports, "", body, ""]), selection)


def with_backend(source: str, selection: Selection) -> str:
    """Sets the device up as the worker did. One that is not torch's own comes from a preload."""
    kind = selection.device.partition(":")[0]
    if kind in ("cpu", "meta"):
        return source
    if kind == "cuda":
        switches = "".join(f"torch.backends.{path} = False\n" for path in SHORTCUTS)
        if switches in source:
            return source
        return _TORCH_IMPORTS.sub(rf"\g<0>\n{switches}", source, count=1)
    lines = (f"import {module}\n" for module in selection.preload)
    missing = "".join(line for line in lines if f"\n{line}" not in source)
    return source.replace("\nimport torch\n", f"\nimport torch\n{missing}", 1)


def path_of(rule: str, source: str) -> str:
    """Within the results folder."""
    return f"repro/{rule.replace('.', '-')}-{hashlib.sha256(source.encode()).hexdigest()[:6]}.py"


def _printable(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)
