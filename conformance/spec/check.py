"""What one pytest item is: a check with its rules, run on a bench, giving a report."""

from collections.abc import Sequence
from typing import Protocol

import hypothesis
import msgspec

from torchconform.reports.results import Build, Coverage, Finding, Mnist
from torchconform.spec.bench import Bench
from torchconform.spec.rule import Rule


class Report(msgspec.Struct, kw_only=True):
    """What one check found. It travels from an xdist worker as JSON."""

    name: str
    build: Build | None = None
    hypothesis: str = hypothesis.__version__  # where the check ran
    cases: dict[str, int] = {}  # by rule id
    not_applicable: list[str] = []  # rules that don't hold for this build
    not_checked: list[str] = []  # rules on what the device cannot show
    unsupported: bool = False  # whether the build could not run a witness, which leaves rules idle
    findings: list[Finding] = []
    coverage: Coverage | None = None
    stale: list[str] = []
    incomplete: list[str] = []
    not_tested: list[str] = []
    mnist: Mnist | None = None


class Check(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def family(self) -> str: ...

    @property
    def rules(self) -> Sequence[Rule]: ...

    def run(self, bench: Bench) -> Report: ...
