"""One lane of the tape: records in blocks of shared memory, which `gate/program/tape.py` deals out.

A record is a header and raw bytes. A block starts with how many of its bytes are filled.
"""

from __future__ import annotations

import ctypes
import functools
import json
import marshal
import mmap
import os
import socket
import struct
from collections.abc import Iterator
from typing import Any

BLOCK = 2**21
BLOCKS = 1024
END, CUT = -1, -2  # in place of a block's number: the leader has finished, or was stopped

_FILLED = struct.Struct("q")
_SIZES = struct.Struct("qq")
_FORMAT = 2  # of `marshal`, which all Pythons read alike
_memmove = ctypes.memmove
_memcmp = ctypes.CDLL(None).memcmp
_memcmp.argtypes = (ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t)
_mapped: list[mmap.mmap] = []


class Ended(Exception):
    """The other side has no more."""


def address_of(buffer: Any) -> int:
    return ctypes.addressof(ctypes.c_char.from_buffer(buffer))


class _End:
    def __init__(self, folder: str, lane: str, writes: bool) -> None:
        self.is_cut = False
        self.calls = 0  # how far the lane has got
        self._channel = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self._channel.settimeout(None)
        at_folder(folder, self._channel.connect)
        self._channel.send(json.dumps([lane, writes]).encode())
        [descriptor] = socket.recv_fds(self._channel, 1, 1)[1]
        if not _mapped:
            _mapped.append(mmap.mmap(descriptor, BLOCK * BLOCKS))
        os.close(descriptor)
        self._memory = _mapped[0]
        self._base = address_of(self._memory)
        self._start = self._at = self._stop = 0

    def close(self) -> None:
        self._channel.close()

    def _next_block(self) -> None:
        """Gives up the present one."""
        try:
            self._channel.send(b"%d" % self.calls)
            block = int(self._channel.recv(32) or END)
        except OSError:
            block = END
        if block == CUT:
            self.is_cut = True
            os._exit(0)  # which writes the logs first: see `processes.at_end`
        if block == END:
            self._at = self._stop = 0
            raise Ended
        self._start = block * BLOCK
        self._at, self._stop = self._start + _FILLED.size, self._start + BLOCK


def at_folder(folder: str, use: Any) -> None:
    """A socket's path may have only 107 bytes."""
    descriptor = os.open(folder, os.O_PATH)
    try:
        use(f"/proc/self/fd/{descriptor}/tape")
    finally:
        os.close(descriptor)


class Writer(_End):
    def begin(self, header: Any, size: int) -> None:
        """`size` bytes must follow."""
        text = marshal.dumps(header, _FORMAT)
        data = _SIZES.pack(len(text), size) + text
        self.write(data, len(data))

    def write(self, source: Any, size: int) -> None:
        """From an address, or from bytes."""
        while size > (room := self._stop - self._at):
            if room:
                self.write(source, room)
                source, size = source + room if type(source) is int else source[room:], size - room
            self._next_block()
        _memmove(self._base + self._at, source, size)
        self._at += size
        _FILLED.pack_into(self._memory, self._start, self._at - self._start)


class Source:
    """The raw bytes of a record."""

    def pieces(self, size: int) -> Iterator[tuple[int, int]]:
        """Addresses and lengths, each of which holds until the next is asked for."""
        raise NotImplementedError

    def skip(self, size: int) -> None:
        for _ in self.pieces(size):
            pass

    def read(self, size: int) -> bytearray:
        data = bytearray(size)
        if size:
            self.read_into(address_of(data), size)
        return data

    def read_into(self, target: int, size: int) -> None:
        for address, length in self.pieces(size):
            _memmove(target, address, length)
            target += length

    def read_unless_equal(self, ours: int, size: int, allocate: Any) -> Any:
        """The bytes, in the tensor that `allocate` gives; None if they are those at `ours`."""
        done, theirs = 0, None
        for address, length in self.pieces(size):
            if theirs is None and _memcmp(ours + done, address, length):
                theirs = allocate()
                _memmove(theirs.data_ptr(), ours, done)
            if theirs is not None:
                _memmove(theirs.data_ptr() + done, address, length)
            done += length
        return theirs


class Kept(Source):
    """Bytes that were taken off the tape to look past them."""

    def __init__(self, data: bytearray) -> None:
        self._data, self._at = data, 0

    @functools.cached_property
    def _base(self) -> int:
        return address_of(self._data)

    def pieces(self, size: int) -> Iterator[tuple[int, int]]:
        if size:
            self._at += size
            yield self._base + self._at - size, size


class Reader(_End, Source):
    unread = 0  # of the present record's bytes

    def next_header(self) -> Any:
        if self.unread:
            self.skip(self.unread)
        length, size = _SIZES.unpack(self._take(_SIZES.size))
        header = marshal.loads(self._take(length))
        self.unread = size
        return header

    def _take(self, size: int) -> Any:
        if self._at + size > self._stop:
            return self.read(size)
        self._at += size
        return self._memory[self._at - size : self._at]

    def pieces(self, size: int) -> Iterator[tuple[int, int]]:
        while size:
            if self._at == self._stop:
                self._next_block()
                self._stop = self._start + max(
                    _FILLED.unpack_from(self._memory, self._start)[0], _FILLED.size
                )
            length = min(size, self._stop - self._at)
            self._at += length
            self.unread -= length
            size -= length
            yield self._base + self._at - length, length
