"""Scores the suite on planted faults: is each found, and does its reproducer tell?

    python benchmarks/planted_faults.py FOLDER [FAULT]... [--seed N] [--profile NAME]

FOLDER holds a module `planted` that lists its faults as JSON when run with `--list`, and on import
plants the one that the variable PLANTED names.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TOOL = Path(sys.executable).with_name("torchconform")


def fails(script: Path, environment: dict[str, str]) -> bool:
    code = f"import planted, runpy; runpy.run_path({str(script)!r})"
    done = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True)
    return done.returncode != 0


def score(folder: Path, name: str, op: str, options: list[str]) -> str | None:
    """The rule that caught the fault, with a reproducer that fails with it and passes without."""
    sound = os.environ | {"PYTHONPATH": str(folder), "PLANTED": ""}
    faulty = sound | {"PLANTED": name}
    with tempfile.TemporaryDirectory() as out:
        command = [str(TOOL), "run", "--op", op, "--preload", "planted", "--out", out, *options]
        if subprocess.run(command, env=faulty, capture_output=True).returncode != 1:
            return None
        for finding in json.loads(Path(out, "results.json").read_text())["findings"]:
            script = Path(out, finding["repro"])
            if not finding["known"] and fails(script, faulty) and not fails(script, sound):
                return f"{finding['rule']} ({finding['kind']}, {finding['cases']} cases)"
    return None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("faults", nargs="*")
    parser.add_argument("--seed", default="0")
    parser.add_argument("--profile", default="standard")
    given = parser.parse_args()
    folder, options = given.folder.resolve(), ["--seed", given.seed, "--profile", given.profile]
    listed = json.loads(subprocess.check_output([sys.executable, folder / "planted.py", "--list"]))
    faults = [fault for fault in listed if fault["name"] in given.faults or not given.faults]
    caught = 0
    for fault in faults:
        started = time.monotonic()
        rule = score(folder, fault["name"], fault["ops"][0], options)
        caught += rule is not None
        print(
            f"{fault['name']:24} {time.monotonic() - started:4.0f} s  {rule or 'MISSED'}",
            flush=True,
        )
    print(f"{caught} of {len(faults)} caught")
    sys.exit(caught < len(faults))


if __name__ == "__main__":
    main()
