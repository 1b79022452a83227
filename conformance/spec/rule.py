"""A rule: what a result, a finding and a known divergence refer to."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

#: A device type. "accelerator" is any but the CPU and `meta`.
Device = Literal["cpu", "cuda", "meta", "accelerator"]


@dataclass(frozen=True)
class Rule:
    """One documented statement."""

    id: str
    statement: str
    docs: str
    releases: str = ""  # such as ">=2.9"; empty for all
    only_on: Sequence[Device] = ()  # empty for all
    op: str = ""  # where a check covers several names; empty for the check's own
    umbrella: bool = False  # whether it answers for whatever its check's programs meet
    needs_values: bool = True  # False if shapes, dtypes, strides and errors can show all of it
    refused: str = ""  # for a refusal, its witness
    is_eager: bool = False  # whether it is left out under torch.compile
    context: str = ""  # the one that it is about, if any
