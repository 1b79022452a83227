"""Gates a program against a build with planted changes: are just the expected lines named?

python benchmarks/gate_planted.py SCRIPT OLD NEW LINE...
"""

import sys
from pathlib import Path

from gate_programs import gate, is_right


def main() -> None:
    script, old, new, *lines = sys.argv[1:]
    entry = {"script": Path(script).name, "effect": "result", "lines": lines, "exactly": True}
    results = gate(Path(script), entry, Path(old).absolute(), Path(new).absolute(), show=True)
    print("just those lines are named" if is_right(entry, results) else "MISSED")


if __name__ == "__main__":
    main()
