"""Reads IDX files of bytes, gzipped or not, and says what is wrong with a bad one."""

import gzip
import io
import math
import struct
import zlib
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from torchconform.base.errors import UserError
from torchconform.base.text import one_line

MAX_CELLS = 2**28  # over five times MNIST's training images
_HOLDS = {1: "labels", 3: "images"}


def read(path: Path, rank: int) -> NDArray[np.uint8]:
    """`rank` is 1 for labels and 3 for images."""
    try:
        if not path.is_file():  # a pipe might never end
            raise ValueError("it is not a regular file")
        with path.open("rb") as stream:
            return decode(stream, rank)
    except OSError as error:
        raise unusable(path, error.strerror or str(error)) from None
    except ValueError as error:
        raise unusable(path, str(error)) from None


def unusable(path: Path, problem: str) -> UserError:
    return UserError(one_line(f"cannot use {path} as MNIST data: {problem}", 1000))


def decode(stream: io.BufferedIOBase, rank: int) -> NDArray[np.uint8]:
    """Raises ValueError. It reads no more than the header announces, whatever that unpacks to."""
    zipped = stream.read(2) == b"\x1f\x8b"
    stream.seek(0)
    try:
        return _array(gzip.GzipFile(fileobj=stream) if zipped else stream, rank)
    except EOFError:
        raise ValueError("it is truncated") from None
    except (gzip.BadGzipFile, zlib.error) as error:
        raise ValueError(f"its compression is damaged ({error})") from None


def _array(stream: io.BufferedIOBase, rank: int) -> NDArray[np.uint8]:
    magic = _take(stream, 4)
    if magic[:3] != b"\0\0\x08" or magic[3] not in _HOLDS:
        raise ValueError(f"it starts with {magic.hex()}, so it is no IDX file of {_HOLDS[rank]}")
    if magic[3] != rank:
        raise ValueError(f"it holds {_HOLDS[magic[3]]}, not {_HOLDS[rank]}; are files swapped?")
    shape = struct.unpack(f">{rank}I", _take(stream, 4 * rank))
    if math.prod(max(size, 1) for size in shape) > MAX_CELLS:
        raise ValueError(f"it is oversized: its shape {shape} is over {MAX_CELLS:,} bytes")
    cells = _take(stream, math.prod(shape))
    if stream.read(1):
        raise ValueError(f"it is oversized: there is more than its shape {shape} holds")
    return np.frombuffer(cells, np.uint8).reshape(shape)


def _take(stream: io.BufferedIOBase, count: int) -> bytes:
    if len(data := stream.read(count)) < count:
        raise EOFError
    return data
