"""Scores the generators on real bugs: how many generated cases show each, with no fixed case?

    python benchmarks/real_bugs.py [ID]... [--profile NAME] [--seed N] [--environments FOLDER]

The bugs are those of `real_bugs.txt`. A case counts if it fails as the bug's known divergence says,
and if the reproducer that the run gives for it fails too. FOLDER holds an environment for each
release, under its number; without it, the releases are installed.
"""

import argparse
from collections import defaultdict
from pathlib import Path

from torchconform.builds.interpreters import find_python
from torchconform.builds.remote import Died, TaskFailed, Worker
from torchconform.checks import catalogue
from torchconform.registry import built_in
from torchconform.reports.results import Finding, Selection
from torchconform.spec.bench import Bench


def bugs_by_release(wanted: list[str]) -> dict[str, list[tuple[str, str]]]:
    """Each as its divergence's id, and the operation to run."""
    ops = {known.id: known.op for known in built_in().divergences}
    found = defaultdict(list)
    for line in Path(__file__).with_suffix(".txt").read_text().splitlines():
        name, release, *op = line.split()
        if name != "#" and (name in wanted or not wanted):
            found[release].append((name, op[0] if op else ops[name]))
    return found


def reproduces(worker: Worker, finding: Finding) -> bool:
    worker.discard()
    try:
        worker.ask("scripts.run", 30, source=finding.script)
    except (Died, TaskFailed):
        return True
    finally:
        worker.discard()
    return False


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ids", nargs="*")
    parser.add_argument("--profile", default="standard")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--environments", type=Path, default=Path())
    given = parser.parse_args()
    selection = Selection(profile=given.profile, seed=given.seed, pinned=False)
    checks = catalogue.checks(built_in())
    counts = []
    for release, bugs in bugs_by_release(given.ids).items():
        with Worker(find_python(str(given.environments / release))) as worker:
            bench = Bench(worker, selection, built_in())
            reports = {op: checks[op].run(bench) for op in {op for _, op in bugs}}
            for name, op in bugs:
                own = [each for each in reports[op].findings if each.divergence == name]
                counts.append(sum(each.cases for each in own if reproduces(worker, each)))
                print(f"{name:44} {release:7} {counts[-1] or 'MISSED'}", flush=True)
    print(f"{sum(map(bool, counts))} of {len(counts)} rediscovered")


if __name__ == "__main__":
    main()
