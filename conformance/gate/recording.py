"""Makes a workload of the journals that the recorder wrote."""

import array
import ast
import contextlib
import functools
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec.structs import replace

from torchconform.base.errors import UserError
from torchconform.base.files import MAX_DEPTH, is_too_deep
from torchconform.gate.scrubbing import scrubbed
from torchconform.gate.workload import Lookup, RecordedCall, Workload
from torchconform.worker.recorder.journal import BACKWARD, BEGUN, ENDED, INCOMPLETE, VARIANTS

MAX_CALL_BYTES = 8_000_000
_LEGACY = re.compile(r"torch(\.cuda)?\.\w+Tensor")  # constructors that no mode sees
_COMPUTES_NOTHING = re.compile(r"\.((is|has|get|current)_\w+|device_count|manual_seed\w*|compile)$")
# What a program may have done out of the recorder's sight, by the names that give it away.
_BLIND_SPOTS = {
    ("torch.autograd.Function", "torch.Tensor.register_hook"): (
        "Calls inside the program's own backward functions and hooks were not recorded."
    ),
    ("torch.jit.script", "torch.jit.trace", "torch.jit.load"): (
        "Calls inside TorchScript were not recorded."
    ),
}


class _Event(msgspec.Struct):
    """A line of a journal."""

    torch: str | None = None
    unseen: str | None = None
    lookup: Lookup | None = None
    function: bool = False  # whether the lookup gave one
    call: RecordedCall | None = None
    pattern: int = 0  # shared by calls from one line that differ only in numbers and sizes
    slot: int = 0


def assemble(logs: Path, program: str, status: int) -> Workload:
    """One workload from the journals of all the program's processes."""
    if (logs / INCOMPLETE).exists():
        raise UserError(f"no workload was written: {logs.parent} had no room for the recording")
    events = [event for log in sorted(logs.glob("*.jsonl")) for event in _read(log, status != 0)]
    release = next((event.torch for event in events if event.torch), None)
    if release is None:
        raise UserError(f"{program} ended with status {status} and had not imported torch")
    unseen = [event.unseen for event in events if event.unseen]
    if status:
        unseen.append(f"The program ended with status {status}, so it may have stopped early.")
    calls, left_out = _within_size(_merge_variants(events))
    if left_out:
        unseen.append(f"{left_out:,} distinct calls were left out to keep the workload small.")
    lookups: dict[tuple[str, bool, str], Lookup] = {}
    for lookup in (event.lookup for event in events if event.lookup):
        known = lookups.setdefault((lookup.name, lookup.found, lookup.library), lookup)
        known.sites = _union(known.sites, lookup.sites)
    for lookup in lookups.values():
        lookup.calls = _spelled_calls(lookup)
    unseen += _blind_spots(events)
    return Workload(
        program=program,
        torch=release,
        status=status,
        calls=calls,
        lookups=list(lookups.values()),
        unseen=_union(unseen, []),
    )


def _spelled_calls(lookup: Lookup) -> list[tuple[int, list[str]]]:
    """The recorder does not see every call, but the source says which arguments each passes."""
    name, files = lookup.name.rpartition(".")[2], {s.rpartition(":")[0] for s in lookup.sites}
    calls = [] if lookup.library else [x for file in sorted(files) for x in _calls_of(file)]
    return [
        (len(call.args), [keyword.arg for keyword in call.keywords if keyword.arg])
        for call in calls
        if name in (getattr(call.func, "attr", None), getattr(call.func, "id", None))
    ][:VARIANTS]


@functools.cache
def _calls_of(file: str) -> list[ast.Call]:
    with contextlib.suppress(OSError, SyntaxError, ValueError):
        tree = ast.parse(Path(file).read_bytes())
        return [node for node in ast.walk(tree) if isinstance(node, ast.Call)]
    return []


def calls_in(logs: Path) -> list[RecordedCall]:
    """The distinct calls in journals that the gate had written."""
    events = [event for log in sorted(logs.glob("*.jsonl")) for event in _read(log, False)]
    return _within_size(_merge_variants(events))[0]


def _blind_spots(events: list[_Event]) -> Iterator[str]:
    called = {event.call.name for event in events if event.call}
    own = [event for event in events if event.lookup and not event.lookup.library]
    looked_up = {event.lookup.name: event.function for event in own if event.lookup}
    for names, sentence in _BLIND_SPOTS.items():
        if any(name in called or name in looked_up for name in names):
            yield sentence
    seen = {name.rpartition(".")[2] for name in called}  # a function may have several names
    missed = [
        name
        for name, is_function in looked_up.items()
        if (is_function and name.rpartition(".")[2] not in seen) or _LEGACY.fullmatch(name)
    ]
    if missed := [name for name in missed if not _COMPUTES_NOTHING.search(name)]:
        yield f"No call of these was seen, so only their names are known: {', '.join(missed)}."


def _read(log: Path, failed: bool) -> Iterator[_Event]:
    counts = array.array("q", log.with_suffix(".counts").read_bytes())
    for line in log.read_bytes().splitlines():
        try:
            event = msgspec.json.decode(line, type=_Event)
        except msgspec.DecodeError:
            yield _Event(unseen="Some lines of the recorder's log could not be read.")
            continue
        if (call := event.call) is None:
            yield event
            continue
        call = scrubbed(call)
        begun, ended = counts[event.slot + BEGUN], counts[event.slot + ENDED]
        if ended:
            backward = bool(counts[event.slot + BACKWARD])
            yield replace(event, call=replace(call, count=ended, backward=backward))
        if begun > ended and (failed or not ended):  # else a worker that was dismissed
            unfinished = replace(call, count=begun - ended, outcome="unfinished")
            yield replace(event, call=unfinished, pattern=hash((event.pattern, "unfinished")))


def _merge_variants(events: list[_Event]) -> list[tuple[int, RecordedCall]]:
    """The distinct calls, each with how many variants of its pattern came before it."""
    distinct: dict[bytes, tuple[int, RecordedCall]] = {}
    variants: dict[int, list[RecordedCall]] = defaultdict(list)
    for event in events:
        if (call := event.call) is None:
            continue
        identity = msgspec.json.encode(replace(call, sites=[], count=1, backward=False))
        like = variants[event.pattern]
        if identity in distinct or len(like) >= VARIANTS:
            kept = distinct[identity][1] if identity in distinct else like[-1]
            kept.count += call.count
            kept.backward |= call.backward
            kept.sites = _union(kept.sites, call.sites)
        else:
            distinct[identity] = len(like), call
            like.append(call)
    return list(distinct.values())


def _within_size(ranked: list[tuple[int, RecordedCall]]) -> tuple[list[RecordedCall], int]:
    """Later variants are the first to go, and the call that the program died in is the last."""
    room, kept = MAX_CALL_BYTES, set()
    for _, call in sorted(ranked, key=lambda pair: (pair[1].outcome != "unfinished", pair[0])):
        if is_too_deep(encoded := msgspec.json.encode(call), MAX_DEPTH - 2):  # in `calls`
            continue
        room -= len(encoded)
        if room >= 0:
            kept.add(id(call))
    return [call for _, call in ranked if id(call) in kept], len(ranked) - len(kept)


def _union(first: list[str], second: list[str]) -> list[str]:
    return list(dict.fromkeys(first + second))
