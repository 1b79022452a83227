"""Reading versioned JSON, and writing files so that none is ever left half written."""

import codecs
import os
import re
import stat
import tempfile
import tomllib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import accumulate
from pathlib import Path
from typing import Any, TypeVar
from uuid import uuid4

import msgspec

from torchconform.base.errors import UserError
from torchconform.base.text import one_line

MAX_BYTES = 256 * 2**20
MAX_EDITED_BYTES = 16 * 2**20
MAX_DEPTH = 100  # of JSON's arrays and objects

T = TypeVar("T")

_TOO_DEEP = f"it is nested too deeply, over the limit of {MAX_DEPTH} levels"
_NO_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))
_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")  # as signed bytes


class Unwritable(UserError):
    pass


class _Header(msgspec.Struct):
    format: int


def read_json(path: Path, schema: type[T], *, what: str, newest: int, limit: int = MAX_BYTES) -> T:
    """Read a JSON object whose `format` is from 1 to `newest`. `what` names it in errors."""
    try:
        data = _read_regular_file(path, limit).removeprefix(codecs.BOM_UTF8)
        # The format comes first: a newer file may not fit the schema, and that is not its fault.
        found = msgspec.json.decode(data, type=_Header).format
        if not 1 <= found <= newest:
            problem = f"it has format {found}, and this torchconform reads 1 to {newest}"
            problem += "; upgrade torchconform" * (found > newest)
        elif is_too_deep(data):
            problem = _TOO_DEEP
        else:
            return msgspec.json.decode(data, type=schema)
    except OSError as error:
        problem = error.strerror or str(error)
    except RecursionError:
        problem = _TOO_DEEP
    except msgspec.ValidationError as error:
        problem = f"it is another kind of file, or damaged ({error})"
    except (msgspec.DecodeError, UnicodeError) as error:
        problem = f"it is cut short or is not JSON ({error})"
    raise UserError(one_line(f"cannot read {what} from {path}: {problem}", 1000))


def is_too_deep(json: bytes, limit: int = MAX_DEPTH) -> bool:
    """Of well-formed JSON. It is measured without recursion, and far faster than it is parsed."""
    marks = json.replace(b"\\\\", b"").replace(b'\\"', b"").translate(_STEPS, _NO_STRUCTURE)
    outside_strings = b"".join(marks.replace(b'""', b"").split(b'"')[::2])
    return any(map(limit.__lt__, accumulate(memoryview(outside_strings).cast("b"))))


def read_text(path: Path) -> str:
    """A file that people edit: UTF-8, with or without a BOM. Raises OSError or ValueError."""
    try:
        return _read_regular_file(path, MAX_EDITED_BYTES).decode("utf-8-sig")
    except UnicodeError as error:
        raise ValueError(f"it is not UTF-8 ({error})") from None


def parse_toml(text: str) -> dict[str, Any]:
    """Raises ValueError. It quotes the line at fault, so that an invisible character shows."""
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None
    except tomllib.TOMLDecodeError as error:
        place = re.search(r"at line (\d+)", str(error))
        line = f": {text.split(chr(10))[int(place[1]) - 1][:80]!a}" if place else ""
        raise ValueError(f"it is not TOML. {error}{line}") from None


def check_format(found: object, known: int) -> None:
    """For the `format` of a file that people edit. Raises ValueError."""
    if type(found) is not int:
        raise ValueError(f"its format is {found!r}, and must be a whole number without quotes")
    if not 1 <= found <= known:
        advice = "; upgrade torchconform" * (found > known)
        raise ValueError(
            f"it has format {found}, and this torchconform reads up to {known}{advice}"
        )


def encode_json(value: object) -> bytes:
    """Indented JSON. Lone surrogates, which UTF-8 cannot hold, are spelled as Python escapes."""
    try:
        data = msgspec.json.encode(value)
    except UnicodeEncodeError:
        data = msgspec.json.encode(_without_surrogates(msgspec.to_builtins(value)))
    return msgspec.json.format(data, indent=1) + b"\n"


def check_writable(path: Path) -> None:
    """Make the file's folder, and refuse now what would be refused at the end of a long run."""
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path.parent).close()


def check_replaceable(path: Path, kind: str, read: Callable[[Path], object]) -> None:
    """Like `check_writable`. A file that is there must be empty, or one that `read` takes."""
    check_writable(path)
    if os.path.exists(path) and (os.path.getsize(path) or not os.path.isfile(path)):
        try:
            read(path)
        except UserError:
            raise UserError(f"{path} is no {kind}, so it is not replaced; choose another") from None


def write_atomically(files: Mapping[Path, bytes]) -> None:
    with drafted(files):
        pass


@contextmanager
def drafted(files: Mapping[Path, bytes]) -> Iterator[None]:
    """Write every file beside its place, and rename them in order when the block has ended."""
    drafts = {path: path.parent / f".{uuid4().hex}.tmp" for path in files}
    try:
        for path, draft in drafts.items():
            with writing(path):
                path.parent.mkdir(parents=True, exist_ok=True)
                with draft.open("xb") as stream:
                    stream.write(files[path])
                    stream.flush()
                    os.fsync(stream.fileno())
        yield
        for path, draft in drafts.items():
            with writing(path):
                draft.replace(path)
    finally:
        for draft in drafts.values():
            with suppress(OSError):
                draft.unlink()


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn a failure to write `path` into a message that names it."""
    try:
        yield
    except OSError as error:
        reason = error.strerror or error
        raise Unwritable(one_line(f"cannot write {path}: {reason}", 1000)) from error


def _read_regular_file(path: Path, limit: int) -> bytes:
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):  # a pipe or a device might never end
        raise OSError("it is not a regular file")
    if status.st_size > limit:
        raise OSError(f"it has {status.st_size:,} bytes, over the limit of {limit:,}")
    return path.read_bytes()


def _without_surrogates(value: Any) -> Any:
    match value:
        case str():
            return value.encode(errors="backslashreplace").decode()
        case list() | tuple():
            return [_without_surrogates(item) for item in value]
        case dict():
            return {_without_surrogates(k): _without_surrogates(v) for k, v in value.items()}
    return value
