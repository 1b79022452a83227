"""Lists the features that each argument could have, and hardly gets in a run. It needs no torch.

python benchmarks/features.py [--op OP]... [--seed N] [--least N]
"""

import argparse
from collections import Counter
from itertools import groupby

from torchconform.registry import built_in
from torchconform.reports.results import Selection
from torchconform.search.cases import cases_for
from torchconform.strategies.core.reach import holes, reach


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--op", action="append")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--least", type=int, default=3, help="fewer cases than this are a hole")
    options = parser.parse_args()
    operations, selection = built_in().operations, Selection(seed=options.seed)
    totals: Counter[str] = Counter()
    for op in options.op or operations:
        cases = (each.case for each in cases_for(operations[op], selection))
        found = holes(*reach(op, cases), options.least)
        totals.update(feature for _, feature in found)
        for argument, pairs in groupby(found, lambda pair: pair[0]):
            counts = (f"{pair[1]} {found[pair]}" for pair in pairs)
            print(f"{op}({argument}): {', '.join(counts)}", flush=True)
    print("\nArguments that lack each feature:")
    for feature, count in totals.most_common():
        print(f"{feature:28} {count}")


if __name__ == "__main__":
    main()
