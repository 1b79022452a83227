"""What the sections beyond the model share: asking a worker, and storing its answers."""

import zlib
from typing import Any, TypeVar

import msgspec

from torchconform.base.errors import UserError
from torchconform.base.text import one_line
from torchconform.builds.remote import Died, TaskFailed
from torchconform.spec.bench import Bench

T = TypeVar("T")

_SLACK = 4  # a probe may be the first to import a large part of torch


class Failure(msgspec.Struct, tag=True):
    text: str
    died: bool = False


def attempt(
    bench: Bench, task: str, schema: type[T], again: bool = False, /, **arguments: Any
) -> T | Failure:
    try:
        return msgspec.convert(bench.worker.ask(task, _SLACK * bench.patience, **arguments), schema)
    except TaskFailed as error:
        return Failure(one_line(str(error)))
    except Died as error:
        if error.kind == "hang" and not again:  # the machine may have stalled
            return attempt(bench, task, schema, True, **arguments)
        return Failure(one_line(f"{error.kind}: {error}"), died=True)


def pack(measurement: object) -> bytes:
    return zlib.compress(msgspec.msgpack.encode(measurement))


def unpack(measured: bytes, schema: type[T]) -> T:
    try:
        return msgspec.msgpack.decode(zlib.decompress(measured), type=schema)
    except (zlib.error, msgspec.DecodeError) as error:
        raise UserError(f"the old build's measurement is damaged ({error})") from None
