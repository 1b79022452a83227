"""Messages between judge and worker: JSON followed by raw bytes, framed by their lengths."""

from __future__ import annotations

import json
import socket
import struct
from typing import Any

_HEADER = struct.Struct("<4sQQ")
_MAGIC = b"tcf1"
_LIMIT = 2**31


class Garbled(Exception):
    """What arrived is not a message."""


def send(channel: socket.socket, message: Any) -> None:
    raw, ends = [], [0]

    def set_aside(data: bytes) -> dict[str, list[int]]:
        raw.append(data)
        ends.append(ends[-1] + len(data))
        return {"$bytes": ends[-2:]}

    text = json.dumps(message, default=set_aside, check_circular=False).encode()
    channel.sendall(b"".join([_HEADER.pack(_MAGIC, len(text), ends[-1]), text, *raw]))


def receive(channel: socket.socket) -> Any:
    """The next message. Raises EOFError if the other side is gone."""
    magic, text_size, raw_size = _HEADER.unpack(_read(channel, _HEADER.size))
    if magic != _MAGIC or text_size + raw_size > _LIMIT:
        raise Garbled("a frame with a bad header")
    body = _read(channel, text_size + raw_size)

    def put_back(fields: dict[str, Any]) -> Any:
        if "$bytes" not in fields:
            return fields
        start, end = fields["$bytes"]
        return body[text_size + start : text_size + end]

    try:
        return json.loads(body[:text_size], object_hook=put_back)
    except (ValueError, TypeError, RecursionError) as error:
        raise Garbled(f"a frame that is not JSON ({error})") from None


def _read(channel: socket.socket, count: int) -> bytes:
    parts = []
    while count:
        part = channel.recv(min(count, 1 << 20))
        if not part:
            raise EOFError
        parts.append(part)
        count -= len(part)
    return b"".join(parts)
