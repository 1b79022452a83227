"""Which sections a gate has."""

from torchconform.base.errors import UserError
from torchconform.checks import catalogue
from torchconform.checks.catalogue import OperationCheck
from torchconform.gate.modelled.section import ModelledOperation
from torchconform.gate.names import PublicNames
from torchconform.gate.replay.section import ReplayedWorkload
from torchconform.gate.saved import SavedFiles
from torchconform.gate.section import Section
from torchconform.gate.streams import RandomStreams
from torchconform.gate.workload import Workload
from torchconform.registry import load
from torchconform.reports.results import Selection


def sections(selection: Selection, workload: Workload | None) -> dict[str, Section]:
    """The slowest first. `--op` leaves out all but those operations and the workload."""
    found: list[Section] = [] if workload is None else [ReplayedWorkload(workload)]
    if not selection.ops:
        found += [PublicNames(), RandomStreams(), SavedFiles()]
    checks = catalogue.select(load(selection.declare), selection.ops)
    found += [ModelledOperation(c.operation) for c in checks if isinstance(c, OperationCheck)]
    if not found:
        raise UserError("the gate compares nothing of this selection")
    return {section.name: section for section in found}
