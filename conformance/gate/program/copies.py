"""Throwaway copies of the working folder."""

import contextlib
import os
import re
import shlex
import shutil
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from torchconform.base.errors import UserError
from torchconform.base.text import in_bytes, one_line
from torchconform.gate.program.program import Program

MAX_BYTES = 2**30
MAX_FILES = 50_000
_CACHES = {"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache"}

Listing = dict[str, tuple[int, int]]  # each file's size and time of change


class WorkingFolder:
    """It is read once, so that all runs start from the same files."""

    def __init__(self, program: Program, scratch: Path) -> None:
        self.real, self._scratch = program.folder.resolve(), scratch
        self._shared = {self._inside(path) for path in program.share}
        self._check_size()
        self.original = scratch / "original"
        with _copying():
            self._copy_real()

    def copy(self, source: Path, place: Path) -> Path:
        """It lies among links to the real folder's neighbours, so that `../data` is still there."""
        copy = place / self.real.relative_to(self.real.anchor)
        with _copying():
            shutil.copytree(source, copy, symlinks=True, ignore=_special_files)
        for real, mirror in zip(self.real.parents, copy.parents):
            with contextlib.suppress(PermissionError):
                for name in set(os.listdir(real)) - set(os.listdir(mirror)):
                    (mirror / name).symlink_to(real / name)
        return copy

    def moved(self, text: str, copy: Path) -> str:
        """An argument or a variable, with the paths that lead into the folder led into the copy."""
        pattern = rf"(?:^|(?<=[=:,]))(file://)?{re.escape(str(self.real))}(?=$|[/:,])"
        return re.sub(pattern, lambda found: f"{found[1] or ''}{copy}", text)

    def _inside(self, path: Path) -> Path:
        place = Path(os.path.abspath(self.real / path))
        place = place.parent.resolve() / place.name
        if self.real not in place.parents or not os.path.lexists(place):
            raise UserError(f"--share {path}: the working folder {self.real} has no such part")
        return place

    def _entries(self, folder: Path) -> Iterator[tuple[Path, str]]:
        """Each with what is done to it: "link", "folder" or "file"."""
        for entry in os.scandir(folder):
            path = Path(entry.path)
            if entry.name in _CACHES or path == self._scratch:
                continue
            if entry.is_symlink() or path in self._shared or _is_environment(path):
                yield path, "link"
            elif entry.is_dir():
                yield path, "folder"
                yield from self._entries(path)
            elif entry.is_file():
                yield path, "file"

    def _copy_real(self) -> None:
        self.original.mkdir()
        for path, kind in self._entries(self.real):
            twin = self.original / path.relative_to(self.real)
            if kind == "folder":
                twin.mkdir()
            elif kind == "file":
                shutil.copy2(path, twin)
            elif path.is_symlink() and (target := path.resolve()).is_relative_to(self.real):
                twin.symlink_to(os.path.relpath(target, path.parent))
            else:
                twin.symlink_to(path.resolve())

    def _check_size(self) -> None:
        sizes: Counter[str] = Counter()
        counts: Counter[str] = Counter()
        with _copying():
            for number, (path, kind) in enumerate(self._entries(self.real)):
                part = path.parts[len(self.real.parts)]
                sizes[part] += path.stat().st_size if kind == "file" else 0
                counts[part] += 1
                if number > MAX_FILES:  # the message must come quickly
                    break
        if sizes.total() <= MAX_BYTES and counts.total() <= MAX_FILES:
            return
        weights = Counter(
            {part: sizes[part] / MAX_BYTES + counts[part] / MAX_FILES for part in counts}
        )
        large = [part for part, weight in weights.most_common(4) if weight > weights.total() / 20]
        large = large or [weights.most_common(1)[0][0]]
        parts = ", ".join(f"{p} ({in_bytes(sizes[p])} in {counts[p]:,} files)" for p in large)
        raise UserError(
            f"the working folder is too large to copy (over {in_bytes(MAX_BYTES)} or "
            f"{MAX_FILES:,} files). Its large parts are {one_line(parts, 600)}. The program can "
            f"read those uncopied: pass {' '.join(f'--share {shlex.quote(p)}' for p in large)}"
        )


def listing(copy: Path) -> Listing:
    found = {}
    for folder, inner, files in os.walk(copy):
        inner[:] = set(inner) - _CACHES
        for name in files:
            status = os.lstat(path := os.path.join(folder, name))
            found[os.path.relpath(path, copy)] = status.st_size, status.st_mtime_ns
    return found


def _is_environment(path: Path) -> bool:
    return os.path.exists(path / "pyvenv.cfg") or os.path.exists(path / "conda-meta")


def _special_files(folder: str, names: list[str]) -> list[str]:
    paths = {name: Path(folder, name) for name in names}
    return [name for name, path in paths.items() if path.is_socket() or path.is_fifo()]


@contextlib.contextmanager
def _copying() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        advice = "--share leaves a part of it uncopied"
        raise UserError(
            one_line(f"cannot copy the working folder: {error}; {advice}", 700)
        ) from None
