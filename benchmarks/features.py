"""Lists the generator features that each operation of a run reached, and those it did not.

python benchmarks/features.py RESULTS_JSON
"""

import argparse
from collections import Counter
from pathlib import Path

from torchconform.reports import folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    coverage = folder.read(parser.parse_args().results).coverage
    reached = Counter(
        name for each in coverage for name in each.features if not name.startswith("enumerated")
    )
    for each in coverage:
        counts = (f"{name} {each.features.get(name, '-')}" for name in sorted(reached))
        print(f"{each.op}: {', '.join(counts)}")
    print(f"\nOperations that reached each feature, of {len(coverage)}:")
    for name, count in sorted(reached.items()):
        print(f"{name:26} {count}")


if __name__ == "__main__":
    main()
