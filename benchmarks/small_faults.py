"""Plants an error of 0.1% in each operation's result, then in its gradient: is each caught?

    python benchmarks/small_faults.py OP_OR_FAMILY... [--profile NAME] [--seed N]

The fault is in one spelling, in float32, and for a result in its last element alone. It counts as
caught as in `planted_faults.py`, with no fixed case, and only by a finding of its own kind.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from planted_faults import Planter, score

from torchconform.registry import built_in
from torchconform.reports.results import Selection
from torchconform.spec.operation import Operation


def path_of(operation: Operation) -> str:
    """Where torch keeps what the operation's cases call."""
    spelling, name = operation.spellings[0], operation.name
    if name in ("SGD", "Adam", "AdamW"):
        return f"torch.optim.{name}.step"
    if spelling.startswith("builtins."):
        return f"torch.nn.{name}.forward" if name[0].isupper() else f"torch.nn.utils.{name}"
    return spelling.replace("F.", "torch.nn.functional.").replace("Tensor.", "torch.Tensor.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="+")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--profile", default="standard")
    given, registry = parser.parse_args(), built_in()
    selection = Selection(profile=given.profile, seed=given.seed, pinned=False)
    chosen = (registry.families.get(name) or [registry.operations[name]] for name in given.names)
    outcomes = []
    with tempfile.TemporaryDirectory() as folder:
        planter = Planter(sys.executable, Path(folder))
        for operation in (each for family in chosen for each in family if each.spellings):
            faults = {"wrong-value": "wrong_value", "wrong-grad": "wrong_gradient"}
            for kind, spoil in list(faults.items())[: 1 + operation.gradient]:
                fault = f"import small\nsmall.plant({path_of(operation)!r}, small.{spoil})"
                outcomes.append(caught := score(planter, fault, operation.name, selection, kind))
                print(
                    f"{operation.name:28} {kind:12}", caught[1] if caught else "MISSED", flush=True
                )
        planter.worker.close()
    print(f"{sum(map(bool, outcomes))} of {len(outcomes)} caught")
    sys.exit(not all(outcomes))


if __name__ == "__main__":
    main()
