"""The last step of a command: write the results, show them, and say how to exit."""

from pathlib import Path

from rich.console import Console

from torchconform.reports import folder, terminal
from torchconform.reports.results import Results

EXIT_STATUS = {"PASS": 0, "FAIL": 1, "BLOCK": 1, "INCOMPLETE": 2, "REVIEW": 3}


def publish(results: Results, out: Path) -> int:
    folder.write(results, out)
    terminal.show(results, Console(), out)
    return EXIT_STATUS[results.verdict]
