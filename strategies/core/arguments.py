"""Which arguments of a call go by position, and which by keyword."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import Any

from torchconform.reference.core.case import Case, Input, Step, call
from torchconform.strategies.core.draw import Draw


def spelled(
    draw: Draw, *args: Any, keywords: Mapping[str, Any] | None = None, **either: Any
) -> Step:
    """A call that may give the last few of `either` by keyword. `keywords` always go so."""
    items = list(either.items())
    cut = draw.varied(range(len(items))) if draw.sometimes(0.35) else len(items)
    return call(*args, *dict(items[:cut]).values(), **dict(items[cut:]), **(keywords or {}))


def passing(draw: Draw, input: Input, positions: Sequence[str], options: dict[str, Any]) -> Step:
    """The same for options that may be absent: after a gap in `positions`, all go by keyword."""
    leading = list(takewhile(options.__contains__, positions))
    if draw.sometimes(0.5):
        leading = leading[: draw.varied(range(len(leading) + 1))]
    keywords = {name: value for name, value in options.items() if name not in leading}
    return call(input, *(options[name] for name in leading), **keywords)


def without_out(draw: Draw, made: Step, spelling: str) -> Step | Case:
    """For the one spelling of an operation that takes no out=: a whole case gets none."""
    is_whole = draw.spelling == spelling and not draw.smooth
    return Case.of(replace(made, function=spelling)) if is_whole else made
