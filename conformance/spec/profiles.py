"""How many cases a run generates."""

from typing import NamedTuple


class Profile(NamedTuple):
    cases: int  # generated for each operation
    #: Whether it adds second derivatives, other thread counts and other CPU capabilities.
    thorough: bool = False


PROFILES = {"quick": Profile(64), "standard": Profile(1000), "deep": Profile(3200, thorough=True)}
