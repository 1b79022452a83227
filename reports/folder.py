"""The results folder: `results.json`, its views, and the reproducers."""

import os
import re
import tempfile
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from urllib.parse import quote

from torchconform.base.errors import UserError
from torchconform.base.files import drafted, encode_json, read_json, write_atomically, writing
from torchconform.base.text import printable
from torchconform.reports import html, junit, markdown
from torchconform.reports.comparison import Comparison
from torchconform.reports.results import FORMAT, Change, Finding, Results

RESULTS = "results.json"
LAST_COMPLETE = "results.last-complete.json"
REPORT = "report.html"
COMPARISON = "comparison.html"
REPRO = "repro"
VIEWS = {REPORT: html.render, "junit.xml": junit.render, "summary.md": markdown.render}


def read(path: Path) -> Results:
    """Read a results file, or the one in a results folder."""
    file = path / RESULTS if os.path.isdir(path) else path
    return read_json(file, Results, what="results", newest=FORMAT)


def check_writable(folder: Path) -> None:
    """Make the folder, and refuse now what `write` would refuse at the end of a long run."""
    with writing(folder):
        for place in (folder, folder / REPRO):
            if os.path.lexists(place) and not place.is_dir():
                raise OSError(f"{place} is not a folder")
        if (folder / REPRO).is_symlink():
            raise OSError(f"{folder / REPRO} is a link, which could lead out of the folder")
        for name in (RESULTS, *VIEWS):
            if (folder / name).is_dir():
                raise OSError(f"{name} in it is a folder")
        folder.mkdir(parents=True, exist_ok=True)
        for place in filter(Path.is_dir, (folder, folder / REPRO)):
            tempfile.TemporaryFile(dir=place).close()


def write(results: Results, folder: Path) -> list[Path]:
    """Write the results, their views and their reproducers in place of an earlier run's.

    Gives the files that were kept under another name.
    """
    fresh = _files_of(results, folder)
    check_writable(folder)
    file, spare = folder / RESULTS, folder / LAST_COMPLETE
    with writing(folder):
        earlier, has_spare = _readable(file), _readable(spare) is not None
        # Only these may be lost: what the earlier run wrote, and nobody has edited.
        written = _earlier_files(earlier, folder)
        ours = {path for path, data in written.items() if _holds(path, data)}
        ours |= {path for path, mine in ((file, earlier), (spare, has_spare)) if mine}
        if results.incomplete and earlier and not earlier.incomplete:
            fresh[spare] = file.read_bytes()
        elif results.incomplete:
            ours.discard(spare)
        fresh[file] = encode_json(results)  # it goes last: whatever it lists is there by then
        lookalikes = filter(_is_named_as_a_reproducer, (folder / REPRO).glob("*.py"))
        in_the_way = [
            path
            for path in sorted({*fresh, *written, *lookalikes} - ours)
            if os.path.lexists(path) and not (path in fresh and _holds(path, fresh[path]))
        ]
        with drafted(fresh):
            kept = list(map(_set_aside, in_the_way))
        for path in ours - fresh.keys():
            path.unlink(missing_ok=True)
    return kept + [spare] * (spare in fresh or (has_spare and spare not in ours))


def write_comparison(
    runs: Sequence[Results], folder: Path, sources: Sequence[Path | None] = ()
) -> Path:
    """Write the page that sets runs side by side. `sources` has where each was read from."""
    links = [_link_to_report(source, folder) if source else None for source in sources]
    page = html.render_comparison(Comparison(runs, links))
    write_atomically({folder / COMPARISON: page.encode()})
    return folder / COMPARISON


def _link_to_report(source: Path, folder: Path) -> str | None:
    """A report beside a file of another name is some other run's."""
    file = source / RESULTS if source.is_dir() else source
    report = file.resolve().with_name(REPORT)
    if file.resolve().name != RESULTS or not report.is_file():
        return None
    return quote(os.fsencode(os.path.relpath(report, os.path.realpath(folder))))


def _reproducers(results: Results, folder: Path) -> dict[Path, bytes]:
    scripts: dict[Path, bytes] = {}
    owners: list[Finding | Change] = [*results.findings, *results.changes]
    for owner in owners:
        if not owner.script:
            continue
        name = owner.repro
        if not (name.isprintable() and re.fullmatch(rf"{REPRO}/[^/\\:]+\.py", name)):
            raise UserError(f"a reproducer's path must be {REPRO}/NAME.py, not {name!r}")
        script = printable(owner.script).encode()
        if scripts.setdefault(folder / name, script) != script:
            raise UserError(f"two different reproducers have the path {name!r}")
    return scripts


def _files_of(results: Results, folder: Path) -> dict[Path, bytes]:
    views = {folder / name: render(results).encode() for name, render in VIEWS.items()}
    return _reproducers(results, folder) | views


def _readable(file: Path) -> Results | None:
    try:
        return read_json(file, Results, what="results", newest=FORMAT)
    except UserError:
        return None


def _earlier_files(earlier: Results | None, folder: Path) -> dict[Path, bytes]:
    try:
        return _files_of(earlier, folder) if earlier else {}
    except UserError:
        return {}


def _is_named_as_a_reproducer(path: Path) -> bool:
    """Such a file would pass for one of this run's, even if no results list it."""
    return bool(re.fullmatch(r".+-([0-9a-f]{6}|[0-9a-f]{8})|counterexample-\d+", path.stem))


def _holds(path: Path, data: bytes) -> bool:
    return path.is_file() and path.stat().st_size == len(data) and path.read_bytes() == data


def _set_aside(path: Path) -> Path:
    names = (path.with_name(f"{path.name}.kept-{number}") for number in count(1))
    return path.rename(next(name for name in names if not os.path.lexists(name)))
