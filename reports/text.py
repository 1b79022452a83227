"""Text from torch or from a file, made fit to show."""

import re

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


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def is_web_link(url: str | None) -> bool:
    return re.fullmatch(r"""https?://[^\s<>"\\]+""", url or "", re.IGNORECASE) is not None
