"""Scores the suite on planted faults: is each found, how soon, and does its reproducer tell?

    python benchmarks/planted_faults.py [FAULT]... [--seed N]... [--profile NAME] [--no-pinned]

The faults are those of `benchmarks/faults`, and of the folders that PLANTED_PATH names. A fault
counts as caught if a run of its operation gives a finding that no known divergence explains, with a
reproducer that fails with the fault and passes without it.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from torchconform.builds.interpreters import find_python
from torchconform.builds.remote import Died, TaskFailed, Worker
from torchconform.checks import catalogue
from torchconform.registry import built_in
from torchconform.reports.results import Selection
from torchconform.search import eager
from torchconform.spec.bench import Bench

FAULTS = Path(__file__).with_name("faults")


class TimedSearch(eager.Search):
    first: float | None = None  # when the first failure that is not known was seen

    def _count(self, case, trial):
        if self.first is None and trial.failure and not trial.failure.divergence:
            self.first = time.monotonic()
        super()._count(case, trial)


class Planter:
    """Each fresh worker preloads the source of a fault, so torch is imported only once."""

    def __init__(self, python: str, folder: Path) -> None:
        self._module = folder / "chosen_fault.py"
        self._module.touch()
        os.environ["PYTHONPATH"] = os.pathsep.join([str(FAULTS), str(folder)])
        self.worker = Worker(python, preload=[self._module.stem])

    def plant(self, fault: str) -> None:
        self._module.write_text(fault)
        self.worker.discard()
        self.worker.ask("scripts.run", 60, source="")

    def fails(self, script: str, fault: str) -> bool:
        self.plant(fault)
        try:
            self.worker.ask("scripts.run", 10, source=script)
        except (Died, TaskFailed):
            return True
        return False


def score(
    planter: Planter, fault: str, op: str, selection: Selection, kind: str = ""
) -> tuple[float, str] | None:
    """The seconds to the first finding, and what was found."""
    planter.plant(fault)
    for check in catalogue.select(built_in(), [op]):
        started = time.monotonic()
        run = TimedSearch(
            check.operation, check.family, Bench(planter.worker, selection, built_in())
        )
        new = [each for each in run.run().findings if not each.known and kind in ("", each.kind)]
        for finding in new:
            if planter.fails(finding.script, fault) and not planter.fails(finding.script, ""):
                cases = sum(each.cases for each in new)
                return run.first - started, f"{finding.rule} ({finding.kind}, {cases} cases)"
    return None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("faults", nargs="*")
    parser.add_argument("--torch")
    parser.add_argument("--seed", type=int, action="append")
    parser.add_argument("--profile", default="standard")
    parser.add_argument("--no-pinned", action="store_true")
    given = parser.parse_args()
    python = find_python(given.torch)
    listed = json.loads(subprocess.check_output([python, "-B", FAULTS / "planted.py", "--list"]))
    faults = [fault for fault in listed if fault["name"] in given.faults or not given.faults]
    missed = 0
    with tempfile.TemporaryDirectory() as folder:
        planter = Planter(python, Path(folder))
        for seed in given.seed or [0]:
            selection = Selection(profile=given.profile, seed=seed, pinned=not given.no_pinned)
            times = []
            for fault in faults:
                source = f"import os\nos.environ['PLANTED'] = {fault['name']!r}\nimport planted"
                caught = score(planter, source, fault["ops"][0], selection)
                times += caught[:1] if caught else []
                outcome = "{:5.2f} s  {}".format(*caught) if caught else "MISSED"
                print(f"{fault['name']:24} {outcome}", flush=True)
            missed += len(faults) - len(times)
            print(f"seed {seed}: {len(times)} of {len(faults)} caught", flush=True)
            if times:
                print(f"first finding: median {median(times):.2f} s, slowest {max(times):.1f} s")
        planter.worker.close()
    sys.exit(missed > 0)


if __name__ == "__main__":
    main()
