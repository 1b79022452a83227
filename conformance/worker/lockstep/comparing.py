"""Compares one of the follower's tensors with the leader's on the tape, and says what it finds."""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from torchconform.worker import rounding
from torchconform.worker.lockstep import judging
from torchconform.worker.lockstep.calls import Origin, PendingCall
from torchconform.worker.lockstep.findings import Findings
from torchconform.worker.lockstep.lanes import Lane
from torchconform.worker.lockstep.tape import Source
from torchconform.worker.lockstep.tensors import Outline, dense, name_of, precision_of

# Their elements are drawn independently, so a wrong distribution shows in a single result.
_INDEPENDENT = re.compile(r"rand(n|int)?(_like)?|(init\.)?\w*(normal|uniform|bernoulli)_?|dropout")


class Subject(NamedTuple):
    """What a tensor is, and so who is blamed for it and how closely it must agree."""

    origin: Origin
    aspect: str  # "values", "gradient", "write", "state" or "input"
    call: PendingCall
    rerun: judging.Rerun | None = None
    is_chain: bool = False  # many operations lie behind it
    terms: Callable[[], float] = float  # gives the size of what may have cancelled in it
    part: str = ""  # which of a unit's tensors


def read_if_different(source: Source, tensor: Tensor, old: Outline) -> tuple[Tensor, Tensor] | None:
    """Old's values and new's, both dense."""
    ours = dense(tensor)
    theirs = source.read_unless_equal(
        ours.data_ptr(), old.size, lambda: torch.empty(old.shape, dtype=ours.dtype, device="cpu")
    )
    return None if theirs is None else (theirs, ours.detach())


def misfit(tensor: Tensor | None, old: Outline) -> tuple[str, str, str] | None:
    """The aspect in which a tensor cannot take old's values, and each side's."""
    if tensor is None:
        return "type", "a dense tensor", "another kind of tensor"
    if name_of(tensor.dtype) != old.dtype:
        return "dtype", old.dtype, name_of(tensor.dtype)
    if tensor.shape != old.shape:
        return "shape", str(old.shape), str(tuple(tensor.shape))
    return None


class Comparer:
    def __init__(self, findings: Findings) -> None:
        self._findings = findings
        self._explained: dict[Hashable, float] = {}  # units that float64 has put down to rounding
        self.doubted: set[Hashable] = set()  # calls whose gradient would have liked a rerun

    def is_beyond_rounding(self, lane: Lane, subject: Subject, old: Tensor, new: Tensor) -> bool:
        origin, gap = subject.origin, judging.measure(old, new)
        eps = max(origin.eps, precision_of(old.dtype))
        units = gap.units(eps)
        key = subject.call.key, subject.aspect, old.shape
        if units <= (max(rounding.plain(eps), self._explained.get(key, 0)) if eps else 0):
            if units:
                self._findings.rounded(origin.op, units)
            return False
        aspect = "parted" if origin.parted else subject.aspect
        aspect = "draws" if origin.drew and aspect != "gradient" else aspect
        verdict = None
        if subject.rerun and not origin.drew and not self._findings.has(origin, aspect):
            verdict = judging.second_opinion(old, new, gap, eps, subject.rerun)
        if verdict == "rounding":
            self._explained[key] = min(2 * units, rounding.piled_up(eps))
        elif verdict is None and eps and not gap.exact and subject.aspect != "state":
            self.doubted.add(subject.call.key)
            allowed = (rounding.piled_up if subject.is_chain else rounding.unchecked)(eps)
            cancelled = rounding.unchecked(eps) * rounding.ulp(eps, 0, subject.terms())
            verdict = "rounding" if units <= allowed or gap.largest <= cancelled else None
        if verdict == "rounding":
            self._findings.rounded(origin.op, units)
            return False
        size = gap.largest / gap.size if gap.size else float(bool(gap.largest))
        details: dict[str, Any] = {"size": min(size, 1e30), "dtype": name_of(old.dtype)}
        if not self._findings.has(origin, aspect):
            details |= self._first_look(subject, old, new, gap, eps)
            details["is_wrong"] = verdict == "wrong"
        self._findings.add(lane, origin, aspect, subject.aspect == "input", **details)
        return True

    def _first_look(
        self, subject: Subject, old: Tensor, new: Tensor, gap: judging.Gap, eps: float
    ) -> dict[str, Any]:
        origin, symptom = subject.origin, gap.symptom
        self._findings.note_for_replay(subject.call)
        if origin.drew:
            is_independent = subject.aspect != "input" and _INDEPENDENT.fullmatch(origin.op)
            if is_independent and judging.is_other_distribution(old, new):
                symptom = "distribution"
        elif subject.rerun and not judging.repeats(new, eps, subject.rerun):
            symptom = "unsteady"
        allowed = 0 if gap.exact else rounding.plain(eps) * rounding.ulp(eps, gap.size)
        return {
            "symptom": symptom,
            "part": subject.part,
            "share": judging.share_beyond(old, new, allowed),
            "values": self._findings.keep_values(subject.call, subject.rerun, old),
        }
