"""Scores the gate on programs with known changes: does each get its verdict and its lines?

    python benchmarks/gate_programs.py PROGRAMS ENVIRONMENTS [SCRIPT]... [--itself N] [--show]

PROGRAMS has an `index.json`. Each entry gives a `script`, its `old` and `new` release, its `effect`
and the `lines` of which one must be named; with `exactly`, all of them and no other. ENVIRONMENTS
holds an environment for each release, under its number.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from torchconform.gate.verdict import open_changes
from torchconform.reports import folder
from torchconform.reports.results import Results

KINDS = {
    "crash": {"regression"},
    "result": {"behaviour", "fix", "random", "regression"},
    "warning": {"warning"},
    "slower": {"slower"},
}
VERDICTS = {"crash": {"BLOCK"}, "none": {"PASS"}, "result": {"REVIEW", "BLOCK"}}


def gate(script: Path, entry: dict, old: Path, new: Path, show: bool) -> Results:
    with tempfile.TemporaryDirectory() as place:
        shutil.copyfile(script, Path(place, script.name))
        command = [sys.executable, "-m", "torchconform", "gate", "--old", old, "--new", new]
        command += ["--", *entry.get("launch", []), script.name]
        subprocess.run(command, cwd=place, capture_output=not show)
        return folder.read(Path(place, "torchconform-out"))


def is_right(entry: dict, results: Results) -> bool:
    if results.verdict not in VERDICTS.get(entry["effect"], {"REVIEW"}):
        return False
    if entry["effect"] == "none":
        return True
    wanted = {f"{entry['script']}:{line}" for line in entry["lines"]}
    if entry.get("exactly"):
        return wanted == {site for change in results.changes for site in change.sites}
    fitting = [change for change in open_changes(results) if change.kind in KINDS[entry["effect"]]]
    return any(wanted.intersection(change.sites) for change in fitting)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path)
    parser.add_argument("environments", type=Path)
    parser.add_argument("scripts", nargs="*")
    parser.add_argument("--itself", type=int, metavar="N", help="each control, old against old")
    parser.add_argument("--show", action="store_true", help="the gate's own output")
    given = parser.parse_args()
    entries = json.loads((given.programs / "index.json").read_text())
    entries = [entry for entry in entries if entry["script"] in given.scripts or not given.scripts]
    if given.itself:
        controls = [entry | {"new": entry["old"]} for entry in entries if entry["effect"] == "none"]
        entries = [entry for entry in controls for _ in range(given.itself)]
    right = 0
    for entry in entries:
        old, new = (given.environments.resolve() / entry[side] for side in ("old", "new"))
        started = time.monotonic()
        results = gate(given.programs / entry["script"], entry, old, new, given.show)
        right += (hit := is_right(entry, results))
        found = ", ".join(f"{x.kind} at {' '.join(x.sites)}" for x in open_changes(results))
        seconds = time.monotonic() - started
        row = f"{entry['script']:26} {'ok    ' if hit else 'MISSED'} {seconds:3.0f} s"
        print(f"{row} {results.verdict} {found}", flush=True)
    print(f"{right} of {len(entries)} right")


if __name__ == "__main__":
    main()
