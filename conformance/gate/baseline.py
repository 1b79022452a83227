"""One side of a gate, stored: each section's measurement of a build."""

import codecs
import hashlib
import lzma
import os
import zlib
from pathlib import Path

import msgspec

from torchconform.base.errors import UserError
from torchconform.base.files import MAX_BYTES, encode_json, read_json
from torchconform.base.text import one_line
from torchconform.reports.results import Build, Selection

FORMAT = 2  # format 1 is the same, with no step in a context
MAX_SECTION_BYTES = 64 * 2**20  # unpacked
_MUST_AGREE = ("device", "mode", "profile", "seed", "ops", "preload", "declare", "scale", "pinned")


class Baseline(msgspec.Struct, kw_only=True):
    format: int = FORMAT
    build: Build
    selection: Selection
    hypothesis: str = ""  # the release that drew the cases. Any other can replay them
    workload: str | None  # the digest of the workload that was replayed
    sections: dict[str, bytes]
    checksum: str = ""

    def digest(self) -> str:
        """Of the measurements alone, so that a field added later leaves it valid."""
        return hashlib.sha256(msgspec.json.encode(self.sections, order="sorted")).hexdigest()

    def encoded(self) -> bytes:
        """Raises UserError rather than give a file that `read` would refuse."""
        self.checksum = self.digest()
        data = encode_json(self)
        too_large = f"it would be over the limit of {MAX_BYTES:,} bytes" * (len(data) > MAX_BYTES)
        if problem := too_large or self.flaw():
            raise UserError(f"no baseline was written: {problem}; lower --scale")
        return data

    def flaw(self) -> str | None:
        if self.checksum != self.digest():
            return "it is damaged (wrong checksum)"
        for name, packed in self.sections.items():
            try:
                _check_packing(packed)
            except (ValueError, lzma.LZMAError, zlib.error) as error:
                return f"its section {name!r} is unusable ({error})"
        return None

    def check_fits(self, selection: Selection, workload: str | None) -> None:
        for name in _MUST_AGREE:
            saved, asked = getattr(self.selection, name), getattr(selection, name)
            if sorted(saved) != sorted(asked) if name == "ops" else saved != asked:
                raise UserError(
                    f"the baseline was made with {name} {saved!r}, and this gate has {asked!r}"
                )
        if workload is not None and workload != self.workload:
            raise UserError(
                "the baseline was not made with this workload; give it to `baseline` too"
            )


def read(path: Path) -> Baseline:
    baseline = read_json(path, Baseline, what="a baseline", newest=FORMAT)
    if flaw := baseline.flaw():
        raise UserError(one_line(f"cannot read a baseline from {path}: {flaw}", 1000))
    return baseline


def _check_packing(packed: bytes) -> None:
    """It unpacks no more than the limit, whatever the section holds."""
    xz = packed.startswith(b"\xfd7zXZ")
    unpacker = lzma.LZMADecompressor(memlimit=2**27) if xz else zlib.decompressobj()
    if len(unpacker.decompress(packed, MAX_SECTION_BYTES + 1)) > MAX_SECTION_BYTES:
        raise ValueError(f"unpacked, it is over the limit of {MAX_SECTION_BYTES:,} bytes")
    if not unpacker.eof or unpacker.unused_data:
        raise ValueError("it is cut short, or goes on past its end")


def is_baseline(old: str) -> bool:
    """Whether `--old` names a data file, rather than a Python, a folder or a release."""
    path = Path(old)
    if not path.is_file():
        return False
    with path.open("rb") as stream:
        start = stream.read(64).removeprefix(codecs.BOM_UTF8).lstrip()
    return not os.access(path, os.X_OK) or start.startswith(b"{")
