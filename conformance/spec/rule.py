"""A rule: what a result, a finding and a known divergence refer to."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Rule:
    """One documented statement."""

    id: str
    statement: str
    docs: str
    releases: str = ""  # such as ">=2.9"; empty for all
    devices: str = ""  # device types or "accelerator", separated by spaces; empty for all
    op: str = ""  # where a check covers several names; empty for the check's own
    umbrella: bool = False  # whether it answers for whatever its check's programs meet
    needs_values: bool = True  # False if shapes, dtypes, strides and errors can show all of it
    refused: str = ""  # for a refusal, its witness
