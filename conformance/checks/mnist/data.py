"""Finds MNIST's four files in a folder, and checks that they fit together."""

import os
from dataclasses import dataclass
from pathlib import Path

from torchconform.base.errors import UserError
from torchconform.checks.mnist import idx
from torchconform.worker.mnist_data import FILES, GENERATED, SIDE

_SUBFOLDERS = ("", "raw", "MNIST/raw", "MNIST")


@dataclass(frozen=True)
class Data:
    files: list[str] | None = None  # None: the worker generates digits
    train: int = GENERATED[0]
    test: int = GENERATED[1]


def open_data(folder: str | None) -> Data:
    """Raises UserError, naming the folder or the file at fault."""
    if folder is None:
        return Data()
    if not os.path.isdir(folder):
        raise UserError(f"the MNIST data should be in {folder}, which is not a folder")
    found = find(Path(folder))
    if missing := [name for name in FILES if name not in found]:
        raise UserError(
            f"{folder} lacks {', '.join(missing)}, gzipped or not; "
            "`torchconform mnist --download` fetches MNIST"
        )
    paths = [found[name] for name in FILES]
    return Data([str(path.absolute()) for path in paths], _count(*paths[:2]), _count(*paths[2:]))


def find(folder: Path) -> dict[str, Path]:
    """The files that are there, from the one subfolder that has the most."""
    return max((_files_in(folder / name) for name in _SUBFOLDERS), key=len)


def _files_in(folder: Path) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for name in FILES:
        stems = (name, name.replace("-idx", ".idx"))
        paths = (folder / f"{stem}{suffix}" for suffix in ("", ".gz") for stem in stems)
        if path := next((p for p in paths if os.path.exists(p) and not p.is_dir()), None):
            found[name] = path
    return found


def _count(images_path: Path, labels_path: Path) -> int:
    (count, height, width), labels = idx.read(images_path, 3).shape, idx.read(labels_path, 1)
    if (height, width) != (SIDE, SIDE):
        raise idx.unusable(images_path, f"its images are {height}x{width}, not {SIDE}x{SIDE}")
    if count == 0:
        raise idx.unusable(images_path, "it holds no image")
    if len(labels) != count:
        problem = f"it has {len(labels):,} labels for the {count:,} images of {images_path.name}"
        raise idx.unusable(labels_path, f"{problem}; are files swapped?")
    if labels.max() > 9:
        raise idx.unusable(labels_path, f"it holds the label {labels.max()}, which is no digit")
    return count
