"""The smoke test's images and labels, as bytes. It needs no torch."""

from __future__ import annotations

import functools
import gzip
import os
import random
import struct
import tempfile
from typing import NamedTuple

SIDE = 28
PIXELS = SIDE * SIDE
FILES = (
    "train-images-idx3-ubyte",
    "train-labels-idx1-ubyte",
    "t10k-images-idx3-ubyte",
    "t10k-labels-idx1-ubyte",
)
GENERATED = (6100, 1050)  # training and test images; each ends in a short batch
FONT = (
    ".###. ..#.. .###. ####. ...#. ##### ..##. ##### .###. .###.",
    "#...# .##.. #...# ....# ..##. #.... .#... ....# #...# #...#",
    "#...# ..#.. ....# ....# .#.#. ####. #.... ...#. #...# #...#",
    "#...# ..#.. ...#. .###. #..#. ....# ####. ..#.. .###. .####",
    "#...# ..#.. ..#.. ....# ##### ....# #...# ..#.. #...# ....#",
    "#...# ..#.. .#... ....# ...#. #...# #...# .#... #...# ...#.",
    ".###. .###. ##### ####. ...#. .###. .###. .#... .###. .##..",
)


class Split(NamedTuple):
    pixels: bytes
    labels: bytes

    def image(self, k: int) -> bytes:
        return self.pixels[k * PIXELS : (k + 1) * PIXELS]


def load_splits(files: list[str] | None, seed: int) -> tuple[Split, Split]:
    """The training and test data, from IDX files in the order of FILES, or else generated."""
    if files is None:
        rng = random.Random(seed)
        with tempfile.TemporaryDirectory() as folder:
            written = write_splits(folder, *(generate(count, rng) for count in GENERATED))
            return load_splits(written, seed)
    contents = [read_cells(path) for path in files]
    return Split(*contents[:2]), Split(*contents[2:])


def read_cells(path: str) -> bytes:
    """What follows the header of a sound IDX file."""
    with open(path, "rb") as stream:
        data = stream.read()
    if data.startswith(b"\x1f\x8b"):
        data = gzip.decompress(data)
    return data[4 + 4 * data[3] :]


def encode_idx(shape: tuple[int, ...], cells: bytes) -> bytes:
    return struct.pack(f">4B{len(shape)}I", 0, 0, 8, len(shape), *shape) + cells


def write_splits(folder: str, *splits: Split) -> list[str]:
    contents = []
    for pixels, labels in splits:
        contents.append(encode_idx((len(labels), SIDE, SIDE), pixels))
        contents.append(encode_idx((len(labels),), labels))
    paths = [os.path.join(folder, name) for name in FILES]
    for path, content in zip(paths, contents):
        with open(path, "wb") as stream:
            stream.write(content)
    return paths


def generate(count: int, rng: random.Random) -> Split:
    """Digits of varied size, slant and place, in grainy ink."""
    labels = bytes(rng.randrange(10) for _ in range(count))
    images = []
    for digit in labels:
        shape = rng.choice((12, 14, 16)), rng.choice((18, 21)), rng.choice((-0.2, 0.0, 0.2))
        shift = rng.randint(-1, 1) * SIDE + rng.randint(-2, 2)
        drawn = glyph(digit, *shape)
        stencil = int.from_bytes(drawn[shift:] + drawn[:shift], "big")
        ink = rng.getrandbits(8 * PIXELS) | rng.getrandbits(8 * PIXELS)
        images.append((stencil & ink).to_bytes(PIXELS, "big"))
    return Split(b"".join(images), labels)


@functools.cache
def glyph(digit: int, width: int, height: int, slant: float) -> bytes:
    def inked(y: float, x: float) -> bool:
        row, column = 7 * (y / height + 0.5), 5 * ((x + slant * y) / width + 0.5)
        return 0 <= row < 7 and 0 <= column < 5 and FONT[int(row)][6 * digit + int(column)] == "#"

    offsets = [k - (SIDE - 1) / 2 for k in range(SIDE)]
    return bytes(255 * inked(y, x) for y in offsets for x in offsets)
