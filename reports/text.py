"""Text from torch or from a file, made fit to show."""

import re
from collections.abc import Iterable

# What a terminal obeys, XML forbids, UTF-8 cannot hold, or reorders the text around it.
_UNPRINTABLE = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def printable(text: str) -> str:
    """Spell control characters (but for newline and tab) and lone surrogates as Python escapes."""
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def one_line(text: str, limit: int = 300) -> str:
    line = " ".join(printable(text).split())
    return line if len(line) <= limit else line[: limit - 3] + "..."


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def first_few(names: Iterable[str], most: int) -> str:
    """Such as "a, b and 3 more", without repeats."""
    distinct = list(dict.fromkeys(names))
    shown = ", ".join(distinct[:most])
    return f"{shown} and {len(distinct) - most:,} more" if distinct[most:] else shown


def is_web_link(url: str | None) -> bool:
    return re.fullmatch(r"""https?://[^\s<>"\\]+""", url or "", re.IGNORECASE) is not None
