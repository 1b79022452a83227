"""Writes a failure as a standalone script that exits non-zero exactly where the fault is."""

import textwrap

from torchconform.builds.dispatch import USUAL
from torchconform.reports.results import Selection
from torchconform.scripts.cases import abridged, case_lines
from torchconform.scripts.writer import (
    script,
    waiting,
)
from torchconform.search.trial import Failure

_HANG_SECONDS = 20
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


def program_text(failure: Failure, selection: Selection) -> str:
    """The inputs and the steps alone, for a reader."""
    return abridged(_failure_lines(failure, selection))


def _failure_lines(failure: Failure, selection: Selection) -> list[str]:
    device, dispatch = selection.device, failure.dispatch
    mode = selection.mode if failure.compiled else "eager"
    lines = case_lines(failure.case, failure.mismatch.step, device, mode)
    if device == "cpu" and (dispatch.threads != USUAL.threads or "size:large" in failure.features):
        lines.insert(0, f"torch.set_num_threads({dispatch.threads})")
    variables = [
        f'os.environ["{name}"] = "{value}"' for name, value in dispatch.environment.items()
    ]
    return variables + lines
