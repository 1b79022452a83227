"""Scores replay on known changes: does each probe, recorded as a workload, get the right kind?

    python benchmarks/upgrade_changes.py CHANGES_JSON ENVIRONMENTS [NAME]... [--keep FOLDER]

CHANGES_JSON lists entries with `name`, `probe`, `before`, `after` and `kinds`. ENVIRONMENTS holds
an environment for each release, under its number.
"""

import argparse
import contextlib
import json
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

from torchconform.builds.interpreters import find_python
from torchconform.builds.remote import Worker
from torchconform.gate import workload
from torchconform.gate.replay.section import ReplayedWorkload
from torchconform.registry import built_in
from torchconform.reports.results import Change, Selection
from torchconform.spec.bench import Bench

TOOL = Path(sys.executable).with_name("torchconform")
PREAMBLE = ("import ", "torch.manual_seed(")


def recorded(entry: dict, environment: Path, folder: Path) -> workload.Workload:
    script, output = f"{entry['name']}.py", folder / f"{entry['name']}.json"
    if not output.exists():
        (folder / script).write_text(entry["probe"] + "\n")
        command = [TOOL, "record", "--torch", environment, "-o", output, script]
        subprocess.run(command, cwd=folder, capture_output=True)  # some probes crash
    return workload.read(output)


def is_right(entry: dict, changes: list[Change]) -> bool:
    lines = enumerate(entry["probe"].splitlines(), 1)
    own = {f"{entry['name']}.py:{k}" for k, line in lines if not line.startswith(PREAMBLE)}
    kinds = {change.kind for change in changes if own.intersection(change.sites)}
    return bool(kinds.intersection(entry["kinds"])) if entry["kinds"] else not changes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("changes", type=Path)
    parser.add_argument("environments", type=Path)
    parser.add_argument("names", nargs="*")
    parser.add_argument(
        "--keep", type=Path, help="for workloads, which are reused, and reproducers"
    )
    given = parser.parse_args()
    entries = json.loads(given.changes.read_text())
    entries = [entry for entry in entries if entry["name"] in given.names or not given.names]
    environments, right = given.environments.resolve(), 0
    with contextlib.ExitStack() as stack:
        folder = (given.keep or Path(stack.enter_context(tempfile.TemporaryDirectory()))).resolve()
        (folder / "repro").mkdir(parents=True, exist_ok=True)

        @cache
        def bench(release: str) -> Bench:
            python = find_python(str(environments / release))
            return Bench(stack.enter_context(Worker(python)), Selection(), built_in())

        for entry in entries:
            old, new = entry["before"][-1], entry["after"][0]
            section = ReplayedWorkload(recorded(entry, environments / old, folder))
            changes = section.compare(section.measure(bench(old)), bench(new), bench(old)).changes
            changes = [change for change in changes if change.op != "workload"]  # what went unseen
            for change in changes:
                (folder / change.repro).write_text(change.script)
            right += (hit := is_right(entry, changes))
            found = ", ".join(f"{change.kind} of {change.op}" for change in changes) or "no change"
            print(f"{entry['name']:30} {'ok    ' if hit else 'MISSED'} {found}", flush=True)
    print(f"{right} of {len(entries)} right")


if __name__ == "__main__":
    main()
