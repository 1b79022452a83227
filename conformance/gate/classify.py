"""What kind of change lies between the outcomes of one call on the old build and on the new."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Literal, NamedTuple

import msgspec

from torchconform.reports.results import ChangeKind

#: What the model makes of an outcome; "unjudged" is for a call that has no model.
Standing = Literal["passed", "failed", "unsupported", "unspecified", "unjudged"]
Ending = Literal["returns", "raises", "crash", "hang"]
Warnings = tuple[tuple[str, str], ...]  # category and text

#: The facets of a result, the weightiest first. A difference in one explains those after it.
FACETS = ("type", "exact", "not-finite", "floats", "sharing", "strides", "autograd")
_VALUES = ("exact", "not-finite", "floats")


class Sketch(msgspec.Struct, array_like=True, frozen=True):
    """Enough of many floats to tell other values from other rounding."""

    total: float  # a weighted sum
    slack: float  # how far rounding may move it


class Outcome(msgspec.Struct, array_like=True, frozen=True):
    standing: Standing = "unjudged"
    ending: Ending = "returns"
    step: int = 0  # of a program: the last one that counts
    exception: tuple[str, ...] = ()  # its class, and then the base classes
    fault: tuple[str, ...] = ()  # the symptom of a departure from the model, led by its rule
    facets: dict[str, bytes] = {}  # digests; one that either side lacks is not compared
    sketch: Sketch | None = None  # where floats that pass may differ by more than rounding
    warnings: Warnings = ()

    @property
    def died(self) -> bool:
        return self.ending in ("crash", "hang")


class Warned(msgspec.Struct, frozen=True):
    category: str
    text: str
    site: str = ""  # only a program's warnings have these two
    library: str = ""

    @property
    def gist(self) -> tuple[str, str]:
        return self.category, wording(self.text)


class Difference(NamedTuple):
    kind: ChangeKind
    aspect: str  # "fault", "kernel", "ending", "exception", "warning" or a facet
    detail: tuple[str, ...] = ()  # tells causes apart, and holds no number of the case


def classify(old: Outcome, new: Outcome, seeded: bool = False) -> list[Difference]:
    """The weightiest difference, and any new warnings. `seeded` calls draw random numbers."""
    # A program that went on had no trouble with the step at which the other one stopped.
    passed = Outcome("unjudged" if old.standing == "unjudged" else "passed")
    before, after = (passed if a.step > b.step else a for a, b in ((old, new), (new, old)))
    found = _of_standing(before, after) or _of_ending(before, after) or _of_result(before, after)
    if found and seeded and found.aspect in _VALUES:
        found = Difference("random", found.aspect)
    is_alike = (old.ending, old.step) == (new.ending, new.step)
    gists = new_warnings(as_warned(old.warnings), as_warned(new.warnings)) if is_alike else {}
    warned = [Difference("warning", "warning", gist) for gist in sorted(gists)]
    return [found, *warned] if found else warned


def new_warnings(old: list[Warned], new: list[Warned]) -> dict[tuple[str, str], list[Warned]]:
    """By gist. One that was only reworded, on the same line, is not new."""
    said = {each.gist for each in old}
    dropped = said - {each.gist for each in new}
    reworded = {(each.category, each.site) for each in old if each.gist in dropped}
    found = defaultdict(list)
    for each in new:
        if each.gist not in said and (each.category, each.site) not in reworded:
            found[each.gist].append(each)
    return found


def as_warned(warnings: Warnings) -> list[Warned]:
    return [Warned(*each) for each in warnings]


def layout(shape: Sequence[int], strides: Sequence[int]) -> list[int]:
    """The strides that say where some element lies."""
    return [stride for n, stride in zip(shape, strides) if n > 1] if all(shape) else []


def wording(text: str) -> str:
    """The start of a message, less the sizes and values that it quotes."""
    return re.sub(r"[^a-z]", "", text.lower())[:40]


def _of_standing(old: Outcome, new: Outcome) -> Difference | None:
    if new.died and not old.died:
        return Difference("regression", "fault", new.fault or (new.ending,))
    if old.standing == "failed" and new.standing == "failed":
        if old.ending == "returns" and new.ending == "raises":
            return Difference("regression", "fault", new.fault)
        if old.ending == new.ending == "returns" and old.fault[:2] != new.fault[:2]:
            return Difference("behaviour", "fault", (*old.fault[:2], *new.fault[:2]))
        return None
    if new.standing == "unsupported":
        return Difference("regression", "kernel") if old.ending == "returns" else None
    if old.standing == "unsupported":
        works = new.ending == "returns" and new.standing != "failed"
        return Difference("fix", "kernel") if works else None
    if new.standing == "failed":
        return Difference("regression", "fault", new.fault)
    is_open = new.standing == "unspecified" or "floats" in old.facets.keys() - new.facets.keys()
    if is_open and old.ending == new.ending == "returns":
        return None  # the judge of a baseline may have demanded what today's leaves open
    if old.standing == "failed" or (old.died and not new.died):
        return Difference("fix", "fault", old.fault or (old.ending,))
    return None


def _of_ending(old: Outcome, new: Outcome) -> Difference | None:
    if old.ending == new.ending:
        if old.exception and old.exception[0] not in new.exception:
            return Difference("behaviour", "exception", (old.exception[0], new.exception[0]))
        return None
    kind: ChangeKind = "behaviour"
    if new.ending == "returns" and new.standing in ("passed", "unjudged"):
        kind = "fix"
    elif new.standing == "unjudged" and old.ending == "returns":
        kind = "regression"
    return Difference(
        kind, "ending", (old.ending, new.ending, *old.exception[:1], *new.exception[:1])
    )


def _of_result(old: Outcome, new: Outcome) -> Difference | None:
    shared = [facet for facet in FACETS if facet in old.facets and facet in new.facets]
    differing = [facet for facet in shared if old.facets[facet] != new.facets[facet]]
    for facet in differing:
        if facet != "floats" or _beyond_rounding(old.sketch, new.sketch):
            return Difference("behaviour", facet, new.fault)
    return Difference("rounding", "floats") if differing else None


def _beyond_rounding(old: Sketch | None, new: Sketch | None) -> bool:
    return bool(old and new and abs(old.total - new.total) > old.slack + new.slack)
