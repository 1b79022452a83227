"""Writes a failure as a standalone script that exits non-zero exactly where the fault is."""

import base64
import hashlib
import re
import textwrap
import zlib
from collections.abc import Sequence

import numpy as np

from torchconform.check import Rule
from torchconform.compiled.plan import Plan
from torchconform.reference.core.case import Case, Input
from torchconform.reference.core.fills import HALF_PERIOD, Fill
from torchconform.reference.core.shapes import dense_strides
from torchconform.reference.core.source import literal, step_lines, with_imports_first
from torchconform.reports.results import Selection
from torchconform.setups import USUAL
from torchconform.trial import Failure
from torchconform.worker.precision import SHORTCUTS

_MOST_LISTED = 300  # cells; a longer storage is packed
_PACKED = re.compile(r"bytearray\(zlib\.decompress\(base64\.b64decode\('[^']*'\)\)\)")
_TORCH_IMPORTS = re.compile(r"^import torch\n((import|from) .*\n)*", re.MULTILINE)
_HANG_SECONDS = 20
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
_MUST_RAISE = """\
try:
{step}
except Exception as error:
    assert "INTERNAL ASSERT" not in str(error), error
"""
_ACCEPTED = """\
else:
    raise AssertionError("the call should have been refused")
"""


def reproducer(failure: Failure, selection: Selection) -> str:
    mismatch = failure.mismatch
    *lines, last = _failure_lines(failure, selection)
    last = "\n".join([last, *waiting(selection.device)])
    if mismatch.kind == "hang":
        seconds = _HANG_SECONDS * (10 if failure.compiled else 1)
        lines.append(f"faulthandler.dump_traceback_later({seconds}, exit=True)")
    if mismatch.setup:
        lines.append(mismatch.setup)
    if mismatch.assertion:
        lines += [last, f"assert {mismatch.assertion}"]
    elif mismatch.kind == "refuses-valid":
        lines.append(last)
    else:  # what dies need only not die: the docs may well leave the call open
        guarded = _MUST_RAISE.format(step=textwrap.indent(last, "    "))
        lines.append((guarded + _ACCEPTED * (mismatch.kind == "accepts-invalid")).rstrip())
    about = (f"{failure.rule.id}: {failure.rule.statement}", f"Found: {mismatch.message}")
    return script([*about, failure.rule.docs], "\n".join(lines), selection)


def waiting(device: str) -> list[str]:
    """The line after which an accelerator has raised its errors."""
    kind = device.partition(":")[0]
    return [] if kind in ("cpu", "meta") else [f"torch.{kind}.synchronize()"]


def script(about: Sequence[str], body: str, selection: Selection) -> str:
    """The body under a comment, and the imports that it needs."""
    device = selection.device
    if re.search(r"\bdevice\b", body):
        body = f"device = torch.empty(0, device={device!r}).device\n{body}"
    body = with_imports_first(body)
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


def path_of(rule: Rule, source: str) -> str:
    """Within the results folder."""
    return f"repro/{rule.id.replace('.', '-')}-{hashlib.sha256(source.encode()).hexdigest()[:6]}.py"


def program_text(failure: Failure, selection: Selection) -> str:
    """The inputs and the steps alone, for a reader."""
    return abridged(_failure_lines(failure, selection))


def _failure_lines(failure: Failure, selection: Selection) -> list[str]:
    device, setup = selection.device, failure.setup
    mode = selection.mode if failure.compiled else "eager"
    lines = case_lines(failure.case, failure.mismatch.step, device, mode)
    if device == "cpu" and (setup.threads != USUAL.threads or "size:large" in failure.features):
        lines.insert(0, f"torch.set_num_threads({setup.threads})")
    variables = [f'os.environ["{name}"] = "{value}"' for name, value in setup.environment.items()]
    return variables + lines


def abridged(lines: Sequence[str]) -> str:
    lines = [_PACKED.sub("...", line) for line in lines]
    return "\n".join(
        line if len(line) < 400 else f"{line[:200]} ... {line[-160:]}" for line in lines
    )


def _printable(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


def case_lines(case: Case, last_step: int, device: str, mode: str = "eager") -> list[str]:
    count = last_step + 1
    used = Case.of(*case.steps[:count]).inputs
    inputs = [f"{case.names[tensor]} = {_input(tensor, device)}" for tensor in used]
    if mode != "eager" and (plan := Plan.of(case)):
        return inputs + plan.lines(mode)
    return inputs + step_lines(case)[:count]


def _input(tensor: Input, device: str) -> str:
    if tensor.place == "numpy":
        return _ndarray(tensor)
    moved = ", device=device" if tensor.place == "device" and device != "cpu" else ""
    plain = (tensor.strides, tensor.size) == (dense_strides(tensor.shape), tensor.numel())
    if plain and 0 < tensor.size <= _MOST_LISTED:
        nested = literal(tensor.cells.reshape(tensor.shape).tolist())
        text = f"torch.tensor({nested}, dtype={tensor.dtype}{moved})"
    else:
        text = f"{_storage(tensor, moved)}.as_strided({tensor.shape}, {tensor.strides}"
        text += f", {tensor.offset}).detach()" if tensor.requires_grad else f", {tensor.offset})"
    if tensor.neg:
        text = f"torch._neg_view({text})"
    text += ".conj()" * tensor.conj
    return text + ".requires_grad_()" * tensor.requires_grad


def _storage(tensor: Input, moved: str) -> str:
    if tensor.size <= _MOST_LISTED:
        return f"torch.tensor({literal(tensor.cells.tolist())}, dtype={tensor.dtype}{moved})"
    cells, to_device = tensor.cells, ".to(device)" if moved else ".clone()"
    if tensor.data == tensor.data[: tensor.dtype.numpy.itemsize] * tensor.size:
        return (
            f"torch.full(({tensor.size},), {literal(cells[0].item())}, dtype={tensor.dtype}{moved})"
        )
    if counted := _counted(tensor):
        return f"{counted}.to({tensor.dtype}){'.to(device)' * bool(moved)}"
    return f"torch.frombuffer({_packed(tensor)}, dtype={tensor.dtype}){to_device}"


def _counted(tensor: Input) -> str | None:
    """A counting sequence, which is what shrinking ends at, needs no listing."""
    fill = tensor.contents
    start = fill.seed if isinstance(fill, Fill) else 0
    counted = np.arange(start, start + tensor.size)
    for period in (None, 2, HALF_PERIOD):
        if np.array_equal(
            tensor.cells, tensor.dtype.round(counted % period if period else counted)
        ):
            text = f"torch.arange({start}, {start + tensor.size})"
            return f"({text} % {period})" if period else text
    return None


def _packed(tensor: Input) -> str:
    text = base64.b64encode(zlib.compress(tensor.data)).decode()
    return f"bytearray(zlib.decompress(base64.b64decode({text!r})))"


def _ndarray(tensor: Input) -> str:
    dtype, size = repr(tensor.dtype.name), tensor.dtype.numpy.itemsize
    if tensor.size <= _MOST_LISTED:
        cells = f"np.array({literal(tensor.cells.tolist())}, {dtype})"
    else:
        cells = f"np.frombuffer({_packed(tensor)}, {dtype}).copy()"
    strides = tuple(stride * size for stride in tensor.strides)
    return f"np.ndarray({tensor.shape}, {dtype}, {cells}, {tensor.offset * size}, {strides})"
