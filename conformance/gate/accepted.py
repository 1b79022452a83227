"""The file of reviewed changes that users commit. It is only ever added to, so their notes stay.

An entry covers what was reviewed: one cause in one upgrade, with its symptom, size, dtypes and
files. An entry of format 1 has only the change's text, and covers it while that is the same.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import msgspec

from torchconform.base.errors import UserError
from torchconform.base.files import check_format, parse_toml, read_text, write_atomically
from torchconform.base.text import first_few, one_line, unknown
from torchconform.gate.section import files_of
from torchconform.reports.results import Build, Change

FORMAT = 2
DEFAULT_PATH = "torchconform-accepted.toml"
_HEADER = f"""\
# Changes between torch builds that were reviewed. `torchconform accept` adds to this file.
format = {FORMAT}
"""
_FORMAT_LINE = re.compile(r"""^(\s*["']?format["']?\s*=\s*)\w+""", re.MULTILINE)
_GROWTH = 2.0  # a size may vary by this factor, as it does from one machine to the next


class Acceptance(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    id: str
    change: str = ""
    upgrade: str = ""  # such as "2.5.1 to 2.9.1"; empty in format 1
    symptom: str = ""
    size: float | None = None  # None if it has none, or its results did not say
    share: float | None = None
    dtypes: list[str] = []
    files: list[str] = []
    reason: str = ""

    def exceeded_by(self, change: Change, upgrade: str) -> Iterator[str]:
        """How the change is wider or worse than what was reviewed."""
        if not self.upgrade or (self.size is None and change.size is not None):
            is_described = self.change.startswith(f"{change.op}: ")
            if self.change != _text_of(change) if is_described else change.kind == "regression":
                yield f"it was accepted as {self.change or 'an id alone'!r}"
            if not self.upgrade:
                return
        if upgrade != self.upgrade:
            yield f"it was accepted for {self.upgrade}"
        if self.size is not None and change.symptom != self.symptom:
            yield f"it was accepted with {self.symptom or 'another symptom'}"
        if self.size is not None and (change.size or 0) > _GROWTH * self.size:
            yield f"its size grew from {self.size:.2g} to {change.size:.2g}"
        if self.share is not None and (change.share or 0) > _GROWTH * self.share:
            yield f"its share grew from {self.share:.2g} to {change.share:.2g}"
        if dtypes := sorted({*change.dtypes} - {*self.dtypes}):
            yield f"it now also shows in {first_few(dtypes, 4)}"
        if files := sorted({*files_of(change.sites)} - {*self.files}):
            yield f"it now also reaches {first_few(files, 3)}"


class _File(msgspec.Struct, forbid_unknown_fields=True):
    format: int
    accept: list[Acceptance] = []


def upgrade_of(old: Build, new: Build) -> str:
    """The CPU and CUDA builds of a release are one."""
    return " to ".join(build.torch.partition("+")[0] for build in (old, new))


def apply(entries: Iterable[Acceptance], change: Change, upgrade: str) -> None:
    """Marks the change as accepted, or says what grew since the latest entry with its id."""
    for entry in (each for each in entries if each.id.strip() == change.id):
        change.grew = "; ".join(entry.exceeded_by(change, upgrade))
        if not change.grew:
            change.accepted, change.reason = True, entry.reason
            return


def read(path: Path) -> dict[str, Acceptance]:
    """By id, with a number after it for each further entry. An absent file accepts nothing."""
    try:
        table = parse_toml(_text(path))
        check_format(table.get("format", FORMAT), FORMAT)
        _check_keys(table, _File)
        for entry in table["accept"] if isinstance(table.get("accept"), list) else ():
            _check_keys(entry, Acceptance)
        found: dict[str, Acceptance] = {}
        for each in msgspec.convert(table, _File).accept:
            id = each.id.strip()
            found[f"{id} {len(found)}" if id in found else id] = each
        return found
    except (OSError, ValueError, msgspec.ValidationError) as error:
        raise UserError(
            one_line(f"cannot read accepted changes from {path}: {error}", 500)
        ) from None


def _check_keys(table: object, schema: type[msgspec.Struct]) -> None:
    for key in table if isinstance(table, dict) else ():
        if key not in schema.__struct_fields__:
            raise ValueError(unknown("key", key, schema.__struct_fields__))


def add(path: Path, changes: Sequence[Change], upgrade: str, reason: str = "") -> None:
    text = _FORMAT_LINE.sub(rf"\g<1>{FORMAT}", _text(path), count=1)
    for change in changes:
        entry = Acceptance(
            id=change.id,
            change=_text_of(change),
            upgrade=upgrade,
            symptom=change.symptom,
            size=change.size,
            share=change.share,
            dtypes=change.dtypes,
            files=files_of(change.sites),
        )
        fields = msgspec.to_builtins(entry) | {"reason": one_line(reason, 2000)}
        # What JSON makes of these is TOML too.
        lines = [f"{key} = {msgspec.json.encode(value).decode()}" for key, value in fields.items()]
        text = "\n".join([text.rstrip("\n"), "", "[[accept]]", *lines, ""])
    write_atomically({path: text.encode()})


def _text_of(change: Change) -> str:
    return one_line(f"{change.op}: {change.message}", 200)


def _text(path: Path) -> str:
    text = read_text(path) if path.exists() else ""
    return text if text.strip() else _HEADER
