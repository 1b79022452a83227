"""Which sections a gate has."""

from torchconform import catalogue
from torchconform.declared import operations
from torchconform.gate.modelled import ModelledOperation
from torchconform.gate.names import PublicNames
from torchconform.gate.saved import SavedFiles
from torchconform.gate.section import Section
from torchconform.gate.streams import RandomStreams
from torchconform.replay.section import ReplayedWorkload
from torchconform.reports.errors import UserError
from torchconform.reports.results import Selection
from torchconform.workload import Workload


def sections(selection: Selection, workload: Workload | None) -> dict[str, Section]:
    """The slowest first. `--op` leaves out all but those operations and the workload."""
    found: list[Section] = [] if workload is None else [ReplayedWorkload(workload)]
    if not selection.ops:
        found += [PublicNames(), RandomStreams(), SavedFiles()]
    names = [check.name for check in catalogue.select(selection.ops)]
    found += [ModelledOperation(operations()[name]) for name in names if name in operations()]
    if not found:
        raise UserError("the gate compares nothing of this selection")
    return {section.name: section for section in found}
