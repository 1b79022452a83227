"""The summary at the end of a run: one screen, with the rest left to the report."""

from collections.abc import Iterator
from pathlib import Path

from rich.console import Console
from rich.text import Text

from torchconform.reports.folder import REPORT
from torchconform.reports.results import Finding, Results
from torchconform.reports.summary import DID_NOT_REPEAT, Summary
from torchconform.reports.text import counted, one_line, printable

MAX_FINDINGS = 3
MAX_CALL_LINES = 3
MAX_CAVEATS = 3
COLOURS = {"PASS": "green", "FAIL": "red", "BLOCK": "red"}


def show(results: Results, console: Console, folder: Path | None) -> None:
    """Print the summary. `folder` is where the results were written, if anywhere."""
    for line in _lines(Summary(results), folder, max(console.width, 60)):
        line.plain = line.plain.encode(console.encoding, "replace").decode(console.encoding)
        console.print(line, soft_wrap=True)  # a path with a line break in it can't be copied


def _lines(summary: Summary, folder: Path | None, width: int) -> Iterator[Text]:
    for finding in summary.new[:MAX_FINDINGS]:
        yield from _finding(finding, folder, width)
        yield Text()
    if rest := summary.new[MAX_FINDINGS:]:
        rules = ", ".join(dict.fromkeys(finding.rule for finding in rest))
        yield Text(one_line(f"... and {counted(len(rest), 'more finding')}: {rules}", 2 * width))
        yield Text()

    # The verdict follows the findings, so that it is what stays on a small screen.
    verdict = summary.results.verdict
    style = f"bold reverse {COLOURS.get(verdict, 'yellow')}"
    yield Text.assemble((f" {verdict} ", style), " ", (summary.headline, "bold"))
    for line in (summary.build, summary.scope, *summary.counts):
        yield Text(one_line(line, 2 * width))
    if summary.known:
        yield Text(f"Known divergences: {summary.divergences:,}")
    for heading, items in summary.caveats.items():
        shown = [one_line(item, 2 * width) for item in items[:MAX_CAVEATS]]
        if hidden := len(items) - len(shown):
            shown.append(f"and {hidden:,} more")
        yield Text.assemble((f"{heading}: ", "yellow"), "; ".join(shown))
    if folder is not None:
        yield Text(f"Report: {printable(str(folder / REPORT))}")


def _finding(finding: Finding, folder: Path | None, width: int) -> Iterator[Text]:
    kind = finding.kind if finding.repeats else f"{finding.kind}, {DID_NOT_REPEAT}"
    yield Text.assemble((one_line(finding.rule), "bold red"), f" ({one_line(kind)})")
    yield Text(f"  {one_line(finding.message, 2 * width - 2)}")
    call = finding.call.splitlines()
    if len(call) > MAX_CALL_LINES:  # the inputs come first, and the failing call last
        call = ["...", *call[1 - MAX_CALL_LINES :]]
    for line in call:
        yield Text(f"    {one_line(line, width - 4)}", style="cyan")
    if folder is not None and finding.script:
        yield Text(f"  {printable(str(folder / finding.repro))}", style="dim")
